"""What model.json holds for a cover model."""

from typing import Annotated

from pydantic import Field

from quadrat.cover.data.classes import Legend
from quadrat.cover.methods.points.recipe import PointsRecipe
from quadrat.cover.metrics import Scores
from quadrat.cover.recipe import Recipe
from quadrat.io.models.recipes import Precision, Strict
from quadrat.io.scene import Channels
from quadrat.task.model import Record
from quadrat.task.scoring import Validated
from quadrat.vision.backbone_spec import BackboneSpec


class Validation(Scores, Validated):
    dice_without_rules: float


class LearnedPoints(Strict):
    """The points that a model's point head learned from."""

    keys: list[str]  # see `Point.key`, in the order of the head's points
    network_classes: int  # how many of the classes the network under the head knows


class ModelRecord(Record):
    labels: Legend
    recipe: Annotated[Recipe | PointsRecipe, Field(discriminator="method")]  # with any learned rules
    backbone: BackboneSpec | None
    resolution_cm: list[float] | None  # the finest and the coarsest pixel that it learned from
    channels: Channels | None  # of the mosaic that it learned from
    photo_side: int  # of a typical training photo, in the model's pixels
    precision: Precision  # the coarsest that was found to keep its maps
    validation: Validation | None
    points: LearnedPoints | None = None
