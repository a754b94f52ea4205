"""The classifier on top of a backbone's features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quadrat.species.methods.kernel import Kernel
from quadrat.species.methods.windows import Array, Rows

_SURE = 1e-6


@dataclass(frozen=True)
class Head:
    """Linear in the features, or in their similarities to the examples of its kernel."""

    weight: Array  # feature or example, class
    bias: Array
    kernel: Kernel | None = None

    def logits(self, features: Rows) -> Array:
        inputs = self.kernel(features) if self.kernel else features.astype(np.float32)
        return inputs @ self.weight + self.bias

    def probabilities(self, features: Rows) -> Array:
        return softmax(self.logits(features))


def softmax(logits: Array) -> Array:
    values = np.exp(logits - logits.max(axis=1, keepdims=True))
    values /= values.sum(axis=1, keepdims=True)
    return values


def log_odds(probabilities: NDArray[np.floating]) -> NDArray[np.float64]:
    clipped = np.clip(np.asarray(probabilities, np.float64), _SURE, 1 - _SURE)
    return np.log(clipped / (1 - clipped))


def probability(odds: NDArray[np.floating]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-np.asarray(odds, np.float64)))
