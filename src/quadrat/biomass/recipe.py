"""The settings of biomass recipes. The built-in TOML files say what each one means."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from quadrat.biomass.data.targets import CSIRO, Reconcile, Targets
from quadrat.errors import QuadratError, suggest
from quadrat.io.files import PathLike
from quadrat.io.models.recipes import FoldCount, Precision, Seed, Share, Strict, TileSize, resolve
from quadrat.learn.schedule import Schedule
from quadrat.run.framing.sizes import parse_frame
from quadrat.vision.tiling import Flip

Space = Literal["raw", "sqrt", "log"]
Rates = Annotated[list[NonNegativeFloat], Field(min_length=1, max_length=2)]


def _frame_or_blank(text: str) -> str:
    if text:
        parse_frame(text)
    return text


class BaseRecipe(Strict):
    task: Literal["biomass"]
    summary: str
    backbone: str
    rows: Annotated[int, Field(ge=1, le=16)]
    columns: Annotated[int, Field(ge=1, le=16)]
    reconcile: Reconcile
    precision: Precision
    folds: FoldCount
    seed: Seed
    frame: Annotated[str, AfterValidator(_frame_or_blank)]
    components: list[str]


class FrozenRecipe(BaseRecipe):
    """A linear head on the pooled tokens of a frozen backbone."""

    sizes: Annotated[list[TileSize], Field(min_length=1)]
    taps: Annotated[list[int | float], Field(min_length=1)]
    poolings: Annotated[list[Literal["mean", "max", "min", "gem"]], Field(min_length=1)]
    spaces: Annotated[list[Space], Field(min_length=1)]


class RidgeRecipe(FrozenRecipe):
    method: Literal["ridge"]
    alphas: Annotated[list[PositiveFloat], Field(min_length=1)]
    zooms: list[Annotated[float, Field(ge=0.2, le=3)]] = Field(default_factory=list)
    zoomed_views: NonNegativeInt = 0


class StackedRecipe(FrozenRecipe):
    method: Literal["stacked-ridge"]
    view_alpha: PositiveFloat
    stack_alpha: PositiveFloat
    stack_by_group: bool
    stack_folds: Annotated[list[FoldCount], Field(min_length=1)]


class NetworkRecipe(BaseRecipe):
    """Heads, and the backbone's upper layers, trained by gradient descent."""

    method: Literal["network"]
    size: TileSize
    crop_bottom: Share
    pooling: Literal["mean", "class", "both"]
    fusion: Literal["concat", "film-mean", "film-sum"]
    head: Literal["swiglu", "plain", "residual"]
    dropout: Share
    heads: list[str]
    auxiliary: list[Literal["ratio", "height"]]
    auxiliary_weight: NonNegativeFloat
    loss: Literal["smooth-l1", "huber"]
    loss_scale: PositiveFloat
    loss_delta: PositiveFloat
    target_weights: list[NonNegativeFloat]
    frozen_epochs: NonNegativeInt
    epochs: NonNegativeInt
    unfreeze: NonNegativeInt | Literal["all"]
    unfreeze_stages: PositiveInt
    schedule: Literal["cosine", "linear"]
    frozen_rate: Rates
    head_rate: Rates
    backbone_rate: Rates
    warmup: NonNegativeFloat = 0.0
    weight_decay: NonNegativeFloat
    patience: NonNegativeInt
    validation_share: Annotated[float, Field(gt=0, le=0.5)]
    flips: list[Literal["horizontal", "vertical"]]
    colour: Share
    slide: Annotated[float, Field(ge=0, le=1)]
    slide_weight: NonNegativeFloat
    views: NonNegativeInt
    tta: list[Literal["horizontal", "vertical", "both"]]
    batch_size: PositiveInt
    accumulate: PositiveInt
    checkpointing: bool
    devices: PositiveInt
    nodes: PositiveInt
    max_cpu_hours: PositiveFloat
    keep: Literal["refit", "folds"]

    @model_validator(mode="after")
    def _coherent(self) -> NetworkRecipe:
        if self.slide and (self.fusion == "concat" or self.columns < 2):
            raise ValueError("sliding tiles need a film fusion and two columns or more: set slide=0")
        if not self.frozen_epochs + self.epochs:
            raise ValueError("epochs and frozen_epochs cannot both be 0")
        return self

    @property
    def test_flips(self) -> list[Flip]:
        return ["none", *dict.fromkeys(self.tta)]

    def schedule_for(self, layers: int) -> Schedule:
        """For a backbone with this many layers: its embedding, and its blocks."""
        thawed = layers if self.unfreeze == "all" else min(self.unfreeze, layers - 1)
        return Schedule(
            frozen_epochs=self.frozen_epochs,
            epochs=self.epochs,
            layers=thawed if self.epochs else 0,
            stages=self.unfreeze_stages,
            curve=self.schedule,
            frozen_rate=(self.frozen_rate[0], self.frozen_rate[-1]),
            head_rate=(self.head_rate[0], self.head_rate[-1]),
            backbone_rate=(self.backbone_rate[0], self.backbone_rate[-1]),
            warmup=self.warmup,
        )

    def predicted(self, targets: Targets) -> list[str]:
        """The targets with a head: those named that the table has, and any more needed to derive the rest."""
        named = [name for name in dict.fromkeys(self.heads) if name in targets.names]
        return named + [name for name in targets.independent(named + targets.components) if name not in named]

    def loss_weights(self, targets: Targets) -> list[float]:
        if len(self.target_weights) == 1:
            return self.target_weights * len(targets.names)
        return self.target_weights or targets.r2_weights.tolist()

    def check_targets(self, targets: Targets) -> None:
        for name in self.heads:
            if name not in targets.names + CSIRO.names:
                raise QuadratError(f"heads: the table has no target '{name}'. {suggest(name, targets.names)}")
        if len(self.loss_weights(targets)) != len(targets.names):
            raise QuadratError(
                f"target_weights needs one weight, or one each for {', '.join(targets.names)}."
            )
        if "ratio" in self.auxiliary and "dead" not in targets.names:
            raise QuadratError("The auxiliary ratio is dead / total, and the table has no dead weights.")


Recipe = RidgeRecipe | StackedRecipe | NetworkRecipe

DEFAULT = "ridge"
_SCHEMAS: dict[str, type[Recipe]] = {
    "ridge": RidgeRecipe,
    "stacked-ridge": StackedRecipe,
    "network": NetworkRecipe,
}


def load_recipe(recipe: PathLike | None, overrides: Mapping[str, Any]) -> Recipe:
    return resolve(recipe or DEFAULT, overrides, "biomass", _SCHEMAS)
