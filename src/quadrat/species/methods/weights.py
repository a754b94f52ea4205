"""The numbers of a species model, as they go to and from weights.safetensors."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from quadrat.io.model_folder import Tensors, prefixed, under
from quadrat.learn.folds import Labels
from quadrat.run.familiar import Familiar
from quadrat.species.methods.head import Head, Rows, Scorer
from quadrat.species.priors.selection import Thresholds
from quadrat.species.recipe import Selection


@dataclass(frozen=True)
class Memory:
    """Features of the training photos, to rehearse while the head learns from plots."""

    features: Rows
    labels: Labels


@dataclass(frozen=True)
class Weights:
    heads: list[Head]
    thresholds: Thresholds
    needs_green: NDArray[np.bool_]  # of each species
    memory: Memory | None = None
    familiar: Familiar | None = None
    int8_ranges: Tensors = field(default_factory=dict)

    def scorer(self, recipe: Selection) -> Scorer:
        least = np.zeros(len(self.heads[0].bias), np.float32)
        least[: len(self.needs_green)] = self.needs_green * recipe.least_green
        return Scorer(self.heads, least, knows_background=len(least) > len(self.needs_green))

    def thresholds_for(self, recipe: Selection) -> Thresholds:
        return (
            self.thresholds
            if recipe.threshold == "tuned"
            else np.full(len(self.thresholds), recipe.threshold)
        )

    def tensors(self) -> Tensors:
        return {
            "weight": np.stack([head.weight for head in self.heads]),
            "bias": np.stack([head.bias for head in self.heads]),
            "thresholds": self.thresholds,
            "needs_green": self.needs_green,
            **prefixed("memory", vars(self.memory) if self.memory else {}),
            **(self.familiar.tensors() if self.familiar else {}),
            **prefixed("calibration", self.int8_ranges),
        }

    @classmethod
    def of(cls, tensors: Tensors) -> "Weights":
        heads = [Head(*pair) for pair in zip(tensors["weight"], tensors["bias"], strict=True)]
        memory = Memory(**arrays) if (arrays := under("memory", tensors)) else None
        return cls(
            heads,
            tensors["thresholds"],
            tensors["needs_green"],
            memory,
            Familiar.of(tensors),
            under("calibration", tensors),
        )
