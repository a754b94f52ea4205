"""What is known of each photo's paddock: the polygon that it lies in, its area, and when it was grazed."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from quadrat.biomass.methods.arrays import Array
from quadrat.io.geo.polygons import Polygons
from quadrat.io.tables.cells import as_text
from quadrat.io.tables.dates import parse_moment, possible_orders
from quadrat.io.tables.shared_roles import AREA, GRAZED, HARVESTS, PADDOCK
from quadrat.io.tables.table import Table
from quadrat.run.groups import group_rows, one_spelling, polygon_names
from quadrat.run.sources import Entry

_HECTARES_PER = {"ha": 1.0, "ac": 0.404686, "m2": 1e-4}
_YES = {"yes", "y", "true", "1", "x", "✓", *HARVESTS}
_NO = {"no", "n", "false", "0", "ungrazed"}


def with_paddocks(
    results: Table, polygons: Polygons, rows: pd.DataFrame, entries: Sequence[Entry] = ()
) -> pd.DataFrame:
    """`rows`, which `results` was read from, with each one's paddock and its area in hectares.

    A name or an area that was typed for the row outranks the polygons'.
    """
    names = polygon_names(polygons.columns)
    areas = pd.Series(_hectares(polygons)).groupby(names).sum()
    visits = group_rows(results, by=None)
    around = _polygons_around([visit.position for visit in visits], polygons)
    column = results.get(PADDOCK)
    typed = results.text[column.key].tolist() if column else [""] * len(rows)
    repeated = [_repeats_row_above(entry) for entry in entries] or [False] * len(rows)
    spelling = dict(zip(names, names, strict=True))
    labels = list({label for visit in visits for label in (visit.group, visit.paddock)})
    for label, spelt in zip(labels, one_spelling([*names, *labels])[len(names) :], strict=True):
        spelling[label] = spelt

    paddocks, hectares = [], []
    for visit, name, is_repeated, number in zip(visits, typed, repeated, around, strict=True):
        named = next(
            (spelling[label] for label in (visit.group, visit.paddock) if spelling[label] in areas), ""
        )
        is_placed = number is not None and (not name or is_repeated)
        polygon = names[number] if number is not None and (is_placed or not named) else named
        paddocks.append(polygon if is_placed else name or polygon)
        hectares.append(round(areas[polygon], 4) if polygon else np.nan)

    rows = rows.copy()
    if column:
        rows[column.header] = paddocks
    elif any(paddocks):
        rows.insert(2, "paddock", paddocks)
    if area := results.get(AREA):
        in_its_unit = np.array(hectares) / _HECTARES_PER.get(area.unit, np.nan)
        given = results.numbers(area.key, area.unit)
        rows[area.header] = np.where(np.isnan(given), in_its_unit, given)
    else:
        rows.insert(3 if any(paddocks) else 2, "area_ha", hectares)
    return rows


def _repeats_row_above(entry: Entry) -> bool:
    """Whether its paddock was left blank, and was taken to be the same as above."""
    table = entry.listing
    return bool(table and (column := table.get(PADDOCK)) and entry.row in table.filled.get(column.key, ()))


def _polygons_around(positions: Sequence[tuple[float, float] | None], polygons: Polygons) -> list[int | None]:
    """The smallest around each position."""
    import shapely

    shapes = polygons.shapes.to_crs("EPSG:4326").to_numpy()
    tree = shapely.STRtree(shapes)
    found: list[Sequence[int]] = [
        tree.query(shapely.Point(position[::-1]), "intersects") if position else [] for position in positions
    ]
    return [min(numbers, key=lambda number: shapes[number].area, default=None) for numbers in found]


def _hectares(polygons: Polygons) -> Array:
    """On the ground, whatever the layer's projection."""
    return polygons.shapes.to_crs("EPSG:6933").area.to_numpy() / 10_000  # an equal-area one


def read_areas(results: Table, needed: bool) -> Array:
    """Each row's paddock in hectares, or NaN. A column with no unit stops the run if areas are `needed`."""
    column = results.get(AREA)
    if column and not column.unit and not results.is_chosen(column):
        if needed:
            results.doubt(column, "it has no unit", ["area_ha", "area_acres"])
        column = None
    if not column:
        return np.full(len(results.rows), np.nan)
    areas = results.numbers(column.key, column.unit) * _HECTARES_PER.get(column.unit, 1)
    results.complain_where(areas <= 0, column.key, "a paddock's area must be more than 0")
    return areas


def read_grazing(results: Table) -> list[bool | date | None]:
    """For each row: whether its paddock was grazed or cut since the visit before, or the day that it was."""
    if not (column := results.get(GRAZED)):
        return [None] * len(results.rows)
    orders = possible_orders(cell for cell in column.values if as_text(cell).lower() not in _YES | _NO)

    def read(cell: str) -> bool | date | None:
        if cell.lower() in _YES | _NO:
            return cell.lower() in _YES
        if cell.isalpha():
            raise ValueError(f"'{cell}' is neither yes, no nor a date")
        moment = parse_moment(cell, orders)
        return moment.date() if moment else None

    return results.parse(column.key, read, None)
