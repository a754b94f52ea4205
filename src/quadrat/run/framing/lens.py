"""What the lens tells: how much ground a photo shows, and a slanted frame's true proportions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from quadrat.io.photos.exif import FILM_DIAGONAL_MM
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import Photo
from quadrat.run.framing.crops import is_cut
from quadrat.vision.tiling import shape_of

_USUAL_LENS_MM = 28.0
_LENSES_MM = np.geomspace(13, 100, 25)
_LENS_SPREAD = 0.4  # of the logarithm of the focal lengths that people use
_SKEW_SPREAD = 0.03  # of the cosine between the sides of a real frame, as four rough corners give it
_SLACK = 1.25  # by which a frame's proportions may be off


def focal_px(photo: Photo) -> float | None:
    """The focal length in pixels of the photo, if its EXIF has one."""
    if not photo.camera.focal_35mm:
        return None
    as_shot = photo.camera.recorded_size if is_cut(photo) else None
    return photo.camera.focal_35mm * _sensor_diagonal_px(as_shot or photo.size) / FILM_DIAGONAL_MM


def _sensor_diagonal_px(size: tuple[int, int]) -> float:
    """A wide or a square picture is cut from a 4:3 sensor, and the focal length is the whole sensor's."""
    if shape_of(size) > 1.55:
        return max(size) * 5 / 4
    return min(size) * 5 / 3 if shape_of(size) < 1.1 else math.hypot(*size)


def ground_cm(photo: Photo, camera_height_cm: float) -> tuple[float, float] | None:
    """Across and down a photo that was taken straight down."""
    if not (focal := focal_px(photo)):
        return None
    return photo.size[0] * camera_height_cm / focal, photo.size[1] * camera_height_cm / focal


@dataclass(frozen=True)
class Proportions:
    """A frame's long side over its short one: the likeliest, and what else the photo allows."""

    likeliest: float
    least: float
    most: float

    def allow(self, shape: float) -> bool:
        return self.least <= shape <= self.most


def proportions(outline: Outline, photo: Photo) -> Proportions:
    """Undo the perspective. An unknown lens is one that makes the frame's corners right angles."""
    known = focal_px(photo)
    focals = np.array([known]) if known else _LENSES_MM * _sensor_diagonal_px(photo.size) / FILM_DIAGONAL_MM
    x, y, depth = outline.perspective[:, :2]
    centre = np.divide(photo.size, 2)
    # For each lens, the frame's two sides as vectors in front of the camera: (lens, xyz, side).
    sides = np.array([[x - centre[0] * depth, y - centre[1] * depth, focal * depth] for focal in focals])
    lengths = np.linalg.norm(sides, axis=1)
    shapes = lengths.max(axis=1) / lengths.min(axis=1)
    skews = np.abs(sides.prod(axis=2).sum(axis=1)) / lengths.prod(axis=1)
    misfits = (skews / _SKEW_SPREAD) ** 2
    if not known:
        misfits += (np.log(_LENSES_MM / _USUAL_LENS_MM) / _LENS_SPREAD) ** 2
    best = misfits.argmin()
    # The plain shape stays plausible, since an edited photo may have another centre or lens than it seems.
    plausible = np.append(shapes[misfits <= misfits.min() + 4], shape_of(replace(outline, shape=None).size))
    slack = _SLACK * (1 + skews[best])  # corners that make no rectangle say less
    return Proportions(float(shapes[best]), plausible.min() / slack, plausible.max() * slack)
