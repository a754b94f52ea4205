"""What model.json holds for a cover model."""

from typing import Annotated

from pydantic import Field

from quadrat.cover.data.classes import Legend
from quadrat.cover.metrics import Scores
from quadrat.cover.recipe import Recipe
from quadrat.io.recipes import Precision
from quadrat.io.scene import Channels
from quadrat.task.model import Record
from quadrat.task.scoring import Validated
from quadrat.vision.backbone_spec import BackboneSpec


class Validation(Scores, Validated):
    dice_without_rules: float


class ModelRecord(Record):
    labels: Legend
    recipe: Annotated[Recipe, Field(discriminator="method")]  # with any learned rules
    backbone: BackboneSpec | None
    resolution_cm: list[float] | None  # the finest and the coarsest pixel that it learned from
    channels: Channels | None  # of the mosaic that it learned from
    photo_side: int  # of a typical training photo, in the model's pixels
    precision: Precision  # the coarsest that was found to keep its maps
    validation: Validation | None
