"""What a report is made of, and its HTML. The template escapes all text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike, atomic
from quadrat.version import __version__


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


@dataclass(frozen=True)
class Page:
    title: str
    facts: list[tuple[str, str]]  # a figure, and what it is
    sections: list[Section]


def number(value: float, layout: str = ",.0f") -> str:
    return "–" if pd.isna(value) else format(value, layout)


def check_report(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).is_dir():
        raise QuadratError(f"{path}: the name of a report must end in .html.")
    return Path(path)


def write_page(page: Page, path: Path, models: Sequence[str]) -> None:
    templates = Environment(loader=PackageLoader("quadrat.reports", "."), autoescape=True, trim_blocks=True)
    with atomic(path) as scratch:
        scratch.write_text(
            templates.get_template("report.html").render(page=page, models=models, version=__version__),
            encoding="utf-8",
        )
