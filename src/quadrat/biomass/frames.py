"""Where the frame is in each photo, and how a frame of another size is measured."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quadrat.biomass.data.units import Frame
from quadrat.io.outline import Outline
from quadrat.io.photo import Photo
from quadrat.io.table import Table
from quadrat.run.rows import CENTRE_ONLY
from quadrat.run.sources import Entry
from quadrat.run.visits import column_of
from quadrat.vision.graph import FeatureRequest
from quadrat.vision.tiling import Tiling, fits_shape, shape_of

_NUMBERED = ("{axis}{n}", "{axis}_{n}", "corner{n}_{axis}", "corner_{n}_{axis}", "corner_{axis}{n}")
_NAMED = (("tl", "tr", "br", "bl"), ("top_left", "top_right", "bottom_right", "bottom_left"))
_SPELLINGS = [
    *([layout.format(axis=axis, n=n) for n in range(1, 5) for axis in "xy"] for layout in _NUMBERED),
    *([f"{name}_{axis}" for name in names for axis in "xy"] for names in _NAMED),
]


def outlined(entries: Sequence[Entry], frame: Frame | None) -> list[Entry]:
    """With the corners from the columns x1, y1 to x4, y4, or from one column `corners`."""
    shape = frame[0] / frame[1] if frame else None
    outlines = column_of(entries, lambda table: _outlines(table, shape))
    return [replace(entry, outline=own) for entry, own in zip(entries, outlines, strict=True)]


def _outlines(table: Table, shape: float | None) -> list[Outline | None] | None:
    if key := table.find("corners"):
        rows = [[float(part) for part in re.findall(r"-?\d+(?:\.\d+)?", cell)] for cell in table.text[key]]
    else:
        if not (keys := next((own for own in _SPELLINGS if table.find(*own[4:])), None)):
            return None
        key = table.column(keys[0])
        columns = np.stack([table.numbers(table.column(own), "px") for own in keys], axis=1)
        rows = [row[~np.isnan(row)].tolist() for row in columns]
    outlines = []
    for row, numbers in zip(table.text.index, rows, strict=True):
        outline = None
        try:
            if len(numbers) not in (0, 8):
                raise ValueError(f"four corners need eight numbers, not {len(numbers)}")
            if numbers:
                outline = Outline.of(list(zip(numbers[::2], numbers[1::2], strict=True)), shape)
        except ValueError as error:
            table.complain(row, key, str(error))
        outlines.append(outline)
    return outlines


def for_frame(reading: FeatureRequest, frame: Frame | None, learned: Frame | None) -> FeatureRequest:
    if not frame or not learned or frame == learned:
        return reading
    assert isinstance(reading.tiling, Tiling)
    changes = {"shape": frame[0] / frame[1], "extent": (frame[0] / learned[0], frame[1] / learned[1])}
    return replace(reading, tiling=reading.tiling.model_copy(update=changes))


def shape_doubt(photo: Photo, learned: float, frame: Frame | None) -> str | None:
    """`learned` is the shape of the training photos, which may have been stretched from their frame's."""
    if fits_shape(photo.size, learned) and (not photo.outline or photo.outline.fits):
        return None
    subject, shape = "corners are" if photo.outline else "photo is", frame[0] / frame[1] if frame else learned
    shapes = f"the {subject} {shape_of(photo.size):.1f}:1, the frame {shape:.1f}:1"
    return f"{CENTRE_ONLY}: {shapes}; crop it, or give the corners or --frame"
