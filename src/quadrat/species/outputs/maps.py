"""A picture of where each listed species was seen, for a botanist to check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from quadrat.io.files import key_of
from quadrat.io.photo import Photo
from quadrat.run.maps import draw_maps
from quadrat.species.lists import Lists
from quadrat.species.methods.head import Array
from quadrat.version import __version__
from quadrat.vision.engines.base import Outputs
from quadrat.vision.tiling import Box, reduction_for

if TYPE_CHECKING:
    from quadrat.species.model import SpeciesModel

_PANEL = 720  # its long side, in pixels
_CAPTION, _GAP = 34, 6
_DIMMED = 0.3
_MARK = "#ffd400"


@dataclass(frozen=True)
class Evidence:
    caption: str
    windows: Array  # the species' score in each
    threshold: float


def write_maps(model: "SpeciesModel", lists: Lists, targets: Sequence[Path]) -> None:
    """A second pass, on cached features: what is listed is known only once all photos are in."""
    scorer, thresholds, survey = model.scorer, model.thresholds, lists.survey

    def captions(place: int) -> dict[int, str]:
        return {k: f"{lists.scores[place, k]:.3f}  {model.flora.names[k]}" for k in lists.of(place)}

    def draw(place: int, photo: Photo, outputs: Outputs) -> Image.Image:
        windows = scorer(outputs[0])
        species = [Evidence(caption, windows[:, k], thresholds[k]) for k, caption in captions(place).items()]
        return _draw_map(photo, model.tiler.boxes(photo.size), species)

    drawn_by = key_of(__version__, model.pipeline.passes[0].cache_key, model.label)
    keys = {
        place: key_of(drawn_by, photo.key, captions(place))
        for place, photo in enumerate(survey.photos)
        if photo and survey.measured[place]
    }
    draw_maps(survey.entries, targets, keys, model.pipeline.run, draw, model.runtime.cache)


def _draw_map(photo: Photo, boxes: Sequence[Box], species: Sequence[Evidence]) -> Image.Image:
    """The photo, and then a panel for each species with its windows lit and the best one framed."""
    scale = _PANEL / max(photo.size)
    size = (max(1, round(photo.size[0] * scale)), max(1, round(photo.size[1] * scale)))
    picture = photo.pixels(reduction_for(1 / scale)).resize(size, Image.Resampling.BICUBIC)
    places = (np.array(boxes) * scale).round().astype(int)
    panels = [(photo.path.name if species else f"{photo.path.name}: no species", picture)]
    panels += [(evidence.caption, _lit(picture, places, evidence)) for evidence in species]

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


def _lit(picture: Image.Image, places: np.ndarray, evidence: Evidence) -> Image.Image:
    best = int(evidence.windows.argmax())
    passing = np.flatnonzero(evidence.windows >= min(evidence.threshold, evidence.windows[best]))
    areas = np.prod(places[passing, 2:] - places[passing, :2], axis=1)
    light = np.full((picture.height, picture.width, 1), _DIMMED, np.float32)
    # A large tile says little about where, so it lights less than the smallest.
    for (left, top, right, bottom), area in zip(places[passing], areas, strict=True):
        level = _DIMMED + (1 - _DIMMED) * min(1, 1.2 * (areas.min() + 1) / (area + 1))
        np.maximum(light[top:bottom, left:right], level, out=light[top:bottom, left:right])
    panel = Image.fromarray((np.asarray(picture) * light).astype(np.uint8))
    ImageDraw.Draw(panel).rectangle(places[best].tolist(), outline=_MARK, width=2)
    return panel
