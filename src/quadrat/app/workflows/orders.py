"""Photos on their way to the API, as a table, and their rows on the way back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.results import Row
from quadrat.io.files import key_of


@dataclass(frozen=True)
class Order:
    """A photo to measure, with all that its numbers depend on but the model."""

    photo: StoredPhoto
    columns: dict[str, str]  # of its row
    options: dict[str, Any] = field(default_factory=dict)  # photos with the same ones are measured together
    files: Mapping[str, Path] = field(default_factory=dict)  # options that name an attachment
    points: Sequence[tuple[int, int, str]] = ()  # random ones, with their classes

    @cached_property
    def key(self) -> str:
        files = {option: path.parent.name for option, path in self.files.items()}  # a digest, wherever it is
        return key_of(self.photo.digest, self.columns, self.options, files, self.points)


def table_of(orders: Sequence[Order]) -> pd.DataFrame:
    return pd.DataFrame([{"photo": str(order.photo.path), **order.columns} for order in orders]).fillna("")


def records(table: pd.DataFrame) -> list[Row]:
    return list(json.loads(table.to_json(orient="records", date_format="iso", date_unit="s")))


def rows_by_photo(table: pd.DataFrame, orders: Sequence[Order]) -> list[list[Row]]:
    """They keep no path to their photo, since a project can be moved."""
    rows: dict[Path, list[Row]] = {order.photo.path: [] for order in orders}
    for row in records(table):
        rows[Path(row.pop("photo"))].append(row)
    return list(rows.values())
