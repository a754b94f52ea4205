"""Species labels: corrected lists, and plants that the user has boxed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from quadrat.app.project.database import Database


@dataclass(frozen=True)
class Plant:
    id: int
    photo: int
    species: str
    box: list[int]  # left, top, right, bottom


class SpeciesLabels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def lists(self) -> dict[int, list[str]]:
        return {
            photo: json.loads(names) for photo, names in self._database.rows("SELECT * FROM species_lists")
        }

    def correct(self, photo: int, start: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
        """Change a photo's list. If it has none yet, it begins as `start`."""
        with self._database.transaction() as connection:
            names = dict.fromkeys([*self.lists().get(photo, start), *add])
            kept = [name for name in names if name not in remove]
            connection.execute("REPLACE INTO species_lists VALUES (?, ?)", (photo, json.dumps(kept)))

    def forget_list(self, photo: int) -> None:
        self._database.change("DELETE FROM species_lists WHERE photo = ?", photo)

    def plants(self) -> list[Plant]:
        rows = self._database.rows("SELECT * FROM plants ORDER BY id")
        return [Plant(row["id"], row["photo"], row["species"], json.loads(row["box"])) for row in rows]

    def add_plant(self, photo: int, species: str, box: Sequence[int]) -> None:
        self._database.change("INSERT INTO plants VALUES (NULL, ?, ?, ?)", photo, species, json.dumps(box))

    def remove_plant(self, plant: int) -> None:
        self._database.change("DELETE FROM plants WHERE id = ?", plant)
