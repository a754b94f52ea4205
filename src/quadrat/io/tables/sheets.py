"""Files and DataFrames as rows of cells. What was a number or a date stays one."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.tables.cells import Cell, to_cell
from quadrat.io.tables.xlsx import complete_cells, extent

WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
SUFFIXES = WORKBOOKS | {".csv", ".tsv", ".txt", ".parquet", ".geojson"}
MOST_BYTES, MOST_ROWS, MOST_CELLS = 250 * 10**6, 2 * 10**6, 20 * 10**6

Row = list[Cell]
Span = tuple[tuple[int, int], tuple[int, int]]  # the first and the last (row, column) of merged cells


@dataclass(frozen=True)
class Sheet:
    """One way to see a source as rows: a workbook's sheet, or text split at one delimiter."""

    rows: Callable[[], Iterator[Row]]
    usual_mark: str = "."  # the decimal mark to assume where the cells prove none; empty if there is none
    title: str = ""  # in its workbook
    merged: Sequence[Span] = ()
    has_header_first: bool = False  # as a DataFrame has


def check_size(name: object, size: int = 0, rows: int = 0, cells: int = 0) -> None:
    if size > MOST_BYTES or rows > MOST_ROWS or cells > MOST_CELLS:
        raise QuadratError(
            f"{name} is too large: a table may have {MOST_BYTES // 10**6} MB unpacked, "
            f"{MOST_ROWS:,} rows and {MOST_CELLS:,} cells. Divide it."
        )


def read_text(path: Path) -> str:
    check_size(path, size=path.stat().st_size)
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise QuadratError(
            f"{path} cannot be read: it is not UTF-8 text. In Excel, save it as 'CSV UTF-8' or as .xlsx."
        ) from None


def sheets_of(source: Path | pd.DataFrame) -> list[Sheet]:
    if isinstance(source, pd.DataFrame):
        return [Sheet(partial(_frame_rows, source), has_header_first=True)]
    if source.suffix.lower() == ".parquet":
        from pyarrow.parquet import read_metadata

        shape = read_metadata(source)
        check_size(source, rows=shape.num_rows, cells=shape.num_rows * shape.num_columns)
        return sheets_of(pd.read_parquet(source))
    if source.suffix.lower() in WORKBOOKS:
        return _workbook_sheets(source)
    text = read_text(source)
    if source.suffix.lower() == ".geojson":
        return sheets_of(_feature_properties(source, text))
    check_size(source, rows=max(text.count("\n"), text.count("\r")))
    return [
        Sheet(partial(_delimited_rows, text, delimiter), usual_mark="." if delimiter == "," else "")
        for delimiter in ",;\t|"
    ]


def _feature_properties(path: Path, text: str) -> pd.DataFrame:
    """A row for each feature, without its shape."""
    try:
        records = [dict(feature["properties"] or {}) for feature in json.loads(text)["features"]]
    except KeyError, TypeError, ValueError, RecursionError:
        raise ValueError("it is not a GeoJSON collection of features") from None
    check_size(path, rows=len(records), cells=len(records) * len(set().union(*records)))
    return pd.DataFrame(records, dtype=object)


def _frame_rows(frame: pd.DataFrame) -> Iterator[Row]:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    yield [str(header) for header in frame.columns]
    columns = (frame.iloc[:, place].array for place in range(frame.shape[1]))
    yield from ([to_cell(value) for value in row] for row in zip(*columns, strict=True))


def _delimited_rows(text: str, delimiter: str) -> Iterator[Row]:
    # The added blank line ends up inside a cell only if a quote swallowed the rest of the file.
    lines = chain((line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)), "\n\n")
    number, row = 0, list[str]()
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        number += 1
        yield [to_cell(cell) for cell in row]
    if row:
        raise csv.Error(f"a quote opens in row {number} and is never closed")


def _workbook_sheets(path: Path) -> list[Sheet]:
    import python_calamine as calamine

    check_size(path, size=path.stat().st_size)
    is_xlsx = False
    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_size(path, size=sum(part.file_size for part in archive.infolist()))
            check_size(path, cells=extent(archive))  # calamine holds the whole rectangle in memory
            is_xlsx = "xl/workbook.xml" in archive.namelist()
    tells_merges = is_xlsx or path.suffix.lower() != ".ods"  # else they read as blanks that mean the same
    grids, merged = {}, {}
    try:
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            for about in book.sheets_metadata:
                is_shown = about.visible == calamine.SheetVisibleEnum.Visible
                if is_shown and about.typ == calamine.SheetTypeEnum.WorkSheet:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=tells_merges)
                    check_size(path, cells=sheet.total_height * sheet.total_width)
                    grid = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
                    grids[about.name] = [
                        [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
                        for row in grid
                    ]
                    merged[about.name] = sheet.merged_cell_ranges if tells_merges else []
    except calamine.PasswordError:
        raise ValueError("it has a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        raise ValueError(f"it is damaged, or is not a workbook ({error})") from None
    if is_xlsx:
        complete_cells(path, grids)
    return [
        Sheet(_unmerged(grid, merged[title]).__iter__, title=title, merged=merged[title])
        for title, grid in grids.items()
    ]


def _unmerged(grid: Sequence[Sequence[object]], merged: Sequence[Span]) -> list[Row]:
    """A value that is merged over several rows is the value of each."""
    rows = [[to_cell(value) for value in row] for row in grid]
    for row in rows:  # a workbook keeps whole numbers as floats
        row[:] = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows
