"""A picture of where each listed species was seen, for a botanist to check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from quadrat.io.photo import Photo
from quadrat.species.methods.head import Array
from quadrat.vision.tiling import Box, reduction_for

_PANEL = 720  # its long side, in pixels
_CAPTION, _GAP = 34, 6
_DIMMED = 0.3
_MARK = "#ffd400"


@dataclass(frozen=True)
class Evidence:
    caption: str
    windows: Array  # the species' score in each
    threshold: float


def draw_map(photo: Photo, boxes: Sequence[Box], species: Sequence[Evidence]) -> Image.Image:
    """The photo, and then a panel for each species with its windows lit and the best one framed."""
    scale = _PANEL / max(photo.size)
    size = (max(1, round(photo.size[0] * scale)), max(1, round(photo.size[1] * scale)))
    picture = photo.pixels(reduction_for(1 / scale)).resize(size, Image.Resampling.BICUBIC)
    places = (np.array(boxes) * scale).round().astype(int)
    panels = [(photo.path.name if species else f"{photo.path.name}: no species", picture)]
    panels += [(own.caption, _lit(picture, places, own)) for own in species]

    columns = math.ceil(math.sqrt(len(panels))) if len(panels) > 3 else len(panels)
    width, height = size[0] + _GAP, size[1] + _CAPTION
    sheet = Image.new("RGB", (columns * width - _GAP, math.ceil(len(panels) / columns) * height), "white")
    for place, (caption, panel) in enumerate(panels):
        left, top = place % columns * width, place // columns * height
        label = Image.new("RGB", (size[0], _CAPTION), "white")
        ImageDraw.Draw(label).text((4, 6), caption, "black", ImageFont.load_default(20))
        sheet.paste(label, (left, top))
        sheet.paste(panel, (left, top + _CAPTION))
    return sheet


def _lit(picture: Image.Image, places: np.ndarray, own: Evidence) -> Image.Image:
    best = int(own.windows.argmax())
    passing = np.flatnonzero(own.windows >= min(own.threshold, own.windows[best]))
    areas = np.prod(places[passing, 2:] - places[passing, :2], axis=1)
    light = np.full((picture.height, picture.width, 1), _DIMMED, np.float32)
    # A large tile says little about where, so it lights less than the smallest.
    for (left, top, right, bottom), area in zip(places[passing], areas, strict=True):
        level = _DIMMED + (1 - _DIMMED) * min(1, 1.2 * (areas.min() + 1) / (area + 1))
        np.maximum(light[top:bottom, left:right], level, out=light[top:bottom, left:right])
    panel = Image.fromarray((np.asarray(picture) * light).astype(np.uint8))
    ImageDraw.Draw(panel).rectangle(places[best].tolist(), outline=_MARK, width=2)
    return panel
