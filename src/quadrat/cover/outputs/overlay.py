"""A class map in colour, over its picture."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from quadrat.cover.data.classes import Legend
from quadrat.cover.data.examples import Window
from quadrat.io.photos.photo import opened
from quadrat.io.scene import is_mosaic

_OPACITY = 120  # of 255


def colour_key(legend: Legend) -> dict[str, str]:
    """By name, as #rrggbb."""
    colours = legend.colours()
    return {each.name: "#" + bytes(colours[each.id]).hex() for each in legend.classes}


def read_map(path: Path, size: tuple[int, int], box: Window | None = None) -> NDArray[np.uint8]:
    """The class ids of a map, or of a box in it, at another size."""
    if is_mosaic(path):
        from quadrat.io.geo.raster import read_overview

        return read_overview(path, size, box)
    with opened(path) as file:
        return np.asarray(file.resize(size, Image.Resampling.NEAREST, box))


def coloured(ids: NDArray[np.uint8], legend: Legend, opacity: int = 255) -> Image.Image:
    """RGBA, and clear where there is no class."""
    palette = np.zeros((256, 4), np.uint8)
    for class_id, colour in legend.colours().items():
        palette[class_id] = (*colour, opacity)
    return Image.fromarray(palette[ids])


def overlaid(
    image: Image.Image, ids: NDArray[np.uint8], legend: Legend, opacity: int = _OPACITY
) -> Image.Image:
    return Image.alpha_composite(image.convert("RGBA"), coloured(ids, legend, opacity)).convert("RGB")
