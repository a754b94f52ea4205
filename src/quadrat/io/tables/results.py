"""Result tables to files. The extension picks the format, and text stays text in a spreadsheet."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.outputs.rule import check_replaceable, new_output
from quadrat.io.tables.cells import escaped, to_cell
from quadrat.io.tables.columns import Column, column_key
from quadrat.io.tables.headers import Body
from quadrat.io.tables.positions import read_positions
from quadrat.io.tables.shared_roles import LATITUDE, LONGITUDE, POSITION
from quadrat.io.tables.table import Table

QUOTE_ALL = "quote_all"  # in a table's attrs, for a layout that demands it
SHAPES = "shapes"  # in its attrs too: GeoJSON geometries by row, for rows that are not points
_WIDEST_COLUMN = 420  # pixels


def to_csv(table: pd.DataFrame) -> str:
    safe = table.rename(columns=escaped)
    for name in safe.select_dtypes(include=["object", "string"]):
        safe[name] = safe[name].map(escaped)
    quoting: Any = csv.QUOTE_ALL if table.attrs.get(QUOTE_ALL) else csv.QUOTE_MINIMAL
    return safe.to_csv(index=False, lineterminator="\n", quoting=quoting)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    text = to_csv(table)
    # Excel needs the byte-order mark to read accents; without accents it would only trouble other tools.
    path.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")


def _write_xlsx(table: pd.DataFrame, path: Path) -> None:
    # Made in memory, so that a full disk fails one plain write rather than the library's temporary files.
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook, "xlsxwriter", engine_kwargs={"options": {"in_memory": True}}) as writer:
        book: Any = writer.book
        sheet = book.add_worksheet("Sheet1")
        sheet.add_write_handler(str, _write_text)
        table.to_excel(writer, sheet_name=sheet.name, index=False, freeze_panes=(1, 1))
        sheet.autofit(_WIDEST_COLUMN)
    path.write_bytes(workbook.getvalue())


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """Never as a formula or a link, whatever it looks like."""
    return (
        sheet.write_string(row, column, text, *style)
        if text
        else sheet.write_blank(row, column, None, *style)
    )


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    pd.DataFrame(table).to_parquet(path, index=False)  # without its attrs


def _write_geojson(table: pd.DataFrame, path: Path) -> None:
    shapes = table.attrs.get(SHAPES, {})
    records = json.loads(table.to_json(orient="records", date_format="iso"))
    features = []
    for label, record, (latitude, longitude) in zip(table.index, records, _positions(table), strict=True):
        geometry = None
        if label in shapes:
            geometry = json.loads(shapes[label])
        elif np.isfinite(latitude + longitude):
            geometry = {"type": "Point", "coordinates": [longitude, latitude]}
        features.append({"type": "Feature", "geometry": geometry, "properties": record})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")


def _positions(results: pd.DataFrame) -> list[list[float]]:
    columns = [
        Column(column_key(str(header)), str(header), tuple(map(to_cell, cells)))
        for header, cells in results.items()
    ]
    body = Body(list(range(2, len(results) + 2)), columns)
    table = Table("the results", Path(), body, (POSITION, LATITUDE, LONGITUDE))
    positions = read_positions(table)
    table.check()
    return [[np.nan, np.nan]] * len(results) if positions is None else list(positions.tolist())


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".geojson": _write_geojson,
}


def check_output(path: Path) -> None:
    """Refuse, before any work, a path that `write` could not write."""
    if path.suffix.lower() not in _WRITERS:
        raise QuadratError(f"{path}: the name must end in one of {', '.join(_WRITERS)}.")
    if path.is_dir():
        raise QuadratError(f"{path} is a folder.")


def write(table: pd.DataFrame, path: PathLike, overwrite: bool = False) -> None:
    """Save a table of results. Text that a spreadsheet would run as a formula stays text.

    Args:
        table: What `predict` or `summarise` returned.
        path: Ends in .csv, .xlsx, .parquet or .geojson.
        overwrite: Allow replacing a file that is not Quadrat's own, unedited output.

    Example:
        >>> quadrat.write(results, "walk.xlsx")
    """
    path = Path(path)
    check_output(path)
    check_replaceable(path, overwrite)
    with new_output(path) as scratch:
        write_as(table, scratch)


def write_as(table: pd.DataFrame, path: Path) -> None:
    """The bare write, for a folder that is Quadrat's own."""
    _WRITERS[path.suffix.lower()](table, path)
