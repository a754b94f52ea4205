"""A scene that is held in memory whole."""

from pathlib import Path

import numpy as np
from PIL import Image

from quadrat.io.geo.borders import Reader, find_borders
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.io.scene.base import Box, Pixels, Scene, Valid
from quadrat.io.scene.parts import WORLD_FILES


class Picture(Scene):
    def __init__(
        self, image: Image.Image, opacity: Image.Image | None = None, photo: Photo | None = None
    ) -> None:
        self._image, self._opacity, self.photo, self.size = image, opacity, photo, image.size

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Pixels, Valid | None]:
        whole = all(edge == round(edge) for edge in box) and size == (box[2] - box[0], box[3] - box[1])
        part = self._image.crop(box) if whole else self._image.resize(size, Image.Resampling.BICUBIC, box)
        if self._opacity is None:
            return np.asarray(part), None
        return np.asarray(part), np.asarray(self._opacity.resize(size, Image.Resampling.NEAREST, box)) > 0

    def valid(self, top: int, bottom: int) -> Valid | None:
        if self._opacity is None:
            return None
        return np.asarray(self._opacity.crop((0, top, self.size[0], bottom))) > 0


def read_picture(path: Path) -> Picture:
    photo = read_photo(path)
    return picture_of(photo, photo.pixels())


def picture_of(photo: Photo, image: Image.Image) -> Picture:
    opacity = photo.opacity()
    if opacity or not _is_stitched(photo):
        return Picture(image, opacity, photo)
    read, whole = _reader(image), (0, 0, *image.size)
    borders = find_borders(read, image.size, is_lossy=photo.path.suffix.lower() in (".jpg", ".jpeg"))
    if borders:
        values, _ = read(whole, image.size)
        outside = np.logical_or.reduce([border.covers(values, whole) for border in borders])
        opacity = Image.fromarray(np.uint8(255) * ~outside)
    picture = Picture(image, opacity, photo)
    picture.notes = [border.note for border in borders]
    return picture


def _is_stitched(photo: Photo) -> bool:
    """Whether it may be a mosaic that was exported as a plain picture. In a photo, black is shadow."""
    if photo.path.suffix.lower() in (".tif", ".tiff"):
        return photo.camera.focal_mm is None
    return any(photo.path.with_suffix(suffix).exists() for suffix in WORLD_FILES)


def _reader(image: Image.Image) -> Reader:
    def read(box: Box, size: tuple[int, int]) -> tuple[Pixels, None]:
        return np.moveaxis(np.asarray(image.resize(size, Image.Resampling.NEAREST, box)), -1, 0), None

    return read
