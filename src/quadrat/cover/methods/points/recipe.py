"""The settings of the recipe `points`. Its TOML file says what each one means."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from quadrat.cover.recipe import Labelling, Mapmaking
from quadrat.io.files import PathLike
from quadrat.io.models.recipes import Seed, resolve

METHOD = "points"


class PointsRecipe(Labelling, Mapmaking):
    task: Literal["cover"]
    method: Literal["points"]
    summary: str
    backbone: str
    size: Annotated[int, Field(ge=32, le=2048)]
    pixels_per_patch: Literal[4, 8, 12, 16]
    taps: Annotated[list[float | int], Field(min_length=1)]
    resolution_cm: NonNegativeFloat
    seed: Seed

    @model_validator(mode="after")
    def _whole_patches(self) -> Self:
        if self.size % (step := self.pixels_per_patch):
            raise ValueError(f"size must be a multiple of {step}, such as {round(self.size / step) * step}")
        return self


def load_points_recipe(recipe: PathLike | None, overrides: Mapping[str, Any]) -> PointsRecipe:
    return resolve(recipe or METHOD, overrides, "cover", {METHOD: PointsRecipe})
