"""The tables in a model's folder. People open them in a spreadsheet and save them, so none is relied on."""

from pathlib import Path

import pandas as pd

from quadrat.io.files import key_of
from quadrat.io.tables.cells import unescaped
from quadrat.messages import log

_KEY_COLUMNS = {"photo", "epoch"}  # each table has one of them


def read_model_table(path: Path, layout: str | None = None) -> pd.DataFrame | None:
    """None if it is absent, or no longer has the `layout` that it was saved with."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            separator = max(",;\t", key=file.readline().count)
        table = pd.read_csv(
            path,
            sep=separator,
            decimal="," if separator == ";" else ".",
            converters={"photo": unescaped, "split": unescaped},
        )
        if not _KEY_COLUMNS & set(table.columns) or layout not in (None, layout_of(table)):
            raise ValueError("its rows or columns have been changed")
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        log.warning("The model does without %s: %s.", path, str(error).strip())
        return None
    return table


def layout_of(table: pd.DataFrame) -> str:
    """A digest of the number of rows, the columns, and which of them hold numbers."""
    return key_of(len(table), list(table.columns), list(table.select_dtypes("number").columns))
