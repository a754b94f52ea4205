"""The numbers of a species model, as they go to and from weights.safetensors."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from quadrat.io.models.model_folder import Tensors, prefixed, under
from quadrat.learn.folds import Labels
from quadrat.run.familiar import Familiar
from quadrat.species.methods.head import Head
from quadrat.species.methods.kernel import Kernel
from quadrat.species.methods.likeness import Likeness
from quadrat.species.methods.scorer import CloseUps, Scorer
from quadrat.species.methods.windows import Rows
from quadrat.species.priors.selection import Thresholds
from quadrat.species.recipe import Selection


@dataclass(frozen=True)
class Memory:
    """Features of the training photos, to rehearse while a linear head learns from plots."""

    features: Rows
    labels: Labels


@dataclass(frozen=True)
class Weights:
    heads: list[Head]
    thresholds: Thresholds
    needs_green: NDArray[np.bool_]  # of each species
    close_ups: CloseUps | None = None
    likeness: Likeness | None = None
    memory: Memory | None = None
    familiar: Familiar | None = None
    int8_ranges: Tensors = field(default_factory=dict)

    def scorer(self, recipe: Selection) -> Scorer:
        least_green = np.zeros(len(self.heads[0].bias), np.float32)
        least_green[: len(self.needs_green)] = self.needs_green * recipe.least_green
        limit = recipe.least_likeness
        if limit == "tuned":
            limit = self.likeness.tuned_limit if self.likeness else -1.0
        return Scorer(
            heads=self.heads,
            least_green=least_green,
            knows_background=len(least_green) > len(self.needs_green),
            close_ups=self.close_ups,
            likeness=self.likeness if limit > -1 else None,
            least_likeness=limit,
        )

    def thresholds_for(self, recipe: Selection) -> Thresholds:
        if recipe.threshold == "tuned":
            return self.thresholds
        return np.full(len(self.thresholds), recipe.threshold)

    def tensors(self) -> Tensors:
        tensors = _of_heads(self.heads) | {"thresholds": self.thresholds, "needs_green": self.needs_green}
        if self.close_ups:
            tensors |= prefixed(
                "close_ups", _of_heads([self.close_ups.head]) | {"offsets": self.close_ups.offsets}
            )
        return {
            **tensors,
            **prefixed("likeness", self.likeness.tensors() if self.likeness else {}),
            **prefixed("memory", vars(self.memory) if self.memory else {}),
            **(self.familiar.tensors() if self.familiar else {}),
            **prefixed("calibration", self.int8_ranges),
        }

    @classmethod
    def of(cls, tensors: Tensors) -> Weights:
        close_ups, likeness, memory = (under(part, tensors) for part in ("close_ups", "likeness", "memory"))
        return cls(
            heads=_heads_from(tensors),
            thresholds=tensors["thresholds"],
            needs_green=tensors["needs_green"],
            close_ups=CloseUps(_heads_from(close_ups)[0], close_ups["offsets"]) if close_ups else None,
            likeness=Likeness.of(likeness) if likeness else None,
            memory=Memory(**memory) if memory else None,
            familiar=Familiar.of(tensors),
            int8_ranges=under("calibration", tensors),
        )


def _of_heads(heads: list[Head]) -> Tensors:
    """The heads share any kernel."""
    return {
        "weight": np.stack([head.weight for head in heads]),
        "bias": np.stack([head.bias for head in heads]),
        **prefixed("kernel", heads[0].kernel.tensors() if heads[0].kernel else {}),
    }


def _heads_from(tensors: Tensors) -> list[Head]:
    kernel = Kernel(**arrays) if (arrays := under("kernel", tensors)) else None
    return [
        Head(weight, bias, kernel) for weight, bias in zip(tensors["weight"], tensors["bias"], strict=True)
    ]
