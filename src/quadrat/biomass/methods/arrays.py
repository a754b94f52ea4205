"""Arithmetic that takes NumPy arrays and torch tensors alike.

Heads run in NumPy, so that predicting needs no torch; `export` traces the same code with tensors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def like(values: Any, constant: NDArray[Any]) -> Any:
    """A constant in a form that can be combined with `values`."""
    return values.new_tensor(constant) if hasattr(values, "new_tensor") else constant


def joined(arrays: Sequence[Any]) -> Any:
    if isinstance(arrays[0], np.ndarray):
        return np.concatenate(arrays, dtype=np.float64)
    import torch

    return torch.cat(list(arrays))


def mean_of(arrays: Sequence[Any], weights: Sequence[float] | None = None) -> Any:
    weights = weights or [1.0] * len(arrays)
    return sum(array * (weight / sum(weights)) for array, weight in zip(arrays, weights, strict=True))
