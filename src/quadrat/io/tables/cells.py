"""The values in a table's cells, and numbers as people type them. One that could be two is never guessed."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd

Cell = str | int | float | bool | date | datetime | None  # None is an empty cell

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "."})
_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")  # 1 234 and 1'234
_NUMBER_AND_UNIT = re.compile(r"[-+−<>~]?[\d.,' ]*\d\.?([eE][-+]?\d+)?\s*(%|°|[a-zA-Z][a-zA-Z/ ]{0,7})?")
_FORMULA = re.compile(r"(?![-+]?[\d.,]*$)[=+\-@\t\r]")


def to_cell(value: Any) -> Cell:
    """A value from a file or a DataFrame as a plain Python one, of the same kind."""
    if isinstance(value, str):
        return unescaped(value.strip()) or None
    if pd.isna(value) is True:
        return None
    if isinstance(value, pd.Timestamp):
        return value.to_pydatetime(warn=False)
    if isinstance(value, np.floating):
        return float(str(value))  # a float32's 0.1 stays 0.1
    if isinstance(value, np.integer | np.bool_):
        value = value.item()
    return value if isinstance(value, int | float | date) else str(value)


def escaped(cell: Any) -> Any:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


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
        return bool(_NUMBER_AND_UNIT.fullmatch(cell))
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _read_number(text: str, decimal: str) -> float | None:
    mark, thousands = (r"\.", ",") if decimal == "." else (",", r"\.")
    text = _SPACES.sub("", text).replace("−", "-")
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    if not re.fullmatch(rf"[-+]?({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d{{1,2}})?", text):
        return None
    return float(re.sub(thousands, "", text).replace(",", "."))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove to be in use: 1,5 proves one and 1,500 does not."""
    marks = set()
    for text in texts:
        fits = [mark for mark in ".," if _read_number(text, mark) is not None]
        if len(fits) == 1:
            marks.update(fits)
    return marks


def parse_number(cell: Cell, marks: set[str]) -> float:
    """NaN for a blank. Only text is parsed; `marks` are the decimal marks known to be in use around it."""
    if is_blank(cell):
        return math.nan
    if isinstance(cell, int | float) and not isinstance(cell, bool) and math.isfinite(cell):
        return float(cell)
    text = as_text(cell)
    by_mark = {mark: value for mark in ".," if (value := _read_number(text, mark)) is not None}
    if not by_mark and text.startswith("="):
        raise ValueError(
            f"the formula '{text}' has no saved value: open the file in a spreadsheet and save it"
        )
    if not by_mark:
        raise ValueError(f"'{text}' is not a number")
    values = set(by_mark.values())
    if len(values) == 1:
        return values.pop()
    if len(marks) == 1:
        return by_mark[next(iter(marks))]
    raise ValueError(
        f"'{text}' could be {min(values):g} or {max(values):g}: "
        "leave out the thousands separator, or add a decimal place"
    )


def parse_degrees(cell: Cell, sides: str) -> float:
    """An angle such as -41.5, 41,5 S or 41°30'00"S. `sides` is "NS" or "EW". NaN for a blank."""
    if is_blank(cell):
        return math.nan
    limit, part = 90 if sides == "NS" else 180, r"(\d+(?:\.\d+)?(?:E[-+]\d+)?)"
    text = as_text(cell).upper().replace(",", ".").replace("−", "-")  # no angle is in the thousands
    gap = r"[°º'\u2032\u2019\"″”: ]"
    match = re.fullmatch(rf"([-+{sides}]?) ?{part}(?:{gap}+{part}(?:{gap}+{part})?)?{gap}*([{sides}]?)", text)
    if match:
        parts = [float(number or 0) for number in match.group(2, 3, 4)]
        degrees = parts[0] + parts[1] / 60 + parts[2] / 3600
        if degrees <= limit and max(parts[1:]) < 60:
            is_negative = {match[1], match[5]} & {"-", sides[1]}
            return -degrees if is_negative else degrees
    raise ValueError(f"'{as_text(cell)}' is not in decimal degrees, from -{limit} to {limit}")


def numbers_if_unchanged(texts: pd.Series[str]) -> pd.Series[Any]:
    """Text becomes numbers, unless that would change a cell, as it would plot 007 or 1.10."""
    with suppress(ValueError, TypeError):
        numbers = pd.to_numeric(texts.mask(texts == ""), dtype_backend="numpy_nullable")
        spelt, typed = numbers.dropna().astype(str).str.removesuffix(".0"), texts[texts != ""]
        if len(typed) and spelt.equals(typed.str.removesuffix(".0")) and spelt.nunique() == typed.nunique():
            return numbers
    return texts
