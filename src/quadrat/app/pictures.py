"""Pictures for the page: any part of a photo, a mosaic or a class map, at the size of the screen."""

import io
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.results import Row
from quadrat.cover.outputs.overlay import read_map
from quadrat.errors import PhotoError
from quadrat.io.files import atomic, key_of
from quadrat.io.photos.photo import read_photo
from quadrat.io.scene import Channels, Scene, open_scene
from quadrat.vision.tiling import reduction_for

Box = tuple[int, int, int, int]  # left, top, right, bottom
THUMBNAIL, OVERVIEW, LARGEST = 480, 1600, 4096  # long sides, in pixels


def whole_picture(photo: StoredPhoto, side: int, channels: Channels, cache: Path) -> Path:
    file = cache / "pictures" / f"{key_of(photo.digest, side, channels.model_dump())}.webp"
    if not file.exists():
        picture = part_of_picture(photo, (0, 0, *photo.size), side, channels, cache)
        with atomic(file, durable=False) as scratch:
            scratch.write_bytes(picture)
    return file


def part_of_picture(photo: StoredPhoto, box: Box, side: int, channels: Channels, cache: Path) -> bytes:
    size = fitted(box, side)
    reduction = (box[2] - box[0]) / size[0]
    if not photo.is_mosaic:
        image = _cut_from(_decoded_photo(photo.path, reduction_for(reduction)), photo, box, size)
    elif side < LARGEST < max(photo.size) <= LARGEST * reduction:
        # A wide view of a large mosaic comes from a smaller copy, so that the mosaic is read whole only once.
        image = _cut_from(_decoded_copy(whole_picture(photo, LARGEST, channels, cache)), photo, box, size)
    else:
        with closing(open_mosaic(photo.path, channels)) as mosaic:
            pixels, valid = mosaic.read(box, size)
        image = Image.fromarray(pixels)
        if valid is not None:
            image.putalpha(Image.fromarray(valid))
    image.save(file := io.BytesIO(), "WEBP", quality=85, method=0, exif=b"")
    return file.getvalue()


def _cut_from(whole: Image.Image, photo: StoredPhoto, box: Box, size: tuple[int, int]) -> Image.Image:
    left, right = (edge * whole.width / photo.size[0] for edge in box[::2])
    top, bottom = (edge * whole.height / photo.size[1] for edge in box[1::2])
    return whole.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))


@lru_cache(maxsize=1)  # for the next pan or zoom
def _decoded_photo(path: Path, reduction: int) -> Image.Image:
    return read_photo(path).pixels(reduction)


@lru_cache(maxsize=1)
def _decoded_copy(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.copy()


def open_mosaic(path: Path, channels: Channels) -> Scene:
    """Until the user says which bands are its colours, it is shown by its first, in grey."""
    with suppress(PhotoError):
        return open_scene(path, channels)
    return open_scene(path, Channels(bands=[1, 1, 1]))


def part_of_map(path: Path, classes: Sequence[Row], box: Box, side: int) -> bytes:
    """A class map in its classes' colours, and clear where it has none."""
    return coloured(read_map(path, fitted(box, side), box), {row["id"]: row["colour"] for row in classes})


def coloured(ids: np.ndarray, colours: dict[int, str]) -> bytes:
    palette = np.zeros((256, 4), np.uint8)
    for value, colour in colours.items():
        palette[value] = ImageColor.getcolor(colour, "RGBA")
    image = Image.fromarray(ids)
    image.putpalette(palette.tobytes(), "RGBA")
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def fitted(box: Box, side: int) -> tuple[int, int]:
    """The box's size, shrunk so that its long side is at most `side`."""
    width, height = box[2] - box[0], box[3] - box[1]
    scale = min(1, min(side, LARGEST) / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))
