"""The columns that every task's results share: photo, status, the user's columns, and EXIF."""

from collections.abc import Callable, Sequence
from datetime import date
from itertools import dropwhile, takewhile
from typing import Any

import pandas as pd

from quadrat.io.photos.photo import Photo
from quadrat.io.tables.cells import Cell, as_text, numbers_if_unchanged
from quadrat.io.tables.columns import column_key
from quadrat.io.tables.shared_roles import DATE
from quadrat.run.copies import copied_from
from quadrat.run.days import wrongly_filled
from quadrat.run.sources import Entry, tables_of
from quadrat.run.visits import typed_positions

OK = "ok"
# Statuses of photos that were read and measured, but are in doubt. A colon and the reason follow.
UNFAMILIAR, OUTSIDE_RANGE, COPY = "unfamiliar", "outside range", "copy"
ROUGH = "rough"  # at an unknown scale, with an interval that allows for it


def is_measured(status: str) -> bool:
    return status.partition(":")[0] in (OK, UNFAMILIAR, OUTSIDE_RANGE, ROUGH, COPY)


def is_trusted(status: str) -> bool:
    """Whether a row counts in means and in published records."""
    return status.partition(":")[0] in (OK, OUTSIDE_RANGE, ROUGH)


def result_table(
    entries: Sequence[Entry],
    photos: Sequence[Photo | None],
    statuses: Sequence[str],
    numbers: pd.DataFrame,
    is_label: Callable[[str], bool],
) -> pd.DataFrame:
    """`is_label` tells the keys of the user's columns that could be mistaken for results."""
    first = pd.DataFrame(
        {"photo": [entry.name for entry in entries], "status": _statuses(entries, photos, statuses)}
    )
    given = _given_columns(entries)
    for place in wrongly_filled(entries, photos):
        if (table := entries[place].listing) and (column := table.get(DATE)):
            given.loc[place, column.header] = None
    reserved = {"photo", "status", "model", *map(column_key, numbers.columns)}
    if all(entry.listing and entry.listing.is_results and "model" in entry.columns for entry in entries):
        # An earlier run's answers are replaced. Those that this run does not give are marked as input.
        reserved |= _earlier_answers(entries[0], numbers)
        given = given.drop(columns=["status", "model", *numbers.columns], errors="ignore")
    for header in list(given.columns):
        if column_key(header) in reserved or is_label(column_key(header)):
            renamed = f"input_{header}"
            while renamed in given:
                renamed = f"input_{renamed}"
            given = given.rename(columns={header: renamed})
    exif = _exif_columns(entries, photos)
    for header in given.columns:
        if column_key(header) == "taken":
            exif = exif.drop(columns="taken", errors="ignore")
        elif column_key(header) in exif:  # which holds the typed angle wherever there is one
            given[header] = exif.pop(column_key(header))
    return pd.concat([first, given, numbers, exif], axis="columns")


def _earlier_answers(entry: Entry, numbers: pd.DataFrame) -> set[str]:
    """In a table of results they lie between the user's columns and `model`."""
    from_first = dropwhile(lambda header: header not in numbers, entry.columns)
    roles = entry.listing.roles if entry.listing else {}
    return {
        column_key(header)
        for header in takewhile(lambda header: header != "model", from_first)
        if not roles.get(header)
    }


def _statuses(entries: Sequence[Entry], photos: Sequence[Photo | None], statuses: Sequence[str]) -> list[str]:
    worded = []
    for original, status in zip(copied_from(entries, photos), statuses, strict=True):
        if original and is_trusted(status):
            rest = "" if status == OK else f"; {status}"
            status = f"{COPY}: the same photo as {original.name}{rest}"
        worded.append(status)
    return worded


def _exif_columns(entries: Sequence[Entry], photos: Sequence[Photo | None]) -> pd.DataFrame:
    """Those that any photo has. A position in the table outranks the photo's own."""
    columns = pd.DataFrame(index=range(len(entries)))
    if any(photo and photo.taken for photo in photos):
        columns["taken"] = pd.to_datetime(pd.Series([photo.taken if photo else None for photo in photos]))
    if any(photo and photo.position for photo in photos):
        positions = [
            typed or (photo and photo.position) or (None, None)
            for typed, photo in zip(typed_positions(entries), photos, strict=True)
        ]
        columns[["latitude", "longitude"]] = pd.DataFrame(positions, dtype=float).round(7)
    return columns


def _given_columns(entries: Sequence[Entry]) -> pd.DataFrame:
    """The user's columns, of the types that they came in."""
    headers = dict.fromkeys(header for entry in entries for header in entry.columns)
    tables = tables_of(entries)
    places = {table: {row: place for place, row in enumerate(table.rows)} for table in tables}

    def cell(entry: Entry, header: str, key: str) -> Cell:
        text = entry.columns.get(header, "")
        if entry.listing and (column := entry.listing.columns.get(key)):
            typed = column.cells[places[entry.listing][entry.row]]
            if as_text(typed) == text:
                return typed
        return text or None

    keys = {header: column_key(header) for header in headers}
    columns = {
        header: _typed([cell(entry, header, key) for entry in entries]) for header, key in keys.items()
    }
    return pd.DataFrame(columns, index=range(len(entries)))


def _typed(cells: list[Any]) -> pd.Series[Any]:
    filled = [cell for cell in cells if cell is not None]
    if filled and all(isinstance(cell, date) and not getattr(cell, "tzinfo", None) for cell in filled):
        return pd.to_datetime(pd.Series(cells))
    if filled and all(isinstance(cell, int | float) for cell in filled):
        return pd.Series(cells, dtype=object).convert_dtypes()
    return numbers_if_unchanged(pd.Series([as_text(cell) for cell in cells], dtype="str"))
