"""Dates as people type them. One that could be two days is never guessed."""

import re
import warnings
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Literal

from dateutil import parser

from quadrat.io.tables.cells import Cell, as_text, is_blank

Order = Literal["dmy", "mdy", "ymd"]

_THREE_NUMBERS = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d/-])\.?(.*)")
_SIX_DIGITS = re.compile(r"(\d\d)()(\d\d)(\d\d)()")
_YEAR_FIRST = re.compile(r"(?:19|20)\d\d([-/.:_])\d\d?\1\d\d?(?!\d)")
_MONTH_NAME = re.compile(r"(?i)(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_DAY_NUMBER = re.compile(r"[3-6]\d{4}(\.\d+)?")  # as a spreadsheet counts days
_OLDEST_YEAR = 10  # nobody writes a year before 2010 first and in two digits
_LONGEST_PAUSE, _LONGEST_OUTING = timedelta(hours=6), timedelta(hours=16)


def looks_like_date(cell: Cell) -> bool:
    """Whether a cell is a date on its own evidence. A bare number never is."""
    if not isinstance(cell, str):
        return isinstance(cell, date)
    if _THREE_NUMBERS.fullmatch(cell):
        return bool(_readings(cell))
    if not (_YEAR_FIRST.match(cell) or _MONTH_NAME.search(cell)):
        return False
    return _parsed(cell) is not None


def _readings(text: str) -> dict[Order, date]:
    """What a date in three short numbers could be, in each order that makes sense of it."""
    match = _THREE_NUMBERS.fullmatch(text) or _SIX_DIGITS.fullmatch(text)
    if not match:
        return {}
    first, middle, last = int(match[1]), int(match[3]), int(match[4])
    this_year = date.today().year
    year = last if last > 99 else 2000 + last if last < 70 else 1900 + last
    candidates: dict[Order, tuple[int, int, int]] = {"dmy": (year, middle, first)}
    if match[2] != "." or middle > 12:  # with dots, the day comes first
        candidates["mdy"] = (year, first, middle)
    if last <= 31 and _OLDEST_YEAR <= first <= this_year % 100:
        candidates["ymd"] = (2000 + first, middle, last)
    readings = {}
    for order, parts in candidates.items():
        try:
            if last > 99 or parts[0] <= this_year:
                readings[order] = date(*parts)
        except ValueError:
            continue
    return readings


def possible_orders(cells: Iterable[Cell]) -> set[Order]:
    """The orders that make sense of every one of a column's cells: 25/3/2024 rules out month first."""
    orders: set[Order] = {"dmy", "mdy", "ymd"}
    for cell in cells:
        if readings := _readings(as_text(cell)):
            orders &= readings.keys()
    return orders


def parse_moment(cell: Cell, orders: set[Order]) -> datetime | None:
    """None for a blank, and midnight for a date without a time. `orders` are those of the cell's column."""
    if is_blank(cell):
        return None
    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    text = as_text(cell)
    if _DAY_NUMBER.fullmatch(text):
        return datetime(1899, 12, 30) + timedelta(days=float(text))
    if re.fullmatch(r"1\d{9}(\d{3})?", text):  # seconds or milliseconds since 1970
        return datetime.fromisoformat("1970-01-01T00:00Z") + timedelta(seconds=int(text[:10]))
    moment = None
    if match := _THREE_NUMBERS.fullmatch(text) or _SIX_DIGITS.fullmatch(text):
        if readings := _readings(text):
            moment = _parsed(f"{_the_one_day(text, readings, orders)} {match[5]}")
    else:
        moment = _parsed(text)
    if moment is None:
        raise ValueError(f"'{text}' is not a date")
    return moment


def _the_one_day(text: str, readings: dict[Order, date], orders: set[Order]) -> date:
    possible = {order: day for order, day in readings.items() if order in orders} or readings
    if len(set(possible.values())) == 1:
        return next(iter(possible.values()))
    if "ymd" in possible:
        raise ValueError(f"'{text}' could start or end with its year: write it as year-month-day, in full")
    raise ValueError(f"'{text}' could be day/month or month/day: write it as year-month-day")


def _parsed(text: str) -> datetime | None:
    text = re.sub(r"^(\d{4})[:_.](\d\d?)[:_.]", r"\1-\2-", text)  # as EXIF and file names write it
    try:
        with warnings.catch_warnings(action="ignore"):  # a zone such as AEST marks a local time: all is well
            # Two defaults, so that a missing day or year shows rather than being filled in.
            one, other = (parser.parse(text, default=datetime(*day)) for day in [(2000, 1, 1), (2004, 3, 3)])
    except ValueError, OverflowError:
        return None
    return one if one == other else None


def local_days(moments: Sequence[datetime | None], longitudes: Sequence[float]) -> list[date | None]:
    """The day of each moment in the field, where a morning's work may cross midnight in UTC.

    A UTC stamp is moved to the sun's time at its longitude (NaN if unknown). Stamps that still run on
    across midnight are one outing, and get the day on which it ended.
    """
    clocks = [
        None if moment is None else _local_clock(moment, longitude)
        for moment, longitude in zip(moments, longitudes, strict=True)
    ]
    outings: list[list[datetime]] = []
    for clock in sorted({clock for clock in clocks if clock and clock.time() != time()}):
        if not outings or clock - outings[-1][-1] > _LONGEST_PAUSE:
            outings.append([])
        outings[-1].append(clock)
    days = {
        clock: outing[-1].date()
        for outing in outings
        if outing[-1] - outing[0] < _LONGEST_OUTING
        for clock in outing
    }
    return [None if clock is None else days.get(clock, clock.date()) for clock in clocks]


def _local_clock(moment: datetime, longitude: float) -> datetime:
    clock = moment.replace(tzinfo=None)
    if moment.utcoffset() != timedelta(0):
        return clock
    shift = timedelta(hours=longitude / 15) if abs(longitude) <= 180 else timedelta(0)
    return clock + shift + timedelta(microseconds=1)  # 00:00Z is a time of day, unlike a bare date
