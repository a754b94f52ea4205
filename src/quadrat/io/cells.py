"""Numbers and dates as people type them. A cell that could mean two things is never guessed."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta

from dateutil import parser

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "."})
_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")  # 1 234 and 1'234
_SHORT_YEAR = re.compile(r"([0-3]\d)[-.]?\d\d[-.]?(\d\d)")
_OLD_YEAR = 14  # few field photos are older, so 24-03-05 may well be from 2024
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?\d{2,4}\b")


Cell = str | int | float | bool | date | datetime | None  # None is an empty cell


def is_blank(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and cell.lower() in BLANKS)


def as_text(cell: Cell) -> str:
    """As a spreadsheet shows it."""
    if isinstance(cell, datetime) and cell.time() == time() and not cell.tzinfo:
        return cell.date().isoformat()
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def looks_like_number(cell: Cell) -> bool:
    """A number, perhaps with a short unit after it."""
    if isinstance(cell, str):
        return bool(
            re.fullmatch(r"[-+−<>~]?[\d.,' ]*\d\.?([eE][-+]?\d+)?\s*(%|°|[a-zA-Z][a-zA-Z/ ]{0,7})?", cell)
        )
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _read_number(cell: str, decimal: str) -> float | None:
    mark, thousands = (r"\.", ",") if decimal == "." else (",", r"\.")
    cell = _SPACES.sub("", cell).replace("−", "-")
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    if not re.fullmatch(rf"[-+]?({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d{{1,2}})?", cell):
        return None
    return float(re.sub(thousands, "", cell).replace(",", "."))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove to be in use: 1,5 proves one and 1,500 does not."""
    marks = set()
    for cell in cells:
        fits = [mark for mark in ".," if _read_number(cell, mark) is not None]
        if len(fits) == 1:
            marks.update(fits)
    return marks


def parse_number(cell: str, marks: set[str]) -> float:
    """NaN for a blank. `marks` are the decimal marks known to be in use around the cell."""
    if is_blank(cell):
        return math.nan
    requests = {mark: value for mark in ".," if (value := _read_number(cell, mark)) is not None}
    if not requests:
        raise ValueError(f"'{cell}' is not a number")
    values = set(requests.values())
    if len(values) == 1:
        return values.pop()
    if len(marks) == 1:
        return requests[next(iter(marks))]
    raise ValueError(
        f"'{cell}' could be {min(values):g} or {max(values):g}: "
        "leave out the thousands separator, or add a decimal place"
    )


def day_orders(cells: Iterable[str]) -> set[bool]:
    """What these cells prove about the order: True for day first (25/3/24), False for month first."""
    pairs = [(int(match[1]), int(match[3])) for cell in cells if (match := _YEAR_LAST.match(cell))]
    return {first > 12 for first, second in pairs if max(first, second) > 12}


def parse_date(cell: str, orders: set[bool]) -> date | None:
    """None for a blank. `orders` come from `day_orders` on the cell's column."""
    if is_blank(cell):
        return None
    if re.fullmatch(r"[3-6]\d{4}(\.\d+)?", cell):  # a spreadsheet's day number
        return date(1899, 12, 30) + timedelta(days=int(float(cell)))
    if (short := _SHORT_YEAR.fullmatch(cell)) and int(short[1]) > _OLD_YEAR >= int(short[2]):
        raise ValueError(f"'{cell}' could start or end with its year: write it as year-month-day, in full")
    day_first = False
    if match := _YEAR_LAST.match(cell):
        known = day_orders([cell]) or ({True} if match[2] == "." else orders)
        if len(known) != 1 and int(match[1]) != int(match[3]):
            raise ValueError(f"'{cell}' could be day/month or month/day: write it as year-month-day")
        day_first = True in known
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", cell)  # as EXIF writes it
    try:
        # Two defaults, so that a missing day or year shows rather than being filled in.
        dates = {
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        }
    except (ValueError, OverflowError):
        dates = set()
    if len(dates) != 1:
        raise ValueError(f"'{cell}' is not a date")
    return dates.pop()
