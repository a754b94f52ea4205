"""The settings of species recipes. The built-in TOML files say what each one means."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from quadrat.io.files import PathLike
from quadrat.io.models.recipes import FoldCount, Precision, Seed, Share, Strict, TileSize, resolve

Scale = Annotated[int, Field(ge=1, le=12)]


class Selection(Strict):
    """From scores to a list."""

    threshold: Share | Literal["tuned"]
    most_species: PositiveInt
    least_green: Share
    least_likeness: Annotated[float, Field(ge=-1, le=1)] | Literal["tuned"] = "tuned"
    precision: Precision


class Priors(Strict):
    consensus_boost: NonNegativeFloat
    year_boost: NonNegativeFloat
    cluster_prior: NonNegativeFloat
    clusters: NonNegativeInt
    radius_km: PositiveFloat
    prior_limit: Annotated[float, Field(ge=1)]
    prior_floor: Share


class SelfTraining(Strict):
    rounds: NonNegativeInt
    top_above: Share
    second_below: Annotated[float, Field(gt=0, le=1)]
    plot_share: Annotated[float, Field(gt=0, le=1)]
    soft_labels: bool
    average_rounds: bool
    seed: Seed
    # Only a linear head learns by gradients.
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 0.01
    batch_size: PositiveInt = 256


class BaseRecipe(Selection, Priors, SelfTraining):
    task: Literal["species"]
    summary: str
    backbone: str
    size: TileSize
    head: Literal["linear", "kernel"] = "linear"
    penalty: PositiveFloat
    remembered: NonNegativeInt
    folds: FoldCount


class MultiscaleRecipe(BaseRecipe):
    method: Literal["multiscale"]
    scales: Annotated[list[Scale], Field(min_length=1)]
    centre_crop: bool
    jpeg_quality: Annotated[int, Field(ge=0, le=100)]


class DenseRecipe(BaseRecipe):
    method: Literal["dense"]
    zoom: Annotated[float, Field(gt=0, le=8)]
    most_tiles: Scale
    window: Annotated[int, Field(ge=1, le=8)]
    overlap: NonNegativeInt = 0
    any_way_up: bool = False
    views: Annotated[int, Field(ge=1, le=16)]
    focus: PositiveFloat


Recipe = DenseRecipe | MultiscaleRecipe
SCHEMAS: dict[str, type[Recipe]] = {"dense": DenseRecipe, "multiscale": MultiscaleRecipe}


def load_recipe(recipe: PathLike | None, overrides: Mapping[str, Any]) -> Recipe:
    return resolve(recipe or "dense", overrides, "species", SCHEMAS)


def free_settings(recipe: Recipe) -> list[str]:
    """Those that a trained head does not depend on."""
    tiles = (
        ["zoom", "most_tiles", "overlap"]
        if recipe.method == "dense"
        else ["scales", "centre_crop", "jpeg_quality"]
    )
    unused = ["epochs", "learning_rate", "batch_size"] if recipe.head == "kernel" else ["least_likeness"]
    names = [*Selection.model_fields, *Priors.model_fields, *SelfTraining.model_fields, *tiles]
    return [name for name in names if name not in unused]
