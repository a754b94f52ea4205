"""A frame's four corners in a photo, and the straight-down view of what lies inside them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from quadrat.errors import PhotoError

Point = tuple[float, float]

_UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
_OVERHANG = 0.05  # of the photo's side, by which a corner may lie outside it
_SMALLEST = 32  # pixels
_LINE_COLOUR = "#ff2bd6"  # which no sward has


@dataclass(frozen=True)
class Outline:
    """Coordinates are in pixels of the upright photo, from its top left corner."""

    corners: tuple[Point, ...]  # clockwise
    shape: float | None = None  # the frame's true long side over its short one

    @classmethod
    def of(cls, corners: Sequence[Point], shape: float | None = None) -> Outline:
        """The corners may come in any order."""
        points = np.array(corners, float)
        offsets = points - points.mean(axis=0)
        points = points[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
        sides = np.roll(points, -1, axis=0) - points
        following = np.roll(sides, -1, axis=0)
        if (sides[:, 0] * following[:, 1] <= sides[:, 1] * following[:, 0]).any():
            raise ValueError("these are not the four corners of a frame")
        if np.hypot(*sides.T).min() < _SMALLEST:
            raise ValueError("corners are given in pixels, and these lie too close together")
        return cls(tuple((x, y) for x, y in points.tolist()), shape)

    @property
    def _mean_sides(self) -> tuple[float, float]:
        points = np.array(self.corners)
        top, right, bottom, left = np.hypot(*(np.roll(points, -1, axis=0) - points).T).tolist()
        return (top + bottom) / 2, (left + right) / 2

    @property
    def size(self) -> tuple[int, int]:
        """Of the straightened view."""
        width, height = self._mean_sides
        if self.shape and width >= height:
            height = width / self.shape
        elif self.shape:
            width = height / self.shape
        return round(width), round(height)

    @property
    def area(self) -> float:
        return float(cv2.contourArea(np.array(self.corners, np.float32)))

    @property
    def perspective(self) -> np.ndarray:
        """The homography from a unit square to the photo."""
        return cv2.getPerspectiveTransform(_UNIT_SQUARE, np.array(self.corners, np.float32))

    def lies_inside(self, photo_size: tuple[int, int]) -> bool:
        shares = np.array(self.corners) / photo_size
        return bool(shares.min() >= -_OVERHANG and shares.max() <= 1 + _OVERHANG)

    def check_inside(self, photo_size: tuple[int, int]) -> None:
        if not self.lies_inside(photo_size):
            raise PhotoError(f"a corner lies outside the photo, which is {photo_size[0]}×{photo_size[1]} px")

    def to_photo(self, points: ArrayLike) -> np.ndarray:
        """Points (..., xy) of the straightened view, in the photo."""
        return _moved(np.divide(points, self.size), self.perspective)

    def to_view(self, points: ArrayLike) -> np.ndarray:
        """Points (..., xy) of the photo, in the straightened view."""
        return _moved(points, np.linalg.inv(self.perspective)) * self.size

    def contains(self, points: ArrayLike) -> np.ndarray:
        in_view = self.to_view(points)
        return np.all((in_view >= 0) & (in_view <= self.size), axis=-1)

    # Below, `scale` is the size of the picture at hand over the photo's own.

    def straightened(self, image: Image.Image, scale: float = 1.0) -> Image.Image:
        """The straight-down view of a photo."""
        return Image.fromarray(self._straightened(np.asarray(image), scale, cv2.INTER_CUBIC))

    def straightened_mask(self, mask: np.ndarray, scale: float = 1.0) -> np.ndarray:
        """The same for a photo's class ids, which are never blended."""
        return self._straightened(mask, scale, cv2.INTER_NEAREST)

    def laid_back(self, view: np.ndarray, onto: np.ndarray, scale: float = 1.0) -> np.ndarray:
        """A copy of `onto`, with a map of the straightened view, of any size, laid inside the frame."""
        size = (onto.shape[1], onto.shape[0])
        warp = self._between_pixels((view.shape[1], view.shape[0]), scale)
        laid = cv2.warpPerspective(view, warp, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        return cv2.copyTo(laid, self.mask(size, scale).view(np.uint8), onto.copy())

    def mask(self, size: tuple[int, int], scale: float = 1.0) -> np.ndarray:
        """(height, width), True inside the frame."""
        sixteenths = np.round((np.array(self.corners) * scale - 0.5) * 16).astype(np.int32)
        return cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), sixteenths, 1, shift=4).view(bool)

    def drawn_on(self, image: Image.Image, scale: float = 1.0) -> Image.Image:
        """A copy of the photo that shows the outline."""
        image = image.convert("RGB")
        corners = [(x * scale, y * scale) for x, y in self.corners]
        width = max(3, round(max(image.size) / 130))
        ImageDraw.Draw(image).line([*corners, *corners[:2]], _LINE_COLOUR, width, joint="curve")
        return image

    def _straightened(self, pixels: np.ndarray, scale: float, interpolation: int) -> np.ndarray:
        width, height = (max(1, round(side * scale)) for side in self.size)
        return cv2.warpPerspective(
            pixels,
            self._between_pixels((width, height), scale),
            (width, height),
            flags=interpolation | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )

    def _between_pixels(self, view_size: tuple[int, int], scale: float) -> np.ndarray:
        """From a view to the photo, as OpenCV counts: from the centre of the first pixel."""
        view_corners = _UNIT_SQUARE * np.array(view_size, np.float32)
        return cv2.getPerspectiveTransform(
            view_corners - 0.5, np.array(self.corners, np.float32) * scale - 0.5
        )


def _moved(points: ArrayLike, homography: np.ndarray) -> np.ndarray:
    moved = np.asarray(points, float) @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / moved[..., 2:]
