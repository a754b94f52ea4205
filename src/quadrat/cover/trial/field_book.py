"""Joining a field book to the grid of plots: by range and row if it has them, and else by plot number."""

import geopandas
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.errors import QuadratError
from quadrat.io.tables.cells import numbers_if_unchanged
from quadrat.io.tables.roles import Role
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.messages import count, log

_PLOT = Role("plot", ("plot", "plot_id", "plot_no", "plot_number", "plotnumber", "plot_num", "plotid"))
_RANGE = Role("range", ("range", "range_no", "range_number", "rng"))
_ROW = Role("row", ("row", "row_no", "row_number", "rownumber"))
_COLUMN = Role("column", ("column", "col", "column_no", "col_number", "colnumber", "pass"))
_ROLES = (_PLOT, _RANGE, _ROW, _COLUMN)
_RESERVED = ("fid", "geom", "geometry")  # in a GeoPackage


def with_field_book(grid: geopandas.GeoDataFrame, source: TableSource) -> geopandas.GeoDataFrame:
    """The grid with the book's columns. The book's plot names replace the grid's numbers."""
    book = read_table(source, needs=_ROLES, roles=_ROLES, name="the field book")
    places = _by_position(book, grid)
    if places is None:
        places = _by_number(book, grid)
    first_row: dict[int, int] = {}
    for row, place in zip(book.rows, places.tolist(), strict=True):
        if first_row.setdefault(place, row) != row:
            book.problems.append(f"{book.name}, row {row}: it is the same plot as row {first_row[place]}")
    book.check()
    if missing := len(grid) - len(places):
        log.warning("%s has no row for %s of the grid.", book.name, count(missing, "plot"))

    joined, plot = grid.copy(), book.get(_PLOT)
    for key, header in book.headers.items():
        values = _typed(book, key).set_axis(places).reindex(grid.index)
        if plot and key == plot.key:
            joined["plot"] = values
        elif key not in (*grid.columns, *_RESERVED):
            joined[header] = values
        elif key in _RESERVED or not values.eq(grid[key]).all():
            joined[f"book_{header}"] = values
    return joined


def _by_position(book: Table, grid: geopandas.GeoDataFrame) -> NDArray[np.int64] | None:
    """Each row's place in the grid. Where a book has rows and columns, its rows are the ranges."""
    along, across = book.get(_RANGE), book.get(_ROW) or book.get(_COLUMN)
    if not along:
        along, across = book.get(_ROW), book.get(_COLUMN)
    if not (along and across):
        return None
    ranges = _counted(book, along.key, int(grid["range"].max()), "ranges")
    rows = _counted(book, across.key, int(grid["row"].max()), "rows")
    log.info("%s is joined by '%s' and '%s'.", book.name, book.headers[along.key], book.headers[across.key])
    return pd.MultiIndex.from_frame(grid[["range", "row"]]).get_indexer(
        pd.MultiIndex.from_arrays([ranges, rows])
    )


def _by_number(book: Table, grid: geopandas.GeoDataFrame) -> NDArray[np.int64]:
    """Numbers such as 101 to 112 and 201 to 212 follow the grid's numbering, if the book has every plot."""
    if not (plot := book.get(_PLOT)):
        raise QuadratError(
            f"{book.name} needs a column 'plot', or 'range' and 'row'. Try --column plot=HEADER"
        )
    numbers = book.numbers(plot.key)
    book.check()
    if len(numbers) == len(grid) == len(np.unique(numbers[np.isfinite(numbers)])):
        log.info("%s is joined by plot number: %g is at the first corner.", book.name, numbers.min())
        return numbers.argsort().argsort()
    return _counted(book, plot.key, len(grid), "plots") - 1


def _counted(book: Table, key: str, most: int, things: str) -> NDArray[np.int64]:
    numbers = book.numbers(key)
    for row in np.array(book.rows)[~np.isin(numbers, np.arange(most) + 1)]:
        book.complain(row, key, f"the grid has {things} 1 to {most}, and not '{book.text.at[row, key]!s}'")
    book.check()
    return numbers.astype(np.int64)


def _typed(book: Table, key: str) -> pd.Series:
    texts = book.text[key].astype("str")
    return numbers_if_unchanged(texts).mask(texts == "")
