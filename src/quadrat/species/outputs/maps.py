"""Pictures of where each listed species was seen in the original photo, for a botanist to check."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from quadrat.io.files import key_of
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.run.maps import draw_maps
from quadrat.run.pipeline import Measured
from quadrat.species.lists import Lists
from quadrat.species.methods.windows import Array
from quadrat.species.outputs import captions
from quadrat.species.outputs.results import box_in_original
from quadrat.version import __version__
from quadrat.vision.engines.base import Outputs
from quadrat.vision.tiling import Box, reduction_for

if TYPE_CHECKING:
    from quadrat.species.model import SpeciesModel

MARK = "#ffd400"
_PANEL = 720  # its long side, in pixels
_GAP = 6
_DIMMED = 0.3


class _Canvas:
    """The original photo at a panel's size, and the windows of what was measured in it."""

    def __init__(self, photo: Photo, boxes: Sequence[Box]) -> None:
        self.photo, self.boxes = photo, boxes
        self.original = read_photo(photo.path)
        self.scale = _PANEL / max(self.original.size)

    def _scaled(self, size: tuple[int, int]) -> tuple[int, int]:
        return max(1, round(size[0] * self.scale)), max(1, round(size[1] * self.scale))

    def picture(self) -> Image.Image:
        pixels = self.original.pixels(reduction_for(1 / self.scale))
        picture = pixels.resize(self._scaled(self.original.size), Image.Resampling.BICUBIC)
        return self.photo.outline.drawn_on(picture, self.scale) if self.photo.outline else picture

    def seen(self, scores: Array, threshold: float) -> Array:
        """From 0 to 1 for each pixel. A large tile says little about where, so it counts for less."""
        places = (np.array(self.boxes)[scores >= threshold] * self.scale).round().astype(int)
        areas = np.prod(places[:, 2:] - places[:, :2] + 1, axis=1)
        seen = np.zeros(self._scaled(self.photo.size)[::-1], np.float32)
        for (left, top, right, bottom), area in zip(places, areas, strict=True):
            part = seen[top:bottom, left:right]
            np.maximum(part, min(1, 1.5 * areas.min() / area), out=part)
        if self.photo.outline:
            nothing = np.zeros(self._scaled(self.original.size)[::-1], np.float32)
            return self.photo.outline.laid_back(seen, nothing, self.scale)
        return seen

    def lit(self, picture: Image.Image, scores: Array, threshold: float) -> Image.Image:
        """The picture, dimmed but for the windows that reach the threshold, with the best one framed."""
        best = int(scores.argmax())
        # A prior can list a species whose best window falls short.
        light = _DIMMED + (1 - _DIMMED) * self.seen(scores, min(threshold, float(scores[best])))
        panel = Image.fromarray((np.asarray(picture) * light[..., None]).astype(np.uint8))
        box = [edge * self.scale for edge in box_in_original(self.boxes[best], self.photo)]
        ImageDraw.Draw(panel).rectangle(box, outline=MARK, width=2)
        return panel


def overlay(model: SpeciesModel, result: Measured, species: int) -> Image.Image:
    assert result.photo
    canvas = _Canvas(result.photo, model.tiler.boxes(result.photo.size))
    seen = canvas.seen(
        model.scorer(model.tiler.joined(result.outputs, result.photo.size))[:, species],
        model.seen_from[species],
    )
    layer = Image.new("RGBA", seen.shape[::-1], MARK)
    layer.putalpha(Image.fromarray((255 * seen).astype(np.uint8)))
    return layer


def write_maps(model: SpeciesModel, lists: Lists, targets: Sequence[Path]) -> None:
    """A second pass, on cached features: what is listed is known only once all photos are in."""
    scorer, thresholds, survey = model.scorer, model.seen_from, lists.survey

    def titles(place: int) -> dict[int, str]:
        return {k: f"{lists.scores[place, k]:.3f}  {model.flora.names[k]}" for k in lists.of(place)}

    def draw(place: int, photo: Photo, outputs: Outputs) -> Image.Image:
        canvas, scores = (
            _Canvas(photo, model.tiler.boxes(photo.size)),
            scorer(model.tiler.joined(outputs, photo.size)),
        )
        picture = canvas.picture()
        panels = [
            (title, canvas.lit(picture, scores[:, k], thresholds[k])) for k, title in titles(place).items()
        ]
        return _side_by_side(
            [(photo.path.name if panels else f"{photo.path.name}: no species", picture), *panels]
        )

    drawn_by = key_of(__version__, model.pipeline.passes[0].cache_key, model.label)
    keys = {
        place: key_of(drawn_by, photo.key, titles(place))
        for place, photo in enumerate(survey.photos)
        if photo and survey.measured[place]
    }
    draw_maps(survey.entries, targets, keys, model.pipeline.run, draw, model.runtime.cache)


def _side_by_side(panels: Sequence[tuple[str, Image.Image]]) -> Image.Image:
    columns = math.ceil(math.sqrt(len(panels))) if len(panels) > 3 else len(panels)
    width, height = panels[0][1].width + _GAP, panels[0][1].height + captions.HEIGHT
    sheet = Image.new("RGB", (columns * width - _GAP, math.ceil(len(panels) / columns) * height), "white")
    for place, (title, panel) in enumerate(panels):
        left, top = place % columns * width, place // columns * height
        sheet.paste(captions.caption(title, panel.width), (left, top))
        sheet.paste(panel, (left, top + captions.HEIGHT))
    return sheet
