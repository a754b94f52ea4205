"""What the two ridge recipes share: pooled features, target spaces, and heads that are affine maps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array, Mask, joined, like, mean_of
from quadrat.biomass.methods.member import Member
from quadrat.biomass.recipe import FrozenRecipe, Space
from quadrat.io.models.model_folder import Tensors, under
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import POOLINGS, FeatureRequest, PooledTaps, tapped_blocks

Transform = Callable[[Array], Array]

SPACES: dict[Space, tuple[Transform, Transform]] = {  # into the space, and back to grams
    "raw": (lambda grams: grams, lambda values: values),
    "sqrt": (np.sqrt, lambda values: values.clip(min=0) ** 2),
    "log": (np.log1p, lambda values: np.e ** values.clip(max=20) - 1),
}


@dataclass(frozen=True)
class Affine:
    """A linear head with any feature scaling folded in."""

    slope: Array  # feature, target
    intercept: Array

    def __call__(self, features: Array) -> Array:
        return features @ like(features, self.slope) + like(features, self.intercept)


Heads = list[tuple[Space, Affine]]


def average_in_grams(heads: Heads, features: Array) -> Masses:
    return mean_of([SPACES[space][1](head(features)) for space, head in heads])


def head_tensors(heads: Heads) -> Tensors:
    tensors: Tensors = {}
    for number, (space, head) in enumerate(heads):
        tensors[f"heads/{number}/{space}/slope"] = head.slope.astype(np.float32)
        tensors[f"heads/{number}/{space}/intercept"] = head.intercept
    return tensors


def alike_columns(masses: Masses) -> list[tuple[Mask, NDArray[np.intp]]]:
    """The targets that are known for the same cuts, with those cuts: each such set is one fit."""
    patterns, which = np.unique(~np.isnan(masses), axis=1, return_inverse=True)
    return [(known, np.flatnonzero(which.ravel() == number)) for number, known in enumerate(patterns.T)]


class LinearMember(Member):
    @property
    def recipe(self) -> FrozenRecipe:
        assert isinstance(self.record.recipe, FrozenRecipe)
        return self.record.recipe

    def readout(self) -> PooledTaps:
        return PooledTaps(tapped_blocks(self.recipe.taps, self.record.backbone.architecture.depth))

    def embedding_request(self) -> FeatureRequest:
        return self.requests()[0]

    def views(self, outputs: Outputs) -> Array:
        """Features as (..., view, feature), with a view for each size and tap."""
        pooled = joined(outputs, axis=-3)[..., [POOLINGS.index(name) for name in self.recipe.poolings], :]
        return pooled.reshape(*pooled.shape[:-2], -1)

    @cached_property
    def heads(self) -> Heads:
        stored, heads = under("heads", self.tensors), Heads()
        for name in sorted({name.rpartition("/")[0] for name in stored}):
            space = cast(Space, name.partition("/")[2])
            heads.append((space, Affine(**under(name, stored))))
        return heads

    def estimates(self, outputs: Outputs) -> Masses:
        views = self.views(outputs)
        return average_in_grams(self.heads, views.reshape(*views.shape[:-2], -1))
