"""Kernel ridge regression: a window is described by its similarity to remembered examples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from quadrat.io.models.model_folder import Tensors
from quadrat.run.familiar import unit_length
from quadrat.species.methods.windows import Array, Rows

_JITTER = 1e-3  # keeps the equations solvable where examples repeat
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Kernel:
    """A Gaussian kernel on features that are standardised, and then scaled to unit length."""

    centre: Array
    spread: Array
    sharpness: Array  # one number
    examples: NDArray[np.float16]  # already standardised and scaled

    @classmethod
    def standardising(cls, features: Rows, sharpness: float) -> Kernel:
        """With no examples yet."""
        variance = features.var(axis=0, dtype=np.float32)
        return cls(
            centre=features.mean(axis=0, dtype=np.float32),
            spread=np.sqrt(variance + 0.1 * variance.mean() + 1e-9),
            sharpness=np.array([sharpness], np.float32),
            examples=np.empty((0, features.shape[1]), np.float16),
        )

    def including(self, features: Rows) -> Kernel:
        return replace(
            self, examples=np.concatenate([self.examples, self.units(features).astype(np.float16)])
        )

    def units(self, features: Rows) -> Array:
        return unit_length((features - self.centre) / self.spread)

    def __call__(self, features: Rows) -> Array:
        """(row, example), from 0 to 1."""
        return self._similarities(self.units(features))

    @property
    def among_examples(self) -> Array:
        return self._similarities(self._examples)

    def _similarities(self, units: Array) -> Array:
        values = units @ self._examples.T
        values -= 1
        values *= self.sharpness
        return np.exp(values, out=values)

    @cached_property
    def _examples(self) -> Array:
        return self.examples.astype(np.float32)

    def tensors(self) -> Tensors:
        return {name: getattr(self, name) for name in ("centre", "spread", "sharpness", "examples")}


@dataclass(frozen=True)
class NormalEquations:
    """All that a least-squares fit needs to know of its rows. The sums of two sets of rows add up."""

    gram: NDArray[np.float64]
    products: NDArray[np.float64]  # with the targets

    @classmethod
    def of(cls, similarities: Rows, targets: Rows, importance: Rows) -> NormalEquations:
        roots = np.sqrt(importance, dtype=np.float64)[:, None]
        scaled = similarities * roots
        return cls(scaled.T @ scaled, scaled.T @ (targets * roots))

    @classmethod
    def of_features(cls, kernel: Kernel, features: Rows, targets: Rows, importance: Rows) -> NormalEquations:
        size = len(kernel.examples)
        total = cls(np.zeros((size, size)), np.zeros((size, targets.shape[1])))
        for start in range(0, len(features), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            total += cls.of(kernel(features[part]), targets[part], importance[part])
        return total

    def __add__(self, other: NormalEquations) -> NormalEquations:
        return NormalEquations(self.gram + other.gram, self.products + other.products)

    def __sub__(self, other: NormalEquations) -> NormalEquations:
        return NormalEquations(self.gram - other.gram, self.products - other.products)

    def solved(self, kernel: Kernel, penalty: float) -> Array:
        """The weight of each example for each target."""
        regulariser = kernel.among_examples + _JITTER * np.eye(len(self.gram))
        return np.linalg.solve(self.gram + penalty * regulariser, self.products).astype(np.float32)
