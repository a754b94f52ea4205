"""Colour TIFFs of floating-point or signed values, which Pillow does not open."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from quadrat.errors import PhotoError
from quadrat.io.geo.brightness import as_bytes, is_data

_TAG = ExifTags.Base


def tiff_tags(path: Path) -> Image.Exif:
    """A TIFF's tags, whatever its size and its bands."""
    with path.open("rb") as file:
        tags = Image.Exif()
        tags.load_from_fp(file)
        for tag in tags:  # they are read on first use, and the file is about to close
            tags.get(tag)
        tags.get_ifd(ExifTags.IFD.Exif)
        tags.get_ifd(ExifTags.IFD.GPSInfo)
    return tags


def read_float_tiff(path: Path, tags: Image.Exif) -> Image.Image:
    """As 8-bit RGB, with an alpha channel if some pixels have no data."""
    bands = _bands(path, tags)
    valid = is_data(bands[:3])
    if len(bands) == 4:
        valid &= bands[3] > 0
    brightest = np.quantile(bands[:3, valid], 0.999) if valid.any() else 1
    white = 1 if brightest <= 2 else 255 if brightest <= 510 else 65535  # highlights may pass white
    pixels = as_bytes(bands[:3], white)
    if not valid.all():
        pixels = np.concatenate([pixels, np.uint8(255) * valid[None]])
    return Image.fromarray(np.ascontiguousarray(np.moveaxis(pixels, 0, -1)))


def _bands(path: Path, tags: Image.Exif) -> NDArray[Any]:
    count = tags.get(_TAG.SamplesPerPixel, 1)
    if count < 3:
        raise PhotoError("not a colour photo, or a damaged one")
    if count > 4:
        raise PhotoError(f"has {count} bands: export its red, green and blue as a photo")
    if not find_spec("rasterio"):
        raise PhotoError("floating-point TIFF: install Quadrat with its 'geo' extra to read it")
    from quadrat.io.geo.raster import open_dataset, reading

    with reading(), open_dataset(path) as dataset:
        return dataset.read()
