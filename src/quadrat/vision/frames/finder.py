"""Finds the frame in a photo."""

from collections.abc import Callable

from PIL import Image

from quadrat.io.outline import Outline
from quadrat.io.photo import Photo
from quadrat.vision.engines import Runtime


class FrameFinder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def find(self, photo: Photo, pixels: Callable[[], Image.Image]) -> Outline | None:
        return None
