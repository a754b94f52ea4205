"""Choosing the fastest arithmetic that keeps a species model's scores."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from quadrat.errors import PhotoError
from quadrat.io.files import key_of
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.learn.precision import RANGE_PHOTOS, is_within, settle_precision, spread
from quadrat.messages import log
from quadrat.run.sources import Entry
from quadrat.species.methods.head import log_odds
from quadrat.vision.cache import recall_text, remember_text
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import tensors_key
from quadrat.vision.tiling import Tiles

if TYPE_CHECKING:
    from quadrat.species.model import SpeciesModel

_TOLERANCE = 0.5  # in log odds, for 19 scores in 20. Tuned thresholds vary as much between folds.
_RIVALS = 5  # the best species of each tile, since only they can be listed
_PHOTOS_TO_SAMPLE = 6


def at_fastest_precision(model: SpeciesModel, tiles: Sequence[Tiles]) -> SpeciesModel:
    """The model, allowed the coarsest precision of its recipe that keeps its scores on these tiles."""
    request, scorer = replace(model.request, precision=model.recipe.precision), model.scorer.unguarded

    def answer(outputs: Outputs) -> NDArray[Any]:
        best = scorer(model.tiler.joined(outputs, None))[:, : len(model.thresholds)].max(axis=0)
        return log_odds(np.sort(best)[-_RIVALS:])

    def agrees(gaps: NDArray[np.float64], tolerance: NDArray[np.float64]) -> bool:
        return is_within(gaps.reshape(-1, 1), tolerance)

    known = {request.graph.key: model.weights.int8_ranges}
    precision, ranges = settle_precision(
        [request], answer, np.array(_TOLERANCE), tiles, model.runtime, known, agrees
    )
    model = model.amended(precision=precision, is_precision_checked=True)
    return model.reweighted(int8_ranges=ranges.get(request.graph.key, {}))


def sample_tiles(model: SpeciesModel, photos: Sequence[Photo]) -> list[Tiles]:
    tiler, shown, tiles = model.tiler, spread(photos, _PHOTOS_TO_SAMPLE), []
    for photo in shown:
        of_photo = tiler.tiles(photo.pixels(tiler.reduction(photo.size)))
        tiles += spread(np.split(of_photo, len(of_photo)), RANGE_PHOTOS // len(shown))
    return tiles


def checked_on_first_use(model: SpeciesModel, entries: Sequence[Entry]) -> SpeciesModel:
    """A classifier that came without photos is checked on the first that it meets, once for each device.

    Never in int8, whose ranges must suit photos that are yet to come. `adapt` tries that.
    """
    runtime, graph = model.runtime, model.request.graph
    if model.record.is_precision_checked or len(runtime.precisions(model.request.precision)) == 1:
        return model
    key = key_of("precision", graph.key, tensors_key(model.weights.tensors()), runtime.engine, runtime.device)
    if (precision := recall_text(key)) is None:
        if not (photos := list(islice(_readable(entries), _PHOTOS_TO_SAMPLE))):
            return model
        log.info("Checking that %s keeps this classifier's scores (once).", model.request.precision)
        candidate = model.with_settings({"precision": model.request.precision})
        remember_text(
            key, precision := at_fastest_precision(candidate, sample_tiles(model, photos)).record.precision
        )
    return model if precision == model.record.precision else model.amended(precision=precision)


def _readable(entries: Sequence[Entry]) -> Iterator[Photo]:
    for entry in entries:
        with suppress(PhotoError):
            photo = read_photo(entry.path, entry.outline)
            photo.pixels(8)
            yield photo
