"""What a report is made of, and its HTML. The template escapes all text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.outputs.rule import check_replaceable, new_output
from quadrat.version import __version__

_MOST_COLUMNS = 10


@dataclass(frozen=True)
class Picture:
    source: str | None  # a data URI
    title: str
    text: str = ""
    flag: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    chart: str = ""  # a data URI
    table: list[list[str]] = field(default_factory=list)  # the first row is the header
    pictures: list[Picture] = field(default_factory=list)
    key: dict[str, str] = field(default_factory=dict)  # colours by name
    picture_size: Literal["small", "large", "full"] = "small"  # several to a row, two, or one


@dataclass(frozen=True)
class Page:
    title: str
    facts: list[tuple[str, str]]  # a figure, and what it is
    sections: list[Section]


def number(value: float, layout: str = ",.0f") -> str:
    return "–" if pd.isna(value) else format(value, layout)


def _in_parts(table: list[list[str]]) -> list[list[list[str]]]:
    """A table that is too wide for paper as several, which each repeat its first column."""
    if not table:
        return []
    others = range(1, len(table[0]))
    parts = np.array_split(others, max(1, math.ceil(len(others) / _MOST_COLUMNS)))
    return [[[row[0], *(row[column] for column in part)] for row in table] for part in parts]


def _with_unbroken_dates(text: str) -> Markup:
    """A browser would end a line at a date's hyphen."""
    return Markup(re.sub(r"(?<!\S)\d{4}-\d\d-\d\d\b", r"<time>\g<0></time>", str(escape(text))))


def check_report(path: PathLike, overwrite: bool) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).is_dir():
        raise QuadratError(f"{path}: the name of a report must end in .html.")
    check_replaceable(path, overwrite)
    return Path(path)


def write_page(page: Page, path: Path, models: Sequence[str]) -> None:
    templates = Environment(loader=PackageLoader("quadrat.reports", "."), autoescape=True, trim_blocks=True)
    with new_output(path) as scratch:
        scratch.write_text(
            templates.get_template("report.html").render(
                page=page,
                in_parts=_in_parts,
                unbroken=_with_unbroken_dates,
                models=models,
                version=__version__,
            ),
            encoding="utf-8",
        )
