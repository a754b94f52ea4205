"""When and where each photo was taken, as far as its table says."""

import calendar
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from quadrat.io.tables.cells import is_blank
from quadrat.io.tables.dates import local_days
from quadrat.io.tables.positions import read_positions
from quadrat.io.tables.shared_roles import DATE, DAY, MONTH, YEAR
from quadrat.io.tables.table import Table
from quadrat.run.sources import Entry, tables_of

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


@dataclass(frozen=True)
class Visit:
    """Where and when one photo was taken. Empty text is unknown. `run.groups` fills in all of it."""

    day: date | None = None
    position: tuple[float, float] | None = None  # latitude, longitude
    farm: str = ""  # or site
    paddock: str = ""
    plot: str = ""  # with its block or transect, and its subplot
    period: str = ""  # a year, a season or a round, which tells visits apart where there is no day
    group: str = ""  # what a mean is taken over: the paddock or else the plot, with its farm among several
    plot_name: str = ""  # the plot, with as much of its farm and paddock as tells it from the others

    @property
    def when(self) -> str:
        """The same for the photos of one visit to a place, and for no others."""
        return self.day.isoformat() if self.day else self.period


def column_of(entries: Sequence[Entry], read: Callable[[Table], Iterable[Any] | None]) -> list[Any]:
    """For each entry, its row of what `read` makes of its table. Every problem is raised at once."""
    values: dict[Table | None, dict[int, Any]] = {None: {}}
    for table in tables_of(entries):
        column = read(table)
        table.check()
        values[table] = {} if column is None else dict(zip(table.rows, column, strict=True))
    return [values[entry.listing].get(entry.row) for entry in entries]


def read_visits(entries: Sequence[Entry]) -> list[Visit]:
    """The day and the position that the tables give, checked before any photo is measured."""
    days = column_of(entries, read_days)
    return [Visit(day, position) for day, position in zip(days, typed_positions(entries), strict=True)]


def typed_positions(entries: Sequence[Entry]) -> list[tuple[float, float] | None]:
    return [
        None if angles is None or np.isnan(angles).any() else (float(angles[0]), float(angles[1]))
        for angles in column_of(entries, read_positions)
    ]


def read_days(table: Table, any_order: bool = False) -> list[date | None] | None:
    """The day of each row, from a date column or from year, month and day; None for a table with neither."""
    if column := table.get(DATE):
        moments = table.moments(column.key, any_order)
        is_utc = any(moment and moment.tzinfo for moment in moments)
        positions = read_positions(table) if is_utc else None
        return local_days(moments, [np.nan] * len(moments) if positions is None else list(positions[:, 1]))
    year, month, day = table.get(YEAR), table.get(MONTH), table.get(DAY)
    if not (year and month and day):
        return None
    days: list[date | None] = []
    for row, *parts in table.text[[year.key, month.key, day.key]].itertuples():
        try:
            days.append(None if all(map(is_blank, parts)) else _day_of(*parts))
        except ValueError:
            table.complain(row, day.key, f"'{'-'.join(parts)}' is not a year, a month and a day")
            days.append(None)
    return days


def _day_of(year: str, month: str, day: str) -> date:
    century = 2000 if len(year) == 2 else 0
    return date(century + int(year), _MONTHS.get(month[:3].lower()) or int(month), int(day))
