"""Arithmetic that takes NumPy arrays and torch tensors alike.

Heads run in NumPy, so that predicting needs no torch; `export` traces the same code with tensors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


def like(values: Any, constant: NDArray[Any]) -> Any:
    """A constant in a form that can be combined with `values`."""
    return values.new_tensor(constant) if hasattr(values, "new_tensor") else constant


def joined(arrays: Sequence[Any], axis: int = 0) -> Any:
    if isinstance(arrays[0], np.ndarray):
        return np.concatenate(arrays, axis, dtype=np.float64)
    import torch

    return torch.cat(list(arrays), axis)


def mean_of(arrays: Sequence[Any], weights: Sequence[float] | None = None) -> Any:
    weights = weights or [1.0] * len(arrays)
    return sum(array * (weight / sum(weights)) for array, weight in zip(arrays, weights, strict=True))


def squared_distances(vectors: Any, known: Array) -> Any:
    """From each row of `vectors` to each row of `known`."""
    vectors, known = joined([vectors]), known.astype(np.float64)  # stored ones are in half precision
    lengths = (vectors**2).sum(-1)[:, None] + like(vectors, np.sum(known**2, axis=1))
    return (lengths - 2 * vectors @ like(vectors, known.T)).clip(min=0)
