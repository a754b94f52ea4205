"""What model.json holds for a cover model."""

from typing import Annotated

from pydantic import Field

from quadrat.cover.data.classes import Legend
from quadrat.cover.metrics import Scores
from quadrat.cover.recipe import Recipe
from quadrat.io.card import TrainingData
from quadrat.io.recipes import Precision, Strict
from quadrat.io.scene import Channels
from quadrat.vision.backbone_spec import BackboneSpec


class Validation(Scores):
    method: str
    optimistic: bool  # the held-out photos are like the others, or chose the epoch or the rules
    dice_without_rules: float


class ModelRecord(Strict):
    labels: Legend
    recipe: Annotated[Recipe, Field(discriminator="method")]  # with any learned rules
    backbone: BackboneSpec | None
    resolution_cm: list[float] | None  # the finest and the coarsest pixel that it learned from
    channels: Channels | None  # of the mosaic that it learned from
    photo_side: int  # of a typical training photo, in the model's pixels
    precision: Precision  # the coarsest that was found to keep its maps
    validation: Validation | None
    data: TrainingData
    notes: list[str]  # for the card
