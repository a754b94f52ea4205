"""A table: typed cells, a role for each column, and every problem by row and column, reported together."""

import csv
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path, PureWindowsPath
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.errors import QuadratError, raise_all, suggest
from quadrat.io.files import PathLike
from quadrat.io.photos.folders import PhotoFinder, as_on_disk
from quadrat.io.tables.cells import as_text, decimal_marks, parse_number
from quadrat.io.tables.column_roles import NO_FILE, ColumnRoles
from quadrat.io.tables.columns import column_key
from quadrat.io.tables.dates import local_days, parse_moment, possible_orders
from quadrat.io.tables.headers import Body, read_body, the_header
from quadrat.io.tables.roles import Role
from quadrat.io.tables.shared_roles import DATE, PHOTO, PLACES, SHARED_ROLES
from quadrat.io.tables.sheets import sheets_of
from quadrat.io.tables.shorthand import written_out
from quadrat.messages import count, some

TableSource = PathLike | pd.DataFrame


class Table(ColumnRoles):
    """Rows are known by the number that the user sees, and columns by their key: see `column_key`."""

    def __init__(
        self, name: str, folder: Path, body: Body, roles: Sequence[Role], usual_mark: str = "."
    ) -> None:
        super().__init__(name, body.columns, roles)
        self.folder = folder  # paths in cells are relative to this
        self.rows = body.rows
        self.filled = body.filled  # by key, the rows whose value was taken from the row above
        self.problems: list[str] = []
        self._usual_mark = usual_mark
        given = self._options.photos
        self._finder = PhotoFinder(given.path if given else folder, is_given=bool(given))
        if given and self.settled(PHOTO):
            given.used = True

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Numbers and dates as the source had them, and None where empty."""
        cells = {key: column.cells for key, column in self.columns.items()}
        return pd.DataFrame(cells, index=self.rows, dtype=object)

    @cached_property
    def text(self) -> pd.DataFrame:
        """Every cell as it is shown."""
        text = {key: [as_text(cell) for cell in column.cells] for key, column in self.columns.items()}
        return pd.DataFrame(text, index=self.rows, dtype=object)

    # Columns by key

    def find(self, *keys: str) -> str | None:
        """The first of these keys that the table has: for Quadrat's own columns, whose names are fixed."""
        return next((key for key in keys if key in self.columns), None)

    def column(self, header: str) -> str:
        """The key of a column that the user named."""
        if (key := column_key(header)) not in self.columns:
            raise QuadratError(f"{self.name} has no column '{header}'. {suggest(key, self.headers.values())}")
        return key

    # Values

    def complain(self, row: Any, key: str, problem: str) -> None:
        self.problems.append(f"{self.name}, row {row}, column '{self.headers[key]}': {problem}")

    def complain_where(self, is_wrong: Iterable[object], key: str, problem: str) -> None:
        """`is_wrong` has a value for each row."""
        for row in compress(self.rows, is_wrong):
            self.complain(row, key, problem)

    def check(self) -> None:
        """Raise everything that was complained of."""
        raise_all(self.problems)

    def parse[T](self, key: str, read: Callable[[str], T], failed: T) -> list[T]:
        """Read the text of each cell of a column, and complain of those that raise ValueError."""
        return self._read(key, self.text[key], read, failed)

    def _read[T](self, key: str, cells: Any, read: Callable[[Any], T], failed: T) -> list[T]:
        values = []
        for row, cell in zip(self.rows, cells, strict=True):
            try:
                values.append(read(cell))
            except ValueError as error:
                self.complain(row, key, str(error))
                values.append(failed)
        return values

    def numbers(self, key: str, unit: str = "") -> NDArray[np.float64]:
        """NaN where blank. `unit` is a pattern for a unit that may follow the number."""
        ending = re.compile(rf"(?i)(?<=\d)\s*({unit})$")
        cells = [ending.sub("", cell) if isinstance(cell, str) else cell for cell in self.columns[key].cells]
        marks = self._decimal_marks(key, {cell for cell in cells if isinstance(cell, str)})
        read = lru_cache(None, typed=True)(lambda cell: parse_number(cell, marks))
        return np.array(self._read(key, cells, read, np.nan))

    def optional_numbers(self, header: str) -> NDArray[np.float64]:
        """A column of Quadrat's own results, checked at once. All NaN if the table has none."""
        if (key := column_key(header)) not in self.columns:
            return np.full(len(self.rows), np.nan)
        numbers = self.numbers(key)
        self.check()
        return numbers

    def _decimal_marks(self, key: str, texts: set[str]) -> set[str]:
        """What settles 1,234: the rest of its column, else columns of its unit, else the kind of file."""
        marks = decimal_marks(texts)
        if marks or not texts:
            return marks
        chosen = [column for role in self.known_roles for column in self.settled(role)]
        unit = next((column for column in chosen if column.key == key), self.columns[key]).unit
        alike = [column for column in self.columns.values() if unit and column.unit == unit]
        marks = decimal_marks(cell for column in alike for cell in column.values if isinstance(cell, str))
        has_commas = any("," in text for text in texts)
        if unit in ("kg_ha", "lb_ac") and has_commas and self._usual_mark and "," not in marks:
            return {"."}  # nobody weighs a hectare to the gram
        marks |= set(self._usual_mark)
        return set() if marks == {"."} and has_commas else marks  # 1,234 beside 5.6 may be a slip of habit

    def moments(self, key: str, any_order: bool = False) -> list[datetime | None]:
        """`any_order` is for callers that only compare dates, to whom day and month are interchangeable."""
        column = self.columns[key]
        orders = possible_orders(column.values)
        if any_order and orders:
            orders = {min(orders)}
        read = lru_cache(None)(lambda cell: parse_moment(cell, orders))
        return self._read(key, column.cells, read, None)

    def dates(self, key: str, any_order: bool = False) -> list[date | None]:
        return local_days(self.moments(key, any_order), [np.nan] * len(self.rows))

    # Files

    def path(self, cell: str) -> Path:
        """The file that a cell names."""
        return as_on_disk(self.folder / cell.replace("\\", "/"))

    def names_a_photo(self, name: str) -> bool:
        return bool(self._finder.at(name))

    def photo_path(self, row: int) -> Path:
        """The photo of a row. A name that fits several is complained of, and one that fits none is kept."""
        name, found = self._photos[row]
        if len(found) > 1:
            problem = f"'{name}' could be {some(found, ' or ')}"
            self.complain(row, self.need(PHOTO).key, f"{problem}: give its folder and extension, or --photos")
        return found[0] if found else self._finder.folder / name.replace("\\", "/")

    @cached_property
    def _photos(self) -> dict[int, tuple[str, list[Path]]]:
        """By row, the photo's name and the files that it could be."""
        places = [column.key for role in (*PLACES, DATE) for column in self.settled(role)]
        cells = list(self.text[[self.need(PHOTO).key, *places]].itertuples(index=False, name=None))
        found = {named: self._finder.at(named[0]) for named in dict.fromkeys(cells)}
        # Where other photos lie as they are named, a namesake in a subfolder is some other photo.
        in_use = {PureWindowsPath(named[0]).parent for named, paths in found.items() if paths}
        folders = set()
        for name, *hints in [named for named, paths in found.items() if not paths]:
            if self._finder.is_given or PureWindowsPath(name).parent not in in_use:
                found[name, *hints] = paths = self._finder.below(name, hints)
                folders |= {str(paths[0].parent)} if len(paths) == 1 else set()
        if folders:
            self.say(f"its photos were found in {some(sorted(folders), most=3)}.")
        return {row: (named[0], found[named]) for row, named in zip(self.rows, cells, strict=True)}


def name_of(source: TableSource) -> str:
    return NO_FILE if isinstance(source, pd.DataFrame) else str(source)


def read_table(
    source: TableSource,
    needs: Sequence[Role | str] = (PHOTO,),
    only: Sequence[Role | str] = (),
    roles: Sequence[Role] = (),
    name: str = NO_FILE,
) -> Table:
    """Read a table, give its columns their roles, and say what they are.

    The header is the row that has one of `needs`: roles, or plain keys. With none, it is the widest row.
    `roles` are the task's own; a table of photos has the shared roles too. `only` drops all other columns.
    `name` is what messages call a DataFrame.
    """
    if isinstance(source, pd.DataFrame):
        folder = Path()
    else:
        source = Path(source)
        name, folder = str(source), source.parent
    try:
        header = the_header(name, sheets_of(source), needs)
        body = read_body(name, header, only)
    except (OSError, ValueError, KeyError, BadZipFile, SyntaxError, zlib.error, csv.Error) as error:
        raise QuadratError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    needed = [need for need in (*needs, *only) if isinstance(need, Role) and need not in SHARED_ROLES]
    shared = SHARED_ROLES if PHOTO in needs else [role for role in SHARED_ROLES if role in (*needs, *only)]
    table = Table(name, folder, body, [*roles, *needed, *shared], header.sheet.usual_mark)
    if table.is_results and isinstance(source, pd.DataFrame):
        return table
    body = written_out(body, table, table.names_a_photo)
    table = Table(name, folder, body, table.known_roles, header.sheet.usual_mark)
    table.announce()
    if filled := [f"'{table.headers[key]}'" for key in body.filled]:
        table.say(f"blanks in {some(filled)} repeat the row above.")
    if body.footers:
        table.say(f"{count(len(body.footers), 'row')} of totals or notes left out ({some(body.footers)}).")
    return table
