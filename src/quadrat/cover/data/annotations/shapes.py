"""Shapes that were drawn on a photo, and the mask that they make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from quadrat.cover.data.classes import IGNORE, Legend
from quadrat.cover.data.examples import Mask, Reader, reader_of
from quadrat.errors import PhotoError
from quadrat.io.photos.photo import MOST_PIXELS

Size = tuple[int, int]  # width, height
Patch = tuple[int, int, NDArray[np.bool_]]  # left, top, and the pixels that are inside

_TRACED_FROM = 8  # corners
_HIDDEN_BELOW = 0.1  # the share of a shape that later ones leave showing


@dataclass(frozen=True, eq=False)
class Polygon:
    label: str
    corners: NDArray[np.float64]  # x and y
    is_relative: bool = False  # as shares of the width and height, and not in pixels
    is_rectangle: bool = False

    def __post_init__(self) -> None:
        if not (np.abs(self.corners) < 1e7).all():
            raise ValueError("a corner is not a number")

    def patch(self, size: Size) -> Patch:
        corners = self.corners * size if self.is_relative else self.corners
        left, top = np.floor(corners.min(axis=0)).clip(0, size).astype(int).tolist()
        right, bottom = (np.floor(corners.max(axis=0)) + 2).clip(0, size).astype(int).tolist()
        corners, shape = corners - (left, top), (bottom - top, right - left)
        # An outline that a program traced from a mask runs through that mask's outermost pixels.
        is_traced = len(corners) >= _TRACED_FROM and np.abs(corners - corners.round()).max() < 0.01
        return left, top, _with_edge(corners, shape) if is_traced else _centres_inside(corners, shape)


@dataclass(frozen=True, eq=False)
class Bitmap:
    """As run lengths, which start outside the shape."""

    label: str
    runs: NDArray[np.int64]
    size: Size
    left: int = 0
    top: int = 0
    by_columns: bool = False

    def __post_init__(self) -> None:
        if (self.runs < 0).any() or not self.runs.sum() <= math.prod(self.size) <= MOST_PIXELS:
            raise ValueError("a mask's run lengths do not fit its size")

    def patch(self, size: Size) -> Patch:
        inside = np.zeros(math.prod(self.size), bool)
        inside[: self.runs.sum()] = np.repeat(np.arange(len(self.runs)) % 2 == 1, self.runs)
        inside = inside.reshape(self.size[::-1], order="F" if self.by_columns else "C")
        inside = inside[max(0, -self.top) : max(0, size[1] - self.top)]
        inside = inside[:, max(0, -self.left) : max(0, size[0] - self.left)]
        return max(0, self.left), max(0, self.top), inside


Shape = Polygon | Bitmap


def polygon(label: str, numbers: ArrayLike, is_relative: bool = False) -> Polygon:
    return Polygon(label, np.array(numbers, np.float64).reshape(-1, 2), is_relative)


def rectangle(label: str, box: Sequence[float], degrees: float = 0, is_relative: bool = False) -> Polygon:
    """`box` is two opposite corners."""
    left, top, right, bottom = box
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float64)
    return Polygon(label, _rotated(corners, degrees), is_relative, is_rectangle=True)


def ellipse(label: str, centre: Sequence[float], radii: Sequence[float], degrees: float = 0) -> Polygon:
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    corners = np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii + centre
    return Polygon(label, _rotated(corners, degrees))


@dataclass(frozen=True, eq=False)
class Drawing:
    """One photo's shapes as its labels. Later shapes cover earlier ones, but never hide them."""

    path: Path
    legend: Legend
    shapes: Sequence[Shape]
    places: Sequence[int]  # of each shape's class
    boxes: Sequence[Polygon]  # around objects with no outline, where the ground is unlabelled
    undrawn: int  # the place of the class for the rest, or IGNORE
    size: Size | None  # of the picture that was drawn on, if the file says

    def reader(self, size: Size) -> Reader:
        drawn = self.size or size
        if abs(drawn[0] * size[1] / drawn[1] - size[0]) > 1 + 0.005 * size[0]:
            raise PhotoError(f"was drawn on {drawn[0]}×{drawn[1]} px, and its photo is {size[0]}×{size[1]}")
        mask = self.mask(drawn)
        if drawn != size:  # the photos were made smaller after they were labelled
            mask = np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))
        return reader_of(mask)

    def mask(self, size: Size) -> Mask:
        owners = np.zeros(size[::-1], np.min_scalar_type(len(self.shapes)))  # shapes, counted from 1

        def paint(number: int) -> int:
            left, top, inside = self.shapes[number].patch(size)
            owners[top : top + inside.shape[0], left : left + inside.shape[1]][inside] = number + 1
            return int(np.count_nonzero(inside))

        areas = np.array([paint(number) for number in range(len(self.shapes))])
        showing = np.bincount(owners[owners > 0], minlength=len(areas) + 1)[1:]
        for number in sorted(np.flatnonzero(showing < _HIDDEN_BELOW * areas), key=lambda n: -areas[n]):
            paint(int(number))
        mask = np.array([self.undrawn, *self.places], np.uint8)[owners]
        for box in self.boxes:
            left, top, inside = box.patch(size)
            part = np.s_[top : top + inside.shape[0], left : left + inside.shape[1]]
            mask[part][inside & (owners[part] == 0)] = IGNORE
        return mask


def _rotated(corners: NDArray[np.float64], degrees: float) -> NDArray[np.float64]:
    """Clockwise on the screen, about their middle."""
    cos, sin, middle = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), corners.mean(axis=0)
    return np.asarray((corners - middle) @ [[cos, sin], [-sin, cos]] + middle)


def _centres_inside(corners: NDArray[np.float64], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """Pillow and OpenCV also fill the pixels that an edge touches, which swells a small plant by a third."""
    (x0, y0), (x1, y1) = corners.T, np.roll(corners, -1, axis=0).T
    centres = np.arange(shape[0])[:, None] + 0.5
    rows, edges = np.nonzero((y0 <= centres) != (y1 <= centres))
    crossings = x0[edges] + (rows + 0.5 - y0[edges]) * (x1 - x0)[edges] / (y1 - y0)[edges]
    flips = np.zeros((shape[0], shape[1] + 1), np.uint8)
    np.add.at(flips, (rows, np.ceil(crossings - 0.5).clip(0, shape[1]).astype(int)), 1)
    return np.asarray(flips[:, :-1].cumsum(axis=1, dtype=np.uint8) % 2 == 1)


def _with_edge(corners: NDArray[np.float64], shape: tuple[int, int]) -> NDArray[np.bool_]:
    import cv2

    inside = np.zeros(shape, np.uint8)
    if inside.size:
        cv2.fillPoly(inside, [corners.round().astype(np.int32)], [1])
    return inside > 0
