"""The cover part of a training report: held-out shares, and maps with their doubtful parts."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.examples import Window
from quadrat.cover.inference.canvas import Canvas, doubt_of
from quadrat.cover.inference.subject import Subject
from quadrat.cover.model import CoverModel
from quadrat.cover.outputs.overlay import colour_key, overlaid
from quadrat.errors import PhotoError
from quadrat.reports import charts
from quadrat.reports.held_out import comparison_sections
from quadrat.reports.page import Picture, Section
from quadrat.reports.pictures import Finder, gallery, short_names
from quadrat.run.sources import Entry

_MOST_MAPS = 4
_LARGEST, _PART = 1600, 720  # sides in the model's pixels: of a picture that is shown whole, and of a part
_DOUBTFUL = 0.5  # the second class is at least a third as likely as the first
_DOUBT_COLOUR = (255, 0, 200)


def held_out_sections(model: CoverModel, find: Finder) -> list[Section]:
    table = model.out_of_fold
    assert table is not None
    names = [name for name in model.record.labels.names if f"input_{name}_percent" in table]
    series = {name: (table[f"input_{name}_percent"], table[f"{name}_percent"]) for name in names}
    titles = table["dice"].map("Dice {:.2f}".format)
    cases = table.assign(error=1 - table["dice"], title=titles, text="held out")
    cases = cases.sort_values("dice", kind="stable").drop_duplicates("photo")  # a mosaic has many blocks
    worst = dict(list(short_names(list(cases["photo"])).items())[:_MOST_MAPS])
    chart = charts.against(series, "% of what was labelled")
    return [_maps_section(model, worst, find), *comparison_sections(chart, cases, find)]


def _maps_section(model: CoverModel, photos: dict[str, str], find: Finder) -> Section:
    """A score covers only the labelled ground. The maps show the rest. `photos` has their titles."""
    pictures: list[Picture] = []
    for photo, name in photos.items():
        with suppress(PhotoError):
            pictures += _pictures(model, find(photo), name, _MOST_MAPS // len(photos))
    about = (
        "The pictures that scored worst, as the finished model maps them, and where it is in doubt. "
        "Label more where the map is wrong or doubtful: 'quadrat points -m' chooses such places."
    )
    if not pictures:
        about = "The training pictures were not found. Give their folder with --photos."
    key = colour_key(model.record.labels) | {"in doubt": "#" + bytes(_DOUBT_COLOUR).hex()}
    return Section("Maps and their doubtful parts", about, pictures=pictures, key=key, picture_size="large")


def _pictures(model: CoverModel, path: Path, name: str, most_parts: int) -> Iterator[Picture]:
    subject, legend = Subject(Entry(name, path)), model.record.labels
    with closing(subject.open(model.channels, model.record.channels)) as scene:
        canvas = Canvas(model.mapper.job(scene, subject))
        for box in _parts(canvas, most_parts):
            pixels, valid = canvas.read(box)
            valid = np.ones(pixels.shape[:2], bool) if valid is None else valid
            logits = model.logits(canvas, box)
            ids = legend.ids[np.where(valid, logits.argmax(axis=0), IGNORE)]
            doubtful = (doubt_of(logits) > _DOUBTFUL) & valid
            marked = np.where(doubtful[..., None], np.array(_DOUBT_COLOUR, np.uint8), pixels)
            title = name if box == canvas.whole else f"{name}, a part"
            shown = [
                (overlaid(Image.fromarray(pixels), ids, legend), (title, "the map", "")),
                (
                    Image.fromarray(marked),
                    (title, f"{doubtful.sum() / max(1, int(valid.sum())):.0%} in doubt", ""),
                ),
            ]
            yield from gallery(shown, draw=lambda pair: pair[0], caption=lambda pair: pair[1])


def _parts(canvas: Canvas, most: int) -> list[Window]:
    """The whole picture, or parts of a large one that are spread over where it has data."""
    width, height = canvas.job.seen
    if max(width, height) <= _LARGEST:
        return [canvas.whole]
    columns, rows = max(1, width // _PART), max(1, height // _PART)
    _, valid = canvas.job.scene.read((0, 0, *canvas.job.scene.size), (columns, rows))
    cells = np.argwhere(np.ones((rows, columns), bool) if valid is None else valid)
    boxes = []
    for group in np.array_split(cells, min(most, len(cells))) if len(cells) else []:
        row, column = group[len(group) // 2].tolist()
        left, top = column * width // columns, row * height // rows
        boxes.append((left, top, min(width, left + _PART), min(height, top + _PART)))
    return boxes
