"""The settings of cover recipes. The built-in TOML files say what each one means."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from quadrat.io.files import PathLike
from quadrat.io.models.recipes import Precision, Seed, Share, Strict, resolve
from quadrat.io.scene import Channels

WINDOW_STEP = 64  # pixels: the sides of a convolutional network's windows are multiples of it

Chance = Annotated[float, Field(ge=0, le=1)]
Augmentation = Literal["colour", "rotate", "flip", "grid", "optical", "clahe", "contrast", "gamma"]


class Rule(Strict):
    """`change` ("*" for every class) becomes `to` where a class is present, or where it is too small."""

    change: str | int
    to: str | int
    if_present: str | int | None = None
    min_pixels: PositiveInt | None = None  # of the size that the model learned
    min_m2: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if sum(value is not None for value in (self.if_present, self.min_pixels, self.min_m2)) != 1:
            raise ValueError("a rule needs one of if_present, min_pixels and min_m2")
        return self


class Labelling(Strict):
    """How labelled data is read."""

    classes: str = ""
    mapping: str = ""
    ignore: NonNegativeInt = 255
    polygons: str = ""
    class_field: str = ""
    bands: list[PositiveInt] = []  # noqa: RUF012 (pydantic copies it)
    white: NonNegativeFloat = 0.0
    undrawn: Literal["auto", "background", "unlabelled"] = "auto"
    drawn_on: Literal["auto", "upright", "stored"] = "auto"

    @property
    def channels(self) -> Channels:
        return Channels(bands=self.bands, white=self.white)

    @field_validator("bands")
    @classmethod
    def _whole_colours(cls, bands: list[int]) -> list[int]:
        if len(bands) not in (0, 3, 4, 5):
            raise ValueError(
                "give the red, green and blue bands, and then any for near infrared and red edge"
            )
        return bands


class Mapmaking(Strict):
    """What can change after training."""

    overlap: Annotated[float, Field(ge=0, le=0.5)]
    scale: Annotated[float, Field(ge=0.05, le=4)]
    longest_side: NonNegativeInt
    coarsest: Annotated[float, Field(ge=1)]
    finest: Annotated[float, Field(ge=1)]
    rules: str | list[Rule]
    neighbourhood_m: NonNegativeFloat
    precision: Precision


class NetworkRecipe(Labelling, Mapmaking):
    """For a network that learns by gradients."""

    task: Literal["cover"]
    summary: str
    backbone: str
    size: Annotated[int, Field(ge=32, le=2048)]
    resolution_cm: NonNegativeFloat
    validation_share: Annotated[Share, Field(le=0.5)]
    seed: Seed
    epochs: PositiveInt
    final_epochs: NonNegativeInt
    best_epoch: bool = False
    batch_size: Annotated[int, Field(ge=2)]
    optimiser: Literal["adamw", "radam", "sgd"]
    learning_rate: PositiveFloat
    schedule: Literal["cosine", "linear", "poly"]
    warmup: NonNegativeFloat
    weight_decay: NonNegativeFloat
    class_weight_power: NonNegativeFloat
    scales: Annotated[list[Annotated[float, Field(ge=0.02, le=4)]], Field(min_length=2, max_length=2)]
    learn_rules: bool
    devices: PositiveInt
    nodes: PositiveInt

    @model_validator(mode="after")
    def _can_keep_its_best_epoch(self) -> Self:
        if self.best_epoch and not isinstance(self, PidnetRecipe):
            raise ValueError("best_epoch is for pidnet: the other recipes keep their last epoch")
        return self


class AugmentedRecipe(NetworkRecipe):
    turns: bool
    augmentations: list[Augmentation]
    augment_chance: Chance


class ConvolutionalRecipe(NetworkRecipe):
    """For a network that takes windows of any shape."""

    largest_window: Annotated[int, Field(ge=0, le=2048)] = 0

    @model_validator(mode="after")
    def _whole_cells(self) -> Self:
        if self.size % WINDOW_STEP:
            nearest = max(1, round(self.size / WINDOW_STEP)) * WINDOW_STEP
            raise ValueError(f"size must be a multiple of {WINDOW_STEP}, such as {nearest}")
        return self


class ProbeRecipe(AugmentedRecipe):
    method: Literal["probe"]
    pixels_per_patch: Literal[4, 8, 12, 16]
    taps: Annotated[list[int], Field(min_length=1)]
    width: Annotated[int, Field(ge=8, le=256)]
    views: Annotated[int, Field(ge=2)]
    overlap_weight: NonNegativeFloat
    economise: bool = False

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        if self.size % (step := 2 * self.pixels_per_patch):
            raise ValueError(f"size must be a multiple of {step}, such as {round(self.size / step) * step}")
        return self


class PidnetRecipe(AugmentedRecipe, ConvolutionalRecipe):
    method: Literal["pidnet"]
    backbone: Literal["pidnet-s", "pidnet-m", "pidnet-l"]
    head: Literal["transposed", "original"]
    checkpoint: str
    detail_loss: Literal["ohem", "plain"]
    loss_weights: Annotated[list[NonNegativeFloat], Field(min_length=4, max_length=4)]
    hard_below: Chance
    hard_least: PositiveInt
    boundary_above: Chance


class SmallRecipe(ConvolutionalRecipe):
    method: Literal["small"]
    backbone: Literal["mobilenetv4_conv_small.e2400_r224_in1k"]
    start_from: str
    teacher: str
    taught_megapixels: PositiveFloat
    views: Annotated[int, Field(ge=2)]
    light: Annotated[float, Field(ge=0, le=2)]
    mix_chance: Chance
    overlap_weight: NonNegativeFloat

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        if self.teacher and self.polygons:
            raise ValueError("a teacher labels the pictures itself, so give no polygons")
        return self


Recipe = ProbeRecipe | PidnetRecipe | SmallRecipe
SCHEMAS: dict[str, type[Recipe]] = {"probe": ProbeRecipe, "pidnet": PidnetRecipe, "small": SmallRecipe}
FREE_SETTINGS = [*Mapmaking.model_fields, *Labelling.model_fields, "largest_window"]


def largest_window(recipe: Mapmaking) -> int:
    """The side that a window may grow to, or 0 if it keeps the recipe's size."""
    return recipe.largest_window if isinstance(recipe, ConvolutionalRecipe) else 0


def load_recipe(recipe: PathLike | None, overrides: Mapping[str, Any]) -> Recipe:
    return resolve(recipe or "probe", overrides, "cover", SCHEMAS)
