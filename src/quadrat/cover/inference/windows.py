"""Where the windows of a picture lie, and how each fades into its neighbours."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from quadrat.cover.recipe import WINDOW_STEP
from quadrat.io.scene import Pixels, Valid
from quadrat.vision.tiling import Tiles


def _fewest(length: int, side: int, overlap: float) -> int:
    return max(1, math.ceil((length - side) / (side - overlap)) + 1)


def starts(length: int, size: int, overlap: float) -> list[int]:
    """Of the fewest evenly spaced windows that cover a length, and overlap by this share of their size."""
    windows = _fewest(length, size, overlap * size)
    return np.linspace(0, max(0, length - size), windows).round().astype(int).tolist()


@dataclass(frozen=True)
class Axis:
    """The windows along a picture's width, or along its height."""

    side: int
    starts: list[int]

    @classmethod
    def covering(cls, length: int, size: int, overlap: float, largest: int = 0) -> Axis:
        """With windows of `size`; or, if they may grow up to `largest`, the fewest and then the smallest."""
        shared = overlap * size
        windows = _fewest(length, max(size, largest // WINDOW_STEP * WINDOW_STEP), shared)
        needed = (length + (windows - 1) * shared) / windows
        side = max(size, math.ceil(needed / WINDOW_STEP) * WINDOW_STEP) if largest > size else size
        return cls(side, starts(length, side, shared / side))

    @cached_property
    def overlaps(self) -> list[tuple[int, int]]:
        """Each window's, with the one before and with the one after."""
        shared = (self.side - np.diff(self.starts)).tolist()
        return list(zip([0, *shared], [*shared, 0], strict=True))

    def fade(self, window: int) -> NDArray[np.float32]:
        """1, falling to 0 across the overlap with each neighbour."""
        before, after = self.overlaps[window]
        steps = np.arange(self.side, dtype=np.float32) + 0.5
        return np.minimum(steps / max(before, 0.5), steps[::-1] / max(after, 0.5)).clip(max=1)


def filled(pixels: Pixels, valid: Valid | None) -> Pixels:
    """With the mean colour where there is no data: a black or white edge would be taken for something."""
    if valid is None or valid.all() or not valid.any():
        return pixels
    pixels = pixels.copy()
    pixels[~valid] = cv2.mean(pixels, valid.astype(np.uint8))[:3]
    return pixels


def padded(pixels: Pixels, height: int, width: int | None = None) -> Tiles:
    """A window, mirrored out to its full size, which is square unless a `width` is given."""
    below, beside = height - pixels.shape[0], (width or height) - pixels.shape[1]
    return cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REFLECT)[None]
