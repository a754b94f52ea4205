"""Pasting photos of single plants side by side, so that the backbone sees them as it sees a plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageOps

from quadrat.io.photos.photo import Photo
from quadrat.vision.tiling import Tiles, reduction_for

_LARGEST = 0.75  # of the tile's side, for a photo that shares it with others
_OPEN_COLLAGES = 12


@dataclass(frozen=True)
class View:
    photo: int
    side: int  # in patches
    turn: int  # one of the square's eight symmetries


@dataclass(frozen=True)
class Pasted:
    view: View
    top: int  # in patches
    left: int


def varied_views(natural: float, count: int, smallest: int, tile: int, rng: np.random.Generator) -> list[int]:
    """The sides of a photo's views: one at its `natural` side in a plot, and the rest at other scales."""
    largest = max(1, round(_LARGEST * tile))
    factors = np.exp(rng.uniform(np.log(0.4), np.log(1.25), count))
    factors[0] = rng.uniform(0.87, 1.15)
    return (
        (min(natural, largest) * factors).round().clip(min(smallest, largest), largest).astype(int).tolist()
    )


def lay_out(views: Sequence[View], tile: int, rng: np.random.Generator) -> list[list[Pasted]]:
    """`tile` is the side of a collage, in patches."""
    collages: list[list[Pasted]] = []
    taken: dict[int, NDArray[np.bool_]] = {}
    # Large before small within a batch fills the gaps; batches keep the search short.
    for batch in np.array_split(rng.permutation(len(views)), math.ceil(len(views) / (8 * _OPEN_COLLAGES))):
        for view in sorted((views[place] for place in batch), key=lambda view: -view.side):
            if not (spot := _room(taken, view.side)):
                taken[len(collages)] = np.zeros((tile, tile), bool)
                spot = (len(collages), 0, 0)
                collages.append([])
            number, top, left = spot
            taken[number][top : top + view.side, left : left + view.side] = True
            collages[number].append(Pasted(view, top, left))
            if taken[number].all():
                del taken[number]
        taken = dict(sorted(taken.items(), key=lambda item: item[1].sum())[:_OPEN_COLLAGES])
    return collages


def _room(taken: dict[int, NDArray[np.bool_]], side: int) -> tuple[int, int, int] | None:
    for number, cells in taken.items():
        if len(free := np.argwhere(~sliding_window_view(cells, (side, side)).any(axis=(2, 3)))):
            return number, int(free[0, 0]), int(free[0, 1])
    return None


def draw(collage: Sequence[Pasted], photos: Sequence[Photo], size: int, patch: int) -> Tiles:
    """`size` and `patch` are in pixels."""
    squares = [_square(photos[part.view.photo], part.view.side * patch, part.view.turn) for part in collage]
    # Gaps get the mirrored smallest photo, since a flat colour is like nothing in a plot.
    filler = min(squares, key=len)
    tile = np.pad(filler, [(0, size - len(filler))] * 2 + [(0, 0)], mode="symmetric")
    for part, square in zip(collage, squares, strict=True):
        top, left = part.top * patch, part.left * patch
        tile[top : top + len(square), left : left + len(square)] = square
    return tile[None]


def _square(photo: Photo, side: int, turn: int) -> NDArray[np.uint8]:
    image = photo.pixels(reduction_for(min(photo.size) / side))
    square = np.rot90(np.asarray(ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC)), turn % 4)
    return square[::-1] if turn >= 4 else square
