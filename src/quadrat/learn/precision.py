"""Finding the fastest arithmetic that keeps a trained model's answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.io.photos.photo import Photo
from quadrat.run.pipeline import Pipeline
from quadrat.vision.cache import recall, remember
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import FeatureRequest, tensors_key
from quadrat.vision.tiling import Tiler, Tiles

Sample = Photo | Tiles

CHECKED_PHOTOS = 12
RANGE_PHOTOS = 24


def spread[T](items: Sequence[T], wanted: int) -> list[T]:
    """Evenly spaced items, the first and last among them."""
    return [items[place] for place in np.unique(np.linspace(0, len(items) - 1, wanted).round().astype(int))]


def is_within(gaps: NDArray[np.float64], tolerance: NDArray[np.float64]) -> bool:
    """Twice the root mean square, bias included: about 19 photos in 20 then lie inside."""
    return bool(np.all(2 * np.sqrt(np.mean(gaps**2, axis=0)) <= tolerance))


def int8_ranges_for(request: FeatureRequest, samples: Sequence[Sample]) -> Tensors:
    """Measure what int8 needs to know of a graph on these photos or tiles, or recall having done so."""
    digests = [
        sample.key if isinstance(sample, Photo) else tensors_key({"tiles": sample}) for sample in samples
    ]
    key = key_of(request.graph.key, request.tiling.model_dump(), digests)
    if (int8_ranges := recall(key, "calibrations")) is None:
        from quadrat.vision.quantise import measure_ranges

        int8_ranges = measure_ranges(
            request.graph.build, [_tiles(sample, request.tiling) for sample in samples]
        )
        remember(key, int8_ranges, "calibrations")
    return int8_ranges


def _tiles(sample: Sample, tiler: Tiler) -> Tiles:
    return tiler.tiles(sample.pixels(tiler.reduction(sample.size))) if isinstance(sample, Photo) else sample


def settle_precision(
    requests: Sequence[FeatureRequest],
    answer: Callable[[Outputs], NDArray[Any]],
    tolerance: NDArray[np.float64],
    photos: Sequence[Photo] | Sequence[Tiles],
    runtime: Runtime,
    known: Mapping[str, Tensors],
    agrees: Callable[[NDArray[np.float64], NDArray[np.float64]], bool] = is_within,
) -> tuple[Precision, dict[str, Tensors]]:
    """The coarsest precision of this device whose answers stay within `tolerance` of float32's.

    `photos` are in an order that spreads them over the answers' range. The int8 ranges, both
    `known` and returned, are by graph key.
    """

    samples: Sequence[Any] = photos

    def answers(precision: Precision, all_ranges: Mapping[str, Tensors]) -> NDArray[np.float64]:
        trial = [replace(r, precision=precision, int8_ranges=all_ranges.get(r.graph.key)) for r in requests]
        pipeline, checked = Pipeline(trial, runtime), spread(samples, CHECKED_PHOTOS)
        results = (
            pipeline.all(checked)
            if isinstance(checked[0], Photo)
            else (result.outputs for result in pipeline.run_tiles(checked))
        )
        return np.stack([answer(outputs) for outputs in results])

    candidates = runtime.precisions(requests[0].precision)[:-1]
    exact = answers("float32", {}) if candidates else np.empty(0)
    for precision in candidates:
        all_ranges: dict[str, Tensors] = {}
        for request in requests if precision == "int8" else ():
            key = request.graph.key
            all_ranges[key] = (
                all_ranges.get(key)
                or known.get(key)
                or int8_ranges_for(request, spread(samples, RANGE_PHOTOS))
            )
        if agrees(answers(precision, all_ranges) - exact, tolerance):
            return precision, all_ranges
    return "float32", {}
