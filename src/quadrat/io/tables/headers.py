"""Where a table is on its sheet: the header, which may lie below titles and take two rows, and the body."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from quadrat.errors import QuadratError, raise_all
from quadrat.io.tables.cells import as_text, is_blank, looks_like_number
from quadrat.io.tables.columns import Column, Name, column_key
from quadrat.io.tables.dates import looks_like_date
from quadrat.io.tables.roles import Fit, Role, current_options
from quadrat.io.tables.sheets import Row, Sheet, check_size

_HEADER_WITHIN = 30  # rows of titles and notes that may stand above the header


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    number: int  # of its last row, counted from 1
    cells: list[str]
    is_named: bool  # whether a header cell gave it away, and not only the values below

    @property
    def strength(self) -> tuple[bool, int]:
        return self.is_named, sum(map(bool, self.cells))


@dataclass(frozen=True)
class Body:
    rows: list[int]  # as the user sees them
    columns: list[Column]
    filled: dict[str, list[int]] = field(default_factory=dict)  # by key, the rows that repeat the one above
    footers: list[int] = field(default_factory=list)  # rows that were left out


class NoHeaderError(QuadratError):
    """The file could be read, but is not the table that was looked for."""


def the_header(name: str, sheets: Sequence[Sheet], needs: Sequence[Role | str]) -> Header:
    """The header that has one of `needs`, which are roles or plain keys."""
    found = [header for sheet in sheets if (header := _find_header(sheet, _test_for(needs)))]
    if not found:
        need = needs[0] if needs else "named"
        if isinstance(need, str):
            raise NoHeaderError(f"{name} has no header row with a '{need}' column.")
        raise NoHeaderError(
            f"{name} has no header row with a '{need.name}' column. "
            f"If it has another header, add --column {need.name}=HEADER."
        )
    best = max(found, key=lambda header: header.strength)
    titles = [f"'{one.sheet.title}'" for one in found if one.sheet.title and one.is_named == best.is_named]
    if len(titles) > 1:
        raise QuadratError(
            f"{name}: the sheets {' and '.join(titles)} could each be the table. "
            "Join them, or hide the others."
        )
    return best


def _test_for(wanted: Sequence[Role | str]) -> Callable[[Column], bool]:
    """Whether a column is one of these, or the user says that it is. With none listed, every column is."""
    roles = [item for item in wanted if isinstance(item, Role)]
    keys = {item for item in wanted if isinstance(item, str)}
    names = keys | {role.name for role in roles}
    keys |= {column_key(choice.header) for choice in current_options().choices if choice.role in names}

    def is_wanted(column: Column) -> bool:
        return not wanted or column.key in keys or any(role.fit(column) > Fit.DOUBTFUL for role in roles)

    return is_wanted


def _find_header(sheet: Sheet, is_needed: Callable[[Column], bool]) -> Header | None:
    """The widest row of words that heads a needed column, judged by its header or else by its values."""
    top: list[Row] = []
    with suppress(csv.Error):  # as under the wrong delimiter
        top.extend(islice(sheet.rows(), _HEADER_WITHIN + 10))
    found = []
    for place, row in enumerate(top[: 1 if sheet.has_header_first else _HEADER_WITHIN]):
        for position, cell in enumerate(row):
            if not isinstance(cell, str) or cell.endswith(":") or re.search(r"[;\t|]", cell):
                continue
            below = (other[position] for other in top[place + 1 :] if position < len(other))
            next_value = next((value for value in below if value is not None), None)
            is_named = is_needed(Column(column_key(cell), cell))
            starts_here = is_needed(Column("", "", (next_value,))) and not is_needed(Column("", "", (cell,)))
            if is_named or (starts_here and _is_wordy(row)):
                found.append((Header(sheet, place + 1, [as_text(cell) for cell in row], is_named), position))
    if not found:
        return None
    header, position = max(found, key=lambda candidate: candidate[0].strength)
    return header if sheet.has_header_first else _with_second_row(header, top, position)


def _is_wordy(row: Row) -> bool:
    return not any(looks_like_number(cell) or looks_like_date(cell) for cell in row)


def _with_second_row(header: Header, top: list[Row], position: int) -> Header:
    """Join 'Dry weight (g)' with 'Clover' and 'Grass' under it, or a header with a row of units."""
    place = header.number - 1

    def spread(number: int) -> list[str]:
        cells = [as_text(cell) for cell in top[number]]
        for (first, left), (last, right) in header.sheet.merged:
            if first <= number <= last and left < len(cells):
                cells[left : right + 1] = [cells[left]] * len(cells[left : right + 1])
        return cells

    def is_header_row(number: int) -> bool:
        row = top[number] if 0 <= number < len(top) else []
        beside = as_text(row[position]) if position < len(row) else ""
        return any(row) and _is_wordy(row) and beside in ("", header.cells[position])

    def heads_numbers(column: int) -> bool:
        below = tuple(row[column] for row in top[place + 2 :] if column < len(row))
        return Column("", "", below).holds_numbers

    if is_header_row(place + 1) and any(
        not is_blank(cell) and (heads_numbers(column) or not Name.of(as_text(cell)).words)
        for column, cell in enumerate(top[place + 1])
    ):
        upper, lower, number = spread(place), spread(place + 1), header.number + 1
    elif is_header_row(place - 1) and any(
        first == place - 1 and right > left for (first, left), (_, right) in header.sheet.merged
    ):
        upper, lower, number = spread(place - 1), header.cells, header.number
    else:
        return header
    cells, group = [], ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        if above:
            group = above if below and below != above else ""
        elif header.sheet.merged:
            group = ""  # only where merging is lost, as in CSV, does a blank continue the group to its left
        repeats_unit = not Name.of(below).words and Name.of(above).unit
        cells.append(f"{group} {below}".strip() if below and not repeats_unit else above)
    return Header(header.sheet, number, cells, header.is_named)


def read_body(name: str, header: Header, only: Sequence[Role | str]) -> Body:
    """The filled rows below the header: all of their columns, or `only` some."""
    is_wanted = _test_for(only)
    keys = [column_key(cell) for cell in header.cells]
    places = [place for place, key in enumerate(keys) if key and is_wanted(Column(key, header.cells[place]))]
    for place in places:
        if keys.count(keys[place]) > 1:
            raise QuadratError(f"{name}, row {header.number}: two columns are named '{header.cells[place]}'.")
    width, repeated = len(keys), [cell or None for cell in header.cells]
    kept: dict[int, Row] = {}
    problems = []
    for number, row in enumerate(islice(header.sheet.rows(), header.number, None), start=header.number + 1):
        check_size(name, cells=len(kept) * len(places))
        row = row + [None] * (width - len(row))
        cells = [row[place] for place in places]
        if not header.sheet.title and any(cell is not None for cell in row[width:]):
            problems.append(
                f"{name}, row {number}: more cells than the header has columns "
                "(a comma inside a number or a name needs quotes)"
            )
        elif any(cell is not None for cell in cells) and row[:width] != repeated:
            kept[number] = cells
    raise_all(problems)
    if not kept:
        raise QuadratError(f"{name} has no rows below its header.")
    by_column = zip(*kept.values(), strict=True)
    columns = [
        Column(keys[place], header.cells[place], cells)
        for place, cells in zip(places, by_column, strict=True)
    ]
    return Body(list(kept), columns)
