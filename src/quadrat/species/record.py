"""What model.json holds for a species model."""

from typing import Annotated

from pydantic import Field

from quadrat.io.models.recipes import Precision, Strict
from quadrat.species.metrics import Scores
from quadrat.species.recipe import Recipe
from quadrat.task.model import Record
from quadrat.task.scoring import Validated
from quadrat.vision.backbone_spec import BackboneSpec


class Validation(Scores, Validated):
    accuracy: float | None = None  # on held-out photos of single plants
    f1_before: float | None = None  # of the model that was adapted


class SpeciesLabels(Strict):
    names: list[str]
    ids: list[str] | None = None
    taught_background: bool = False
    unvalidated: list[str] = Field(default_factory=list)  # species that no held-out photo has tested


class ModelRecord(Record):
    labels: SpeciesLabels
    recipe: Annotated[Recipe, Field(discriminator="method")]
    backbone: BackboneSpec
    precision: Precision  # the coarsest that was found to keep its scores
    is_precision_checked: bool = True  # not yet, for someone else's classifier
    cpu_scales: list[int] | None = None  # replace the recipe's when it is opened on a CPU
    validation: Validation | None
