"""What `adapt --labels` is given: corrected lists, and boxes around single plants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quadrat.io.tables.roles import Role
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table, TableSource
from quadrat.learn.folds import Labels
from quadrat.messages import count, log
from quadrat.run.sources import Entry, match_photos
from quadrat.species.data.names import Flora, name_list
from quadrat.species.data.truth import names_key, read_list_table, read_lists
from quadrat.species.metrics import Presence

FEWEST_LISTS = 6  # to tune thresholds on, and to give a score
_EDGES = (
    Role("left", ("left", "xmin", "x_min")),
    Role("top", ("top", "ymin", "y_min")),
    Role("right", ("right", "xmax", "x_max")),
    Role("bottom", ("bottom", "ymax", "y_max")),
)


@dataclass(frozen=True)
class BoxedPlant:
    photo: int  # its place among all the plot photos
    name: str
    edges: tuple[float, ...]  # left, top, right and bottom, in the upright original
    row: int
    source: str  # its table and row, for messages


@dataclass(frozen=True)
class Corrections:
    """Arrays have a row for each photo with a corrected list."""

    photos: Labels  # their places among all the plot photos
    present: Presence  # with further columns for names that the model lacks
    flora: Flora
    groups: Labels
    grouped_by: str

    def only(self, kept: NDArray[np.bool_]) -> Corrections:
        return replace(self, photos=self.photos[kept], present=self.present[kept], groups=self.groups[kept])


def read_labels(source: TableSource) -> Table:
    return read_list_table(source, *_EDGES)


def read_boxes(table: Table, entries: Sequence[Entry]) -> list[BoxedPlant]:
    if sum(bool(table.get(role)) for role in _EDGES) < 2:  # a column 'top' alone means something else
        return []
    keys, key = [table.need(role).key for role in _EDGES], names_key(table)
    all_edges = np.stack([table.numbers(edge, "px") for edge in keys], axis=1)
    has_box = ~np.isnan(all_edges).all(axis=1)
    rows, boxes = np.array(table.rows)[has_box].tolist(), []
    for row, place, edges in zip(rows, _places(table, rows, entries), all_edges[has_box], strict=True):
        left, top, right, bottom = edges
        if not (0 <= left < right and 0 <= top < bottom):
            table.complain(
                row, keys[0], "a box needs left < right and top < bottom, in pixels from the top left"
            )
        if not (name := str(table.text.at[row, key])) or ";" in name:
            table.complain(row, key, "a box holds one species, or 'background'")
        boxes.append(BoxedPlant(place, name, tuple(edges), row, f"{table.name}, row {row}"))
    table.check()
    return boxes


def read_corrections(
    table: Table, entries: Sequence[Entry], known: Flora, boxes: Sequence[BoxedPlant]
) -> Corrections | None:
    """The rows without a box. A plant that is boxed in a photo is on its list, too."""
    if len(boxes) == len(table.rows):
        return None
    lists, flora = read_lists(table, skipped=[box.row for box in boxes]), Flora(known.names, known.ids)
    present, _ = lists.presence(flora)
    if unknown := flora.names[len(known.names) :]:
        names = count(len(unknown), "name")
        log.warning(
            "A list cannot teach %s that the model lacks, but a box can: %s", names, name_list(unknown)
        )
    photos = np.array(_places(table, lists.first_rows, entries), np.int64)
    for box in boxes:
        present[np.ix_(photos == box.photo, np.array(flora.find(box.name), int))] = True
    return Corrections(photos, present, flora, *lists.groups())


def _places(table: Table, rows: Sequence[int], entries: Sequence[Entry]) -> list[int]:
    """Of the photos in these rows, among the plot photos."""
    key = table.need(PHOTO).key
    names = list(dict.fromkeys(table.text[key][list(rows)]))
    found = match_photos(names, [entry.path.resolve().as_posix() for entry in entries])
    by_name = dict(zip(names, found, strict=True))
    places = [by_name[name] for name in table.text[key][list(rows)]]
    for row, place in zip(rows, places, strict=True):
        if place is None:
            table.complain(row, key, "this is not one of the plot photos, or could be several")
    table.check()
    return [place for place in places if place is not None]
