"""A table on the terminal. Cells are plain text, never markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[str] = ()) -> None:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, show_header=any(header)
    )
    for name in header:
        is_number = name in right
        table.add_column(
            Text(name), justify="right" if is_number else "left", overflow="fold", no_wrap=is_number
        )
    for row in rows:
        table.add_row(*map(Text, row))
    console().print(table)


def console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 160)
