"""The one tiler: which parts of a photo a network sees, and at what size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from quadrat.io.models.recipes import Strict

Box = tuple[float, float, float, float]  # left, top, right, bottom
Tiles = NDArray[np.uint8]  # tile, height, width, RGB
Flip = Literal["none", "horizontal", "vertical", "both"]

# Of tiles laid out as row, column, height, width.
FLIP_AXES = {"none": (), "horizontal": (1, 3), "vertical": (0, 2), "both": (0, 1, 2, 3)}
SHAPE_TOLERANCE = 1.2  # how far a photo's shape may be stretched to the one that a model learned
_NEAR_ENOUGH = 0.05
_SHARPNESS_MARGIN = 1.4  # decoded pixels per tile pixel, so that the last resize sets the sharpness
_LIGHT_PIXELS = 64  # along the short side, that are enough to tell a photo's brighter end
_RAMP = np.linspace(1, -1, 8)


def grid(region: Box, rows: int, columns: int) -> list[Box]:
    """Equal boxes that cover a region, row by row."""
    xs = np.linspace(region[0], region[2], columns + 1).tolist()
    ys = np.linspace(region[1], region[3], rows + 1).tolist()
    return [(xs[c], ys[r], xs[c + 1], ys[r + 1]) for r in range(rows) for c in range(columns)]


def cut(image: Image.Image, boxes: Sequence[Box], size: int) -> Tiles:
    """A box whose sides are swapped, such as its left and its right, gives a mirrored tile."""
    tiles = np.empty((len(boxes), size, size, 3), np.uint8)
    for tile, (left, top, right, bottom) in zip(tiles, boxes, strict=True):
        box = min(left, right), min(top, bottom), max(left, right), max(top, bottom)
        resized = image.resize((size, size), Image.Resampling.BICUBIC, box)
        if left > right:
            resized = resized.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if top > bottom:
            resized = resized.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        tile[:] = np.asarray(resized)
    return tiles


@dataclass(frozen=True)
class Layout:
    """Where a picture's tiles lie. The processor and a GPU both cut by this."""

    size: tuple[int, int]  # of the turned picture
    boxes: Sequence[Box]  # in the turned picture, as for `cut`
    turns: int = 0  # quarter turns anticlockwise

    @property
    def overhang(self) -> tuple[int, int]:
        """The pixels by which the boxes pass the right edge and the bottom."""
        right = max(max(box[0], box[2]) for box in self.boxes)
        bottom = max(max(box[1], box[3]) for box in self.boxes)
        return max(0, math.ceil(right) - self.size[0]), max(0, math.ceil(bottom) - self.size[1])


def shape_of(size: tuple[int, int]) -> float:
    """The long side over the short one."""
    return max(size) / min(size)


def fits_shape(size: tuple[int, int], shape: float) -> bool:
    return 1 / SHAPE_TOLERANCE <= shape_of(size) / shape <= SHAPE_TOLERANCE


def reduction_for(spare: float, margin: float = _SHARPNESS_MARGIN) -> int:
    """How many times smaller to decode a photo that has `spare` pixels for each pixel of a tile."""
    return max((factor for factor in (2, 4, 8) if factor * margin <= spare), default=1)


def _needed(frames: float) -> int:
    return max(1, math.ceil(frames - _NEAR_ENOUGH))


class Tiler(Protocol):
    """Cuts a photo into tiles, which a network takes in runs of `count`."""

    @property
    def size(self) -> int: ...

    @property
    def count(self) -> int: ...

    def reduction(self, size: tuple[int, int]) -> int: ...

    def tiles(self, image: Image.Image) -> Tiles: ...

    def model_dump(self) -> dict[str, Any]: ...

    def __hash__(self) -> int: ...


class BoxTiler(Strict, ABC):
    """A tiler whose tiles are plain boxes, so that a GPU can cut them too."""

    size: int  # of a tile, in pixels

    @abstractmethod
    def layout(self, size: tuple[int, int], preview: Callable[[], Image.Image]) -> Layout:
        """For a picture of this size. `preview` gives the picture at any scale."""

    def tiles(self, image: Image.Image) -> Tiles:
        layout = self.layout(image.size, lambda: image)
        turned = image.rotate(90 * layout.turns, expand=True) if layout.turns else image
        right, bottom = layout.overhang
        if right or bottom:  # a frame smaller than a tile is mirrored to fill it
            turned = Image.fromarray(
                np.pad(np.asarray(turned), [(0, bottom), (0, right), (0, 0)], "symmetric")
            )
        return cut(turned, layout.boxes, self.size)


class Tiling(BoxTiler):
    """A grid of square tiles over a photo that lies on its long side."""

    rows: int
    columns: int
    shape: float  # of the photos that the model learned from
    crop_bottom: float = 0.0
    flip: Flip = "none"
    any_way_up: bool = False  # the photo's own light decides how it is turned
    opposed: bool = False  # the later half of the tiles is upside down, so that either way up gives one set
    extent: tuple[float, float] | None = None  # of another frame, in lengths and widths of the model's

    @property
    def count(self) -> int:
        return self.rows * self.columns

    @property
    def runs(self) -> int:
        return math.prod(_needed(frames) for frames in self.extent or ())

    def region(self, size: tuple[int, int]) -> Box:
        """The part of a photo that is used: all of it, or its centre if it has another shape."""
        width, height = size if shape_of(size) < 1 + _NEAR_ENOUGH else (max(size), min(size))
        used_width, used_height = float(width), float(height)
        if not fits_shape(size, self.shape):
            used_width, used_height = min(width, height * self.shape), min(height, width / self.shape)
        left, top = (width - used_width) / 2, (height - used_height) / 2
        return left, top, left + used_width, top + used_height * (1 - self.crop_bottom)

    def reduction(self, size: tuple[int, int]) -> int:
        """How many times smaller a photo of this size can be decoded with no loss to the tiles."""
        left, top, right, bottom = self.boxes(size)[0]
        return reduction_for(min(right - left, bottom - top) / self.size)

    def boxes(self, size: tuple[int, int]) -> list[Box]:
        """In the turned photo. Another frame is covered by overlapping tiles of the learned ground size."""
        region = self.region(size)
        if not self.extent:
            return grid(region, self.rows, self.columns)
        spans = []
        for start, end, frames, tiles in zip(
            region[:2], region[2:], self.extent, (self.columns, self.rows), strict=True
        ):
            side, runs = (end - start) / frames / tiles, _needed(frames)
            places = np.linspace(start, max(start, end - side), runs * tiles).reshape(runs, tiles)
            spans.append([[(place, place + side) for place in run] for run in places.tolist()])
        return [(x[0], y[0], x[1], y[1]) for ys in spans[1] for xs in spans[0] for y in ys for x in xs]

    def turns(self, image: Image.Image) -> int:
        """The quarter turns anticlockwise that lay a photo on its long side."""
        is_tall = image.height > image.width
        if not self.any_way_up:
            return int(is_tall)
        # Of the turns that do, the one that puts the brighter end on the left.
        green = image.reduce(max(1, min(image.size) // _LIGHT_PIXELS)).getchannel("G")
        light = np.asarray(green.convert("F").resize((8, 8), Image.Resampling.BOX), np.float64)
        leftward, upward = light.sum(axis=0) @ _RAMP, light.sum(axis=1) @ _RAMP
        scores = (leftward, upward, -leftward, -upward)
        is_square = shape_of(image.size) < 1 + _NEAR_ENOUGH
        return max(range(4) if is_square else range(is_tall, 4, 2), key=scores.__getitem__)

    def layout(self, size: tuple[int, int], preview: Callable[[], Image.Image]) -> Layout:
        turns = self.turns(preview()) if self.any_way_up else int(size[1] > size[0])
        turned = (size[1], size[0]) if turns % 2 else size
        return Layout(turned, _arranged_boxes(self, turned), turns)

    @property
    def upright(self) -> int:
        """How many tiles of a run keep the photo's way up."""
        return math.ceil(self.count / 2) if self.opposed else self.count

    def opposing(self, tiles: NDArray[Any]) -> NDArray[Any]:
        """Turn the tiles that go in upside down, or turn back what the network made of them."""
        later = np.arange(len(tiles)) % self.count >= self.upright
        tiles[later] = tiles[later, ::-1, ::-1]
        return tiles

    def flipped(self, tiles: NDArray[Any], flip: Flip) -> NDArray[Any]:
        """The tiles that the flipped photo would give."""
        laid_out = tiles.reshape(self.rows, self.columns, *tiles.shape[1:])
        return np.ascontiguousarray(np.flip(laid_out, FLIP_AXES[flip])).reshape(tiles.shape)


@lru_cache(maxsize=64)
def _arranged_boxes(tiling: Tiling, size: tuple[int, int]) -> list[Box]:
    """The boxes in the order, and the way up, that the network takes their tiles in."""
    # A box's corners make a tile of 2×2 points, which is flipped and turned as any other tile.
    corners = np.array(
        [
            [[(left, top), (right, top)], [(left, bottom), (right, bottom)]]
            for left, top, right, bottom in tiling.boxes(size)
        ]
    )
    runs = np.split(corners, len(corners) // tiling.count)
    arranged = tiling.opposing(np.concatenate([tiling.flipped(run, tiling.flip) for run in runs]))
    return [(*tile[0][0], *tile[1][1]) for tile in arranged.tolist()]
