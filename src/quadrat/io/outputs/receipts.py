"""Telling Quadrat's own tables from other people's. A CSV has no room for a seal, so a receipt is kept.

Receipts are empty files, named after a table's content, its path, and the model that it names. They are not
in the cache, which may be cleared at any time.
"""

import csv
import json
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from quadrat.io.files import digest_of, key_of

# The columns that a table of results ends in. A column that someone adds comes after them.
_LAST_COLUMN = re.compile(r"model|taken|longitude|map|best_box|dropped_by_priors|.+_(high|percent|m2)")
_NAME_AND_DIGEST = re.compile(r".+\W[0-9a-f]{6,}\W?")


def keep_receipt(path: Path) -> None:
    with suppress(OSError):  # without one, the table is known by its columns
        for receipt in (_of_content(path), *_of_its_kind(path)):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def is_as_written(path: Path) -> bool:
    """Whether Quadrat wrote exactly this table on this computer, in any folder."""
    return _of_content(path).exists()


def would_have_a_receipt(path: Path) -> bool:
    """Whether this computer has written a table at that path, or with that model, as before an edit."""
    return any(receipt.exists() for receipt in _of_its_kind(path))


def has_result_columns(path: Path) -> bool:
    """For a table that has no receipt, as one from a colleague's computer: whether it is just results."""
    row = _first_row(path)
    columns = list(row)
    is_results = columns[:2] == ["photo", "status"] or _NAME_AND_DIGEST.fullmatch(str(row.get("model")))
    return bool(is_results and _LAST_COLUMN.fullmatch(str(columns[-1])))


def _first_row(path: Path) -> dict[str, object]:
    with suppress(Exception):  # what is not such a table fails in every way
        match path.suffix.lower():
            case ".csv":
                with path.open(encoding="utf-8-sig", newline="") as file:
                    return dict(next(csv.DictReader(file)))
            case ".geojson":
                return dict(json.loads(path.read_bytes())["features"][0]["properties"])
            case ".parquet":
                from pyarrow.parquet import ParquetFile

                with ParquetFile(path) as parquet:
                    return dict(next(parquet.iter_batches(1)).to_pylist()[0])
            case ".xlsx":
                from openpyxl import load_workbook

                with path.open("rb") as binary:
                    (sheet,) = load_workbook(binary, read_only=True).worksheets
                    header, cells = sheet.iter_rows(max_row=2, values_only=True)
                    return dict(zip(map(str, header), cells, strict=True))
    return {}


def _of_content(path: Path) -> Path:
    return _folder() / digest_of(path)


def _of_its_kind(path: Path) -> list[Path]:
    model = str(_first_row(path).get("model"))
    names = [str(path.resolve()), model] if _NAME_AND_DIGEST.fullmatch(model) else [str(path.resolve())]
    return [_folder() / key_of(name) for name in names]


def _folder() -> Path:
    return user_state_path("quadrat", appauthor=False) / "receipts"
