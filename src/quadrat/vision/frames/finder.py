"""Finds the frame in a photo, with the built-in network and the engine that the model runs on."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import cv2
import numpy as np

from quadrat.io.files import digest_of, key_of
from quadrat.io.models.recipes import Precision
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import Photo
from quadrat.vision.cache import recall, remember
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.base import Engine, Input, Steps
from quadrat.vision.frames.fit import Fit, fit_frame
from quadrat.vision.graph import Graph, Readout

if TYPE_CHECKING:
    from quadrat.vision.network import Branch

WEIGHTS = Path(__file__).parent / "weights.safetensors"
SIDE = 448  # every photo is squeezed into a square of this many pixels
_SMALLEST_PHOTO = 200  # pixels across, under which a frame's bars cannot be told from stems
_FIT_VERSION = 4  # part of the cache key: raise it when the fit changes
_WORTH_A_LOOK, _FAIR, _BOLD = 0.55, 0.7, 0.8  # how surely a frame's sides are marked
_SMALL_FRAME = 0.15  # of the photo's area
_LEAST, _FILLING = 0.07, 0.25  # of its area. A frame between the two must be central:
_CENTRAL = 0.21  # within this share of its sides from its centre
_AGREEING = 0.015  # of its diagonal
_MARGIN = 0.18  # of the frame's side, around it in the second look
_NO_FRAME = np.empty((0, 2))


class _Bars(Readout):
    @property
    def key(self) -> str:
        return key_of("bars", digest_of(WEIGHTS))

    def build(self, backbone: Any) -> Branch:
        from safetensors.torch import load_file

        from quadrat.vision.frames.network import BarNetwork

        network = BarNetwork()
        network.load_state_dict(load_file(WEIGHTS))
        return network


_GRAPH = Graph(backbone=None, tiles=1, size=SIDE, readouts=(_Bars(),))


class Viewed(Protocol):
    """A photo that can be looked at."""

    whole: Photo
    on_device: bool

    def overview(self, part: Outline | None, side: int) -> Input: ...


class FrameFinder:
    """Threads may share one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = replace(runtime, cluster=None)  # the network is quicker than a trip to a worker

    def find(self, shot: Viewed) -> Steps[Outline | None]:
        """The frame's inside corners, if it is sure of them. A cached answer needs no pixels."""
        photo = shot.whole
        if min(photo.size) < _SMALLEST_PHOTO:
            return None
        runtime = self._runtime
        key = key_of(_GRAPH.key, _FIT_VERSION, runtime.engine, runtime.device, self._precision, photo.digest)
        answer = recall(key) if runtime.cache else None
        if answer is None:
            # In whole pixels, so that a table holds them exactly.
            answer = {"corners": np.round((yield from self._corners(shot)))}
            if runtime.cache:
                remember(key, answer)
        outline = _outline(answer["corners"])
        return (
            outline
            if outline and outline.lies_inside(photo.size) and _is_aimed_at(outline, photo.size)
            else None
        )

    @cached_property
    def _precision(self) -> Precision:
        return self._runtime.precisions("bf16")[0]

    def _corners(self, shot: Viewed) -> Steps[np.ndarray]:
        """Empty for no frame. One that is faint or small gets a second look, straightened and from closer."""
        first, size = (yield from self._look(shot)), shot.whole.size
        if not first or first.marked.mean() < _WORTH_A_LOOK or not (guess := _outline(first.corners)):
            return _NO_FRAME
        is_large = guess.area >= _SMALL_FRAME * size[0] * size[1]
        if first.is_clear and first.marked.min() >= _BOLD and is_large:
            return first.corners
        second = yield from self._look_closer(shot, guess)
        if not is_large and not (second and second.marked.mean() >= _BOLD):
            return _NO_FRAME  # stems can enclose a small patch by chance
        if second and _is_confirmed(first, second, size):
            return second.corners
        return first.corners if first.is_clear and first.marked.min() >= _FAIR else _NO_FRAME

    def _look_closer(self, shot: Viewed, guess: Outline) -> Steps[Fit | None]:
        with_margin = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (1 + 2 * _MARGIN) - _MARGIN
        around = _outline(guess.to_photo(with_margin * guess.size))
        if around and (fit := (yield from self._look(shot, around))):
            return replace(fit, corners=around.to_photo(fit.corners))
        return None

    def _look(self, shot: Viewed, part: Outline | None = None) -> Steps[Fit | None]:
        """With its corners in pixels of the photo, or of that part when straightened."""
        run = _engine(self._runtime, self._precision).submit(shot.overview(part, SIDE))
        yield
        if not (outputs := run.result()):
            shot.on_device = False
            return (yield from self._look(shot, part))
        marks, size = outputs[0][0], np.array((part or shot.whole).size)
        # The fit judges angles, so it gets the marks in the picture's own shape.
        cells = np.round(size * len(marks) / np.sqrt(size.prod()))
        fit = fit_frame(cv2.resize(marks, cells.astype(int).tolist()))
        return replace(fit, corners=fit.corners * size / cells) if fit else None


def _is_aimed_at(outline: Outline, size: tuple[int, int]) -> bool:
    """People point the camera at their frame. A small rectangle off to one side is a tray or a label."""
    share = outline.area / (size[0] * size[1])
    off_centre = np.abs(np.mean(outline.corners, axis=0) / size - 0.5).max()
    return bool(share >= _FILLING or (share >= _LEAST and off_centre <= _CENTRAL))


def _is_confirmed(first: Fit, second: Fit, size: tuple[int, int]) -> bool:
    """The two fits agree, and one is clear; or the closer one leaves no doubt."""
    distances = np.linalg.norm(first.corners[:, None] - second.corners, axis=2)
    agree = distances.min(axis=1).max() <= _AGREEING * np.hypot(*size)
    if agree and first.is_clear:
        return True
    return second.is_clear and bool(agree or second.marked.min() >= _BOLD)


def _outline(corners: np.ndarray) -> Outline | None:
    with suppress(ValueError):  # too small to measure, or not convex
        return Outline.of(corners.tolist()) if len(corners) else None
    return None


@cache
def _engine(runtime: Runtime, precision: Precision) -> Engine:
    return runtime.start(_GRAPH, precision, None)
