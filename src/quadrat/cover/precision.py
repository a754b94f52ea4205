"""The fastest arithmetic that keeps a cover model's maps, rare classes included."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.model import CoverModel
from quadrat.learn.precision import CHECKED_PHOTOS, settle_precision, spread
from quadrat.vision.engines.base import Outputs
from quadrat.vision.tiling import Tiles

_MOST_CHANGED = 0.005  # of all pixels
_MOST_CHANGED_OF_A_CLASS = 0.1  # of its area, gained or lost
_NEGLIGIBLE = 0.0005  # of all pixels: a class of a few specks must not decide


def keeps_the_map(changes: NDArray[np.float64], shares: NDArray[np.float64]) -> bool:
    """`changes` are (window, class, row, column): 1 where a class was gained, and -1 where it was lost."""
    changed = np.abs(changes).mean(axis=(0, 2, 3))
    allowed = np.maximum(_MOST_CHANGED_OF_A_CLASS * shares, _NEGLIGIBLE)
    return bool(changed.sum() / 2 <= _MOST_CHANGED and (changed <= allowed).all())


def at_fastest_precision(model: CoverModel, windows: Sequence[Tiles]) -> CoverModel:
    """The model, allowed the fastest arithmetic that keeps its classes on these windows."""
    request = replace(model.request(), precision=model.record.recipe.precision)

    def planes(outputs: Outputs) -> NDArray[np.int8]:
        return np.equal.outer(np.arange(len(model.classes)), outputs[0][0]).astype(np.int8)

    mapped = [planes(window.outputs) for window in model.infer(spread(windows, CHECKED_PHOTOS))]
    shares = np.mean(mapped, axis=(0, 2, 3))
    runtime = replace(model.runtime, cache=False)
    precision, ranges = settle_precision([request], planes, shares, windows, runtime, {}, keeps_the_map)
    record = model.record.model_copy(update={"precision": precision})
    return replace(model, record=record, int8_ranges=ranges.get(request.graph.key, {}))
