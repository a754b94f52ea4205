"""Results and scores, laid out for people."""

import re
import sys
from collections.abc import Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rich.cells import cell_len

from quadrat.cli.terminal import console, print_table
from quadrat.io.models.card import ScoreSheet
from quadrat.io.tables.results import to_csv

_GAP, _WIDEST_TEXT = 2, 32  # in characters. Longer text wraps.
_NOT_FOR_TERMINAL = re.compile(
    r"^(model|taken|latitude|longitude|best_box|[xy][1-4])$"
    r"|^visit_sd_|_on_map$"
    r"|^(?!total).*_(g|kg_ha)_(low|high)$"  # the intervals of a sward's components
)


def print_scores(sheet: ScoreSheet) -> None:
    print(sheet.headline)
    if sheet.rows:
        print()
        print_table(sheet.rows[0], sheet.rows[1:], right=sheet.rows[0][1:])


def print_results(results: pd.DataFrame) -> None:
    """CSV for a pipe. For a terminal, what fits on it: one unit, and no bookkeeping."""
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(to_csv(results).encode())
        return
    is_blank = (results.isna() | results.eq("")).all()
    filled = results.loc[:, ~is_blank] if len(results) else results
    hidden = [name for name in filled if _NOT_FOR_TERMINAL.search(str(name))]
    if any(str(name).endswith("_kg_ha") for name in filled):
        hidden += [name for name in filled if str(name).endswith("_g")]
    if "prior" not in filled:
        hidden.append("raw_score")
    print_frame(filled.drop(columns=hidden, errors="ignore"))
    if "model" in filled:
        print(f"Model: {', '.join(filled['model'].dropna().unique())}. For every column, use -o FILE.")


def print_frame(frame: pd.DataFrame) -> None:
    """Columns that do not fit go on in another table below, since a folded number would be misread."""
    columns = [[_title(str(name)), *(_cell(str(name), value) for value in frame[name])] for name in frame]
    right = [column[0] for column, name in zip(columns, frame, strict=True) if is_numeric_dtype(frame[name])]
    first, *others = columns
    parts: list[list[list[str]]] = [[first]]
    groups: list[list[list[str]]] = []  # a figure stays beside its interval
    for column in others:
        if not (groups and column[0].startswith("90%")):
            groups.append([])
        groups[-1].append(column)
    for group in groups:
        if sum(map(_width, [*parts[-1], *group])) > console().width and len(parts[-1]) > 1:
            parts.append([first])
        parts[-1] += group
    for part in parts:
        if part is not parts[0]:
            print()
        header, *rows = zip(*part, strict=True)
        print_table(header, rows, right)


def _width(column: Sequence[str]) -> int:
    return _GAP + min(_WIDEST_TEXT, max(cell_len(line) for cell in column for line in cell.split("\n")))


def _title(name: str) -> str:
    if end := re.search(r"_(low|high)$", name):
        return f"90%\n{end[1]}"
    units = {"_kg_ha_day": "\nkg/ha/day", "_kg_ha": "\nkg/ha", "_percent_": "\n% ", "_percent": "\n%"}
    for ending, unit in units.items():
        name = name.replace(ending, unit)
    return name


def _cell(name: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float) and "_kg_ha" in name:
        return f"{value:.0f}"
    if isinstance(value, float) and re.search(r"_(g|percent|from|to|change|feed)(_low|_high)?$", name):
        return f"{value:.1f}"
    return f"{value:.2f}" if isinstance(value, float) and name.endswith("_m2") else str(value)
