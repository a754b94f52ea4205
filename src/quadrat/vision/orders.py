"""Tiles that a GPU is to cut from a JPEG file, described without touching its pixels.

Each tile is one homography, from its own unit square to that of the stored photo. The tiler's `Layout` and
the frame's `Outline` decide it, as they do on the processor.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from PIL import Image

from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import Photo
from quadrat.vision.tiling import Layout

_QUARTER_TURNS = (None, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)


@dataclass(frozen=True)
class Order:
    """The tiles that are wanted from one photo."""

    path: str
    digest: str
    reduction: int  # how many times smaller the photo is made first
    homographies: np.ndarray  # tile, 3, 3
    size: int  # of a tile
    oversampling: int  # samples along each of its pixels, so that shrinking loses no detail
    is_overview: bool  # the frame finder's: plainly averaged, not checked, and followed by another order

    @classmethod
    def of(
        cls,
        whole: Photo,
        upright: Image.Transpose | None,
        reduction: int,
        outline: Outline | None,
        layout: Layout,
        size: int,
        is_overview: bool = False,
    ) -> Self:
        """`upright` turns the file into the photo, and `layout` lies in the photo or inside its outline."""
        left, top, right, bottom = np.array(layout.boxes).T
        boxes = np.zeros((len(left), 3, 3))
        boxes[:, 0, 0], boxes[:, 0, 2] = right - left, left
        boxes[:, 1, 1], boxes[:, 1, 2] = bottom - top, top
        boxes[:, 2, 2] = 1
        in_view = _undoing(_QUARTER_TURNS[layout.turns]) @ _shrinking(layout.size) @ boxes
        in_photo = _shrinking(whole.size) @ outline.perspective @ in_view if outline else in_view
        longest = max(abs(right[0] - left[0]), abs(bottom[0] - top[0]))
        return cls(
            path=str(whole.path),
            digest=whole.digest,
            reduction=reduction,
            homographies=_undoing(upright) @ in_photo,
            size=size,
            oversampling=math.ceil(longest / size),
            is_overview=is_overview,
        )


def _shrinking(size: tuple[int, int]) -> np.ndarray:
    """From pixels to the unit square."""
    return np.diag([1 / size[0], 1 / size[1], 1])


@cache
def _undoing(turn: Image.Transpose | None) -> np.ndarray:
    """From the unit square of a turned picture to the original's, by seeing where Pillow puts its corners."""
    corners = Image.fromarray(np.array([[(0, 0, 1), (1, 0, 1)], [(0, 1, 1), (1, 1, 1)]], np.uint8))
    (origin, across), (down, _) = np.asarray(corners if turn is None else corners.transpose(turn), float)
    return np.stack([across - origin, down - origin, origin], axis=1)
