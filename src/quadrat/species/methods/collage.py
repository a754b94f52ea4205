"""Pasting photos of single plants side by side, so that the backbone sees them as it sees a plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageOps

from quadrat.io.photo import Photo
from quadrat.species.methods.tiles import Sheet
from quadrat.vision.tiling import Tiles, reduction_for

_SMALLEST, _LARGEST = 2, 0.75  # a pasted photo's side: in windows, and as a share of the tile
_OPEN_COLLAGES = 12


@dataclass(frozen=True)
class Pasted:
    photo: int
    top: int  # in windows, as are the others
    left: int
    side: int
    turn: int  # one of the square's eight symmetries


def lay_out(photos: Sequence[Photo], sheet: Sheet, views: int, seed: int) -> list[list[Pasted]]:
    """Each photo once at the scale that a plot is seen at, and then at other scales."""
    rng, pixels = np.random.default_rng(seed), sheet.size / sheet.windows
    largest = max(1, round(_LARGEST * sheet.windows))
    natural = np.array([min(photo.size) * sheet.zoom / pixels for photo in photos]).clip(max=largest)
    factors = np.exp(rng.uniform(np.log(0.4), np.log(1.25), (views, len(photos))))
    factors[0] = rng.uniform(0.87, 1.15, len(photos))
    sides = (natural * factors).round().clip(min(_SMALLEST, largest), largest).astype(int).ravel()

    collages: list[list[Pasted]] = []
    taken: dict[int, NDArray[np.bool_]] = {}
    # Large before small within a batch fills the gaps; batches keep the search short.
    for batch in np.array_split(rng.permutation(len(sides)), -(-len(sides) // (8 * _OPEN_COLLAGES))):
        for place in batch[np.argsort(-sides[batch], kind="stable")]:
            side = int(sides[place])
            if not (spot := _room(taken, side)):
                taken[len(collages)] = np.zeros((sheet.windows, sheet.windows), bool)
                spot = (len(collages), 0, 0)
                collages.append([])
            number, top, left = spot
            taken[number][top : top + side, left : left + side] = True
            collages[number].append(Pasted(place % len(photos), top, left, side, int(rng.integers(8))))
        taken = dict(sorted(taken.items(), key=lambda item: item[1].sum())[:_OPEN_COLLAGES])
    return collages


def _room(taken: dict[int, NDArray[np.bool_]], side: int) -> tuple[int, int, int] | None:
    for number, cells in taken.items():
        if len(free := np.argwhere(~sliding_window_view(cells, (side, side)).any(axis=(2, 3)))):
            return number, int(free[0, 0]), int(free[0, 1])
    return None


def draw(collage: Sequence[Pasted], photos: Sequence[Photo], sheet: Sheet) -> Tiles:
    pixels = sheet.size // sheet.windows
    squares = [_square(photos[pasted.photo], pasted.side * pixels, pasted.turn) for pasted in collage]
    # Gaps get the mirrored smallest photo, since a flat colour is like nothing in a plot.
    filler = min(squares, key=len)
    tile = np.pad(filler, [(0, sheet.size - len(filler))] * 2 + [(0, 0)], mode="symmetric")
    for pasted, square in zip(collage, squares, strict=True):
        top, left = pasted.top * pixels, pasted.left * pixels
        tile[top : top + len(square), left : left + len(square)] = square
    return tile[None]


def _square(photo: Photo, side: int, turn: int) -> NDArray[np.uint8]:
    image = photo.pixels(reduction_for(min(photo.size) / side))
    square = np.rot90(np.asarray(ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC)), turn % 4)
    return square[::-1] if turn >= 4 else square
