"""Finds the frame in a photo, with the built-in network and the engine that the model runs on."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from PIL import Image

from quadrat.io.files import digest_of, key_of
from quadrat.io.outline import Outline
from quadrat.io.photo import Photo
from quadrat.io.recipes import Precision
from quadrat.vision.cache import recall, remember
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.base import Engine
from quadrat.vision.frames.fit import fit_frame
from quadrat.vision.graph import Graph, Readout

if TYPE_CHECKING:
    from quadrat.vision.network import Branch

WEIGHTS = Path(__file__).parent / "weights.safetensors"
SIDE = 448  # every photo is squeezed into a square of this many pixels
_SMALLEST_PHOTO = 200  # pixels across, under which a frame's bars cannot be told from stems
_FIT_VERSION = 1  # part of the cache key: raise it when the fit changes
_starting = threading.Lock()


class _Bars(Readout):
    @property
    def key(self) -> str:
        return key_of("bars", digest_of(WEIGHTS))

    def build(self, backbone: Any) -> "Branch":
        from safetensors.torch import load_file

        from quadrat.vision.frames.network import BarNetwork

        network = BarNetwork()
        network.load_state_dict(load_file(WEIGHTS))
        return network


_GRAPH = Graph(backbone=None, tiles=1, size=SIDE, readouts=(_Bars(),))


class FrameFinder:
    """Threads may share one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = replace(runtime, cluster=None)  # the network is quicker than a trip to a worker

    def find(self, photo: Photo, pixels: Callable[[], Image.Image]) -> Outline | None:
        """The frame's inside corners, if it is sure of them. A cached answer needs no `pixels`."""
        if min(photo.size) < _SMALLEST_PHOTO:
            return None
        runtime = self._runtime
        key = key_of(_GRAPH.key, _FIT_VERSION, runtime.engine, runtime.device, self._precision, photo.digest)
        answer = recall(key) if runtime.cache else None
        if answer is None:
            answer = {"corners": self._corners(pixels(), photo.size)}
            if runtime.cache:
                remember(key, answer)
        with suppress(ValueError):  # too small to measure
            if len(answer["corners"]):
                outline = Outline.of(answer["corners"].tolist())
                return outline if outline.lies_inside(photo.size) else None
        return None

    @property
    def _precision(self) -> Precision:
        return self._runtime.precisions("bf16")[0]

    def _corners(self, image: Image.Image, size: tuple[int, int]) -> np.ndarray:
        """In whole pixels of a photo of this size, so that a table holds them exactly. Empty for no frame."""
        with _starting:
            engine = _engine(self._runtime, self._precision)
        marks = engine.submit(squeezed(image)[None]).result()[0][0]
        # The fit judges angles, so it gets the marks in the photo's own shape.
        cells = np.round(np.multiply(size, len(marks) / np.sqrt(size[0] * size[1]))).astype(int)
        corners = fit_frame(cv2.resize(marks, cells.tolist()))
        return np.empty((0, 2)) if corners is None else np.round(corners * size / cells)


def squeezed(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BOX))


@cache
def _engine(runtime: Runtime, precision: Precision) -> Engine:
    return runtime.start(_GRAPH, precision, None)
