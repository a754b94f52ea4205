"""Whether a picture was cut from a larger one. A frame's shape is no proof: phones shoot that shape too."""

import re

from quadrat.io.photos.photo import Photo
from quadrat.vision.tiling import shape_of

# Long side over short.
_SENSOR_SHAPES = (4 / 3, 3 / 2, 16 / 9)
_SCREEN_SHAPES = (18.5 / 9, 19 / 9, 19.3 / 9, 19.5 / 9, 20 / 9)
_FRAME_OR_CAMERA_SHAPES = (1.0, 18 / 9, 21 / 9)
_EXACTLY = 0.004
_SENSOR_SIDES = {2448, 2976, 3024, 3120, 3264, 3456, 3468, 4032, 4080, 4128, 4160, 4608, 4624, 4656}
_EDITORS = re.compile(r"photoshop|lightroom|gimp|snapseed|darktable|paint|irfan|picasa|imagej|editor", re.I)


def is_cut(photo: Photo) -> bool:
    """By the size that the camera recorded: a picture that was only scaled keeps its shape."""
    recorded = photo.camera.recorded_size
    return bool(recorded and not _is_one_of(shape_of(photo.size), (shape_of(recorded),), 3 * _EXACTLY))


def is_crop(photo: Photo) -> bool:
    shape, camera = shape_of(photo.size), photo.camera
    if is_cut(photo):
        return True
    if _is_one_of(shape, _SENSOR_SHAPES):  # also without EXIF, which messengers strip
        return False
    if _is_one_of(shape, _SCREEN_SHAPES):  # which the crop of a long frame may hit by chance
        return not _names_camera(photo) and not _has_round_size(photo)
    if not _is_one_of(shape, _FRAME_OR_CAMERA_SHAPES):
        # Phones that fill their screen have odd shapes, but keep the sensor's long side.
        return not (_names_camera(photo) and max(photo.size) in {*_SENSOR_SIDES, 4000, 4096})
    if _EDITORS.search(camera.software):
        return True
    return not _names_camera(photo) and max(photo.size) not in _SENSOR_SIDES


def _has_round_size(photo: Photo) -> bool:
    """As cameras, screens and messengers give, and a crop by hand seldom does."""
    long, short = max(photo.size), min(photo.size)
    return long % 16 == 0 or long % 100 == 0 or long in _SENSOR_SIDES or short % 90 == 0


def _names_camera(photo: Photo) -> bool:
    return bool(photo.camera.make or photo.camera.model or photo.camera.focal_35mm)


def _is_one_of(shape: float, shapes: tuple[float, ...], tolerance: float = _EXACTLY) -> bool:
    return any(abs(shape / other - 1) <= tolerance for other in shapes)
