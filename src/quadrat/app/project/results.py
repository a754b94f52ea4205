"""Each photo's latest result in each task, and the maps that those results name."""

import json
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quadrat.app.project.database import Database

Row = dict[str, Any]
Tables = dict[str, list[Row]]  # a photo's rows under "photo", and its plots' under "plots"


@dataclass(frozen=True)
class Result:
    inputs: str  # a digest of all that it was measured from
    tables: Tables

    @property
    def rows(self) -> list[Row]:
        return self.tables["photo"]


class Results:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._maps = database, folder / "maps"

    def of(self, task: str) -> dict[int, Result]:
        rows = self._database.rows("SELECT photo, inputs, tables FROM results WHERE task = ?", task)
        return {photo: Result(inputs, json.loads(tables)) for photo, inputs, tables in rows}

    def save(self, task: str, results: Mapping[int, Result]) -> None:
        """A photo that was removed meanwhile is passed over."""
        with self._database.transaction() as connection:
            connection.executemany(
                "REPLACE INTO results SELECT id, ?, ?, ? FROM photos WHERE id = ?",
                [
                    (task, result.inputs, json.dumps(result.tables), photo)
                    for photo, result in results.items()
                ],
            )

    def new_maps_folder(self) -> Path:
        return self._maps / secrets.token_hex(8)

    def remove_unused_maps(self) -> None:
        rows = self._database.rows("SELECT json_extract(tables, '$.photo[0].map') FROM results")
        used = {Path(file).parts[1] for (file,) in rows if file}
        for folder in self._maps.glob("*"):
            if folder.name not in used:
                shutil.rmtree(folder, ignore_errors=True)
