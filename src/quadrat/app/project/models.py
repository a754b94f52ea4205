"""A project's models. Each is an ordinary model folder, which the command line reads too."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quadrat.app.project.database import Database
from quadrat.io.files import atomic


@dataclass(frozen=True)
class Origin:
    base: str  # the model that it started from, if any
    summary: dict[str, Any]


class Models:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self.folder = database, folder

    def origins(self) -> dict[str, Origin]:
        """Of the models that were made in this project."""
        rows = self._database.rows("SELECT * FROM models")
        return {name: Origin(base, json.loads(summary)) for name, base, summary in rows}

    def record(self, name: str, origin: Origin) -> None:
        summary = json.dumps(origin.summary)
        self._database.change("REPLACE INTO models VALUES (?, ?, ?)", name, origin.base, summary)

    def copy_in(self, source: Path, name: str) -> None:
        with atomic(self.folder / name) as scratch:
            source.copy(scratch)
        self._database.change("DELETE FROM models WHERE name = ?", name)

    def remove(self, name: str) -> None:
        shutil.rmtree(self.folder / name)
        self._database.change("DELETE FROM models WHERE name = ?", name)
