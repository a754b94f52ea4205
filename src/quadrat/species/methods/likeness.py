"""Telling a model's own plants from all others, so that a window can be answered with "unknown".

A kernel regression gives about 1 near the model's training examples, and about -1 near the built-in bank
of other vegetation and ground, or far from both.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quadrat.io.models.model_folder import Tensors, prefixed, under
from quadrat.species.methods.fitting import Labelled
from quadrat.species.methods.kernel import Kernel
from quadrat.species.methods.windows import Array, Rows

# The share of a window's likeness that is its photo's mean, so that a strange scene needs a closer match.
PHOTO_WEIGHT = 0.3
_SHARPNESS = 2.0
_PENALTY = 0.3
_EXAMPLES_A_CLASS, _MOST_EXAMPLES = 128, 2048
_SAME_PLANT = 0.5  # the quantile of held-out examples' nearness at which a bank's vector is one of ours


@dataclass(frozen=True)
class Likeness:
    kernel: Kernel
    is_ours: NDArray[np.bool_]  # of each of its examples; the others are the bank's
    weight: Array
    tuned_limit: float = 0.0  # below which a window is unknown

    @classmethod
    def fit(cls, kernel: Kernel, is_ours: NDArray[np.bool_]) -> Likeness:
        similarities = kernel.among_examples + _PENALTY * np.eye(len(is_ours), dtype=np.float32)
        weight = np.linalg.solve(similarities, 2 * is_ours.astype(np.float32))
        return cls(kernel, is_ours, weight.astype(np.float32))

    def __call__(self, features: Rows) -> Array:
        return self.kernel(features) @ self.weight - 1

    def in_photo(self, features: Rows) -> Array:
        """For all the windows of one photo."""
        likeness = self(features)
        return (1 - PHOTO_WEIGHT) * likeness + PHOTO_WEIGHT * likeness.mean()

    def including(self, features: Rows) -> Likeness:
        """With more of the model's own plants."""
        is_ours = np.concatenate([self.is_ours, np.ones(len(features), bool)])
        return replace(Likeness.fit(self.kernel.including(features), is_ours), tuned_limit=self.tuned_limit)

    def tensors(self) -> Tensors:
        arrays = {
            "is_ours": self.is_ours,
            "weight": self.weight,
            "tuned_limit": np.array([self.tuned_limit]),
        }
        return arrays | prefixed("kernel", self.kernel.tensors())

    @classmethod
    def of(cls, tensors: Tensors) -> Likeness:
        kernel = Kernel(**under("kernel", tensors))
        return cls(kernel, tensors["is_ours"], tensors["weight"], float(tensors["tuned_limit"][0]))


def fit_likeness(data: Labelled, bank: Rows, seed: int) -> tuple[Likeness, Array]:
    """Also gives each example's likeness, as judged without its fold."""
    ours = data.sample(min(_EXAMPLES_A_CLASS * data.classes, _MOST_EXAMPLES), seed)
    empty = Kernel.standardising(data.features, _SHARPNESS)
    others = _without_our_plants(bank, empty.including(data.features[ours]), data.folds[ours])

    def fitted(places: NDArray[np.int64]) -> Likeness:
        kernel = empty.including(data.features[places]).including(others)
        return Likeness.fit(kernel, np.arange(len(kernel.examples)) < len(places))

    held_out = np.zeros(len(data.labels), np.float32)
    for fold in np.unique(data.folds):
        inside = data.folds == fold
        held_out[inside] = fitted(ours[~inside[ours]])(data.features[inside])
    return fitted(ours), held_out


def _without_our_plants(bank: Rows, kernel: Kernel, folds: NDArray[np.int64]) -> Rows:
    """The bank may hold a user's species, which must not count against it."""
    usual = (kernel.among_examples * (folds[:, None] != folds)).max(axis=1)
    if not usual.any():  # with one fold, nothing says how alike two photos of a species are
        return bank
    return bank[kernel(bank).max(axis=1) < np.quantile(usual[usual > 0], _SAME_PLANT)]
