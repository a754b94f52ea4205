"""Tables for people. Cells are plain text, never markup."""

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from quadrat.io.card import ScoreSheet
from quadrat.io.results import to_csv

_NOT_FOR_TERMINAL = re.compile(
    r"^(model|taken|latitude|longitude|best_box|[xy][1-4])$"
    r"|^visit_sd_|_on_map$"
    r"|^(?!total).*_(g|kg_ha)_(low|high)$"  # the intervals of a sward's components
)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[str] = ()) -> None:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, show_header=any(header)
    )
    for name in header:
        table.add_column(Text(name), justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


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
    filled = results.dropna(axis="columns", how="all") if len(results) else results
    hidden = [name for name in filled if _NOT_FOR_TERMINAL.search(str(name))]
    if any(str(name).endswith("_kg_ha") for name in filled):
        hidden += [name for name in filled if str(name).endswith("_g")]
    if "prior" not in filled:
        hidden.append("raw_score")
    print_frame(filled.drop(columns=hidden, errors="ignore"))
    if "model" in filled:
        print(f"Model: {', '.join(filled['model'].dropna().unique())}. For every column, use -o FILE.")


def print_frame(frame: pd.DataFrame) -> None:
    names = [str(name) for name in frame.columns]
    header = [_title(name) for name in names]
    is_numeric = [pd.api.types.is_numeric_dtype(frame[name]) for name in names]
    rows = (list(map(_cell, names, row)) for row in frame.itertuples(index=False))
    print_table(header, rows, right=list(compress(header, is_numeric)))


def _title(name: str) -> str:
    if end := re.search(r"_(low|high)$", name):
        return f"90%\n{end[1]}"
    return name.replace("_kg_ha_day", "\nkg/ha/day").replace("_kg_ha", "\nkg/ha").replace("_percent", "\n%")


def _cell(name: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float) and "_kg_ha" in name:
        return f"{value:.0f}"
    if isinstance(value, float) and re.search(r"_(g|percent)(_low|_high)?$", name):
        return f"{value:.1f}"
    return str(value)
