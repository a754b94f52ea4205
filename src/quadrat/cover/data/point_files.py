"""The rows of a table or a layer of points, each with the picture that it lies on."""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from quadrat.cover.data.resolution import RESOLUTION
from quadrat.cover.points.point import Placement
from quadrat.cover.recipe import Labelling
from quadrat.errors import QuadratError, suggest
from quadrat.io.geo import polygons
from quadrat.io.geo.ground import ground_of
from quadrat.io.photos.folders import photo_id
from quadrat.io.tables import sheets
from quadrat.io.tables.cells import BLANKS
from quadrat.io.tables.columns import Column, column_key
from quadrat.io.tables.headers import the_header
from quadrat.io.tables.roles import Fit, Role, table_options
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table, TableSource, name_of, read_table
from quadrat.messages import count, log
from quadrat.run.sources import Entry, entries_of, match_photos


def _class(column: Column, _: Sequence[Column]) -> Fit:
    is_named = column.has_word("class", "label", "species", "cover", "category", "taxon")
    return Fit.WEAK if is_named and not column.unit else Fit.NO


X = Role("x", ("x", "column", "col", "pixel_x", "x_pixel", "point_x", "easting"))
Y = Role("y", ("y", "row", "pixel_y", "y_pixel", "point_y", "northing"))
CLASS = Role("class", ("class", "label", "label_code", "class_name"), _class)
PLACEMENT = Role("placement", ("placement",))
ANNOTATOR = Role("annotator", ("annotator",))
_ROLES = (X, Y, CLASS, PLACEMENT, ANNOTATOR, RESOLUTION)
_TABLE_SUFFIXES = sheets.SUFFIXES - polygons.SUFFIXES  # in a layer, a point is where its shape lies
_MASK_HEADERS = {"mask", "mask_path", "map"}  # plots of a trial have rows and columns too
_NO_LABEL = BLANKS - {"none"} | {"?"}  # "none" may well be a class
_CORALNET_MACHINE = "robot"


@dataclass(frozen=True)
class Listed:
    """A point as its file gives it."""

    entry: Entry
    x: float
    y: float
    label: str
    placement: Placement
    where: str  # the file and the row, for messages


def is_point_file(source: TableSource) -> bool:
    if not isinstance(source, pd.DataFrame):
        source = Path(source)
        if source.suffix.lower() not in _TABLE_SUFFIXES:
            return _point_layer(source) is not None
    with suppress(QuadratError, OSError, ValueError):  # the reader of masks will word it
        header = the_header("", sheets.sheets_of(source), [X])
        return not _MASK_HEADERS & set(map(column_key, header.cells))
    return False


def read_point_file(source: TableSource, settings: Labelling, pictures: Sequence[Entry]) -> list[Listed]:
    """The labelled points. With `pictures`, those that lie on them."""
    if not isinstance(source, pd.DataFrame) and not Path(source).is_file():
        raise QuadratError(f"There is no file of points '{source}'.")
    if not is_point_file(source):
        raise QuadratError(f"{name_of(source)} is neither a table of photo,x,y,class nor a layer of points.")
    with table_options({"class": settings.class_field} if settings.class_field else None):
        if isinstance(source, pd.DataFrame) or Path(source).suffix.lower() in _TABLE_SUFFIXES:
            table = read_table(source, needs=(PHOTO, X), roles=_ROLES)
            entries = _entries(table, pictures)
            spots = np.transpose([table.numbers(table.need(axis).key, "px") for axis in (X, Y)])
        else:
            table, entries, spots = _read_layer(Path(source), pictures)
    table.check()
    cells = table.text[table.need(CLASS).key]
    labels = ["" if cell.lower() in _NO_LABEL else cell.removesuffix(".0") for cell in cells]
    if annotator := table.get(ANNOTATOR):
        by_machine = table.text[annotator.key].str.lower() == _CORALNET_MACHINE
        labels = ["" if unconfirmed else label for label, unconfirmed in zip(labels, by_machine, strict=True)]
    listed = []
    for row, entry, (x, y), label, placement in zip(
        table.rows, entries, spots, labels, _placements(table), strict=True
    ):
        if label and entry and np.isnan([x, y]).any():
            table.complain(row, table.need(CLASS).key, "this point has no x or no y")
        elif label and entry:
            listed.append(Listed(entry, x, y, label, placement, f"{table.name}, row {row}"))
    table.check()
    if unlabelled := labels.count(""):
        log.info("%s: leaving out %s that nobody has labelled.", table.name, count(unlabelled, "point"))
    if elsewhere := len(labels) - unlabelled - len(listed):
        if not listed:
            raise QuadratError(f"No labelled point of {table.name} lies on the pictures that were given.")
        log.warning("%s: leaving out %s on none of these pictures.", table.name, count(elsewhere, "point"))
    return listed


def _placements(table: Table) -> list[Placement]:
    known = {name: name for name in get_args(Placement)}

    def read(cell: str) -> Placement:
        if cell.lower() not in known:
            raise ValueError(f"there is no placement '{cell}'. {suggest(cell, filter(None, known))}")
        return known[cell.lower()]

    unstated: Placement = ""
    column = table.get(PLACEMENT)
    return table.parse(column.key, read, unstated) if column else [unstated] * len(table.rows)


def _entries(table: Table, pictures: Sequence[Entry]) -> list[Entry | None]:
    """The picture of each row: the one that it names, as one of `pictures` if any are given."""
    if len(pictures) == 1 and not table.get(PHOTO):
        return [pictures[0]] * len(table.rows)
    named = entries_of(table)
    if not pictures:
        return list(named)
    by_file = {picture.path.resolve(): picture for picture in reversed(pictures)}
    names = {entry.path: entry.name for entry in named}
    same = {path: by_file.get(path.resolve()) for path in names}
    # Photos may have been moved or copied since the table was made: try their paths' ends, then their names.
    for spelling in (str, photo_id):
        taken = {picture.path for picture in same.values() if picture}
        free = [
            picture for picture in by_file.values() if picture.path not in taken and picture.path.is_file()
        ]
        lost = [path for path in names if not same[path]]
        wanted, listed = [names[path] for path in lost], [picture.path.as_posix() for picture in free]
        places = match_photos(list(map(spelling, wanted)), listed)
        for path, place in zip(lost, places, strict=True):
            if place is not None and (
                not path.is_file() or filecmp.cmp(path, free[place].path, shallow=False)
            ):
                same[path] = free[place]
    return [same[entry.path] for entry in named]


def _point_layer(path: Path) -> str | None:
    """The name of a file's layer of points, if it has one and no other layer of shapes."""
    if path.suffix.lower() not in polygons.SUFFIXES or not (path.is_file() and find_spec("geopandas")):
        return None
    import geopandas

    with suppress(QuadratError, RuntimeError, ValueError):  # as of a JSON file that is no layer
        polygons.check_layer_file(path)
        layers = geopandas.list_layers(path.resolve()).dropna(subset="geometry_type")
        if len(layers) == 1 and "Point" in layers["geometry_type"].iloc[0]:
            return str(layers["name"].iloc[0])
    return None


def _read_layer(path: Path, pictures: Sequence[Entry]) -> tuple[Table, list[Entry | None], Any]:
    """Its fields, and each point's mosaic and pixel."""
    import geopandas

    features = geopandas.read_file(path.resolve(), layer=_point_layer(path)).explode(ignore_index=True)
    features = features[features.geometry.notna() & ~features.is_empty]
    if features.empty or features.crs is None:
        raise QuadratError(f"{path} has no {'points' if features.empty else 'coordinate system'}.")
    fields = pd.DataFrame(features.drop(columns=features.geometry.name))
    fields = fields.assign(feature=range(1, len(fields) + 1))  # so that no row is empty
    if "photo" in fields:
        fields["photo"] = [_beside(path, str(name or "")) for name in fields["photo"]]
    table = read_table(fields, needs=(), roles=(CLASS, PLACEMENT, PHOTO), name=str(path))
    named = _entries(table, pictures) if table.get(PHOTO) else None
    if not (named or pictures):
        raise QuadratError(f"{path} needs its mosaic. Give both, as in: ortho.tif --polygons {path.name}")
    entries: list[Entry | None] = [None] * len(fields)
    spots = np.zeros((len(fields), 2))
    for mosaic in {entry.path: entry for entry in named or pictures if entry}.values():
        ground = ground_of(mosaic.path)
        pixels = ground.to_pixels(features.to_crs(ground.crs).get_coordinates().to_numpy())
        inside = np.all((pixels >= 0) & (pixels < ground.size), axis=1)
        for place in np.flatnonzero(inside).tolist():
            if named and getattr(named[place], "path", None) != mosaic.path:
                continue
            if other := entries[place]:
                raise QuadratError(
                    f"{path}, feature {place + 1} lies on {other.name} and on {mosaic.name}. "
                    "Add a field 'photo' that says on which it was labelled."
                )
            entries[place], spots[place] = mosaic, pixels[place]
    return table, entries, spots


def _beside(layer: Path, name: str) -> str:
    return (layer.parent / name).as_posix() if (layer.parent / name).is_file() else name
