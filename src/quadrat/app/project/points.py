"""Cover labels: classes, points, and the history that undo walks back."""

import re
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from quadrat.app.project.database import Database
from quadrat.errors import QuadratError

# Bright, to stand out on grass and soil. A few names have the colour that people expect.
_COLOURS = ("#19c37d", "#e040fb", "#38bdf8", "#fde047", "#ef4444", "#6366f1", "#f9a8d4", "#e5e7eb", "#e08a2e")
_EXPECTED = {
    "soil|ground|bare": "#e08a2e",
    "water": "#38bdf8",
    "litter|dead": "#fde047",
    "rock|stone": "#e5e7eb",
}


@dataclass(frozen=True)
class CoverClass:
    id: int
    name: str
    colour: str


@dataclass(frozen=True)
class Point:
    id: int
    photo: int
    x: int
    y: int
    class_id: int | None
    is_random: bool


class Points:
    def __init__(self, database: Database) -> None:
        self._database = database

    def classes(self) -> list[CoverClass]:
        return [CoverClass(*row) for row in self._database.rows("SELECT * FROM classes ORDER BY id")]

    def add_class(self, name: str) -> None:
        used = [known.colour for known in self.classes()]
        expected = [colour for words, colour in _EXPECTED.items() if re.search(words, name.lower())]
        colour = min([*expected, *_COLOURS], key=used.count)
        self._name_class("INSERT INTO classes VALUES (NULL, ?, ?)", name, colour)

    def rename_class(self, class_id: int, name: str) -> None:
        self._name_class("UPDATE classes SET name = ? WHERE id = ?", name, class_id)

    def _name_class(self, statement: str, name: str, value: object) -> None:
        if not (name := " ".join(name.split())):
            raise QuadratError("Give the class a name.")
        try:
            self._database.change(statement, name, value)
        except sqlite3.IntegrityError:
            raise QuadratError(f"There is already a class '{name}'.") from None

    def remove_class(self, class_id: int) -> None:
        """Its clicked points go, and its random points wait for another label."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM points WHERE class = ? AND NOT is_random", (class_id,))
            connection.execute("UPDATE points SET class = NULL WHERE class = ?", (class_id,))
            connection.execute("DELETE FROM classes WHERE id = ?", (class_id,))

    def all(self) -> list[Point]:
        rows = self._database.rows("SELECT * FROM points WHERE is_random OR class IS NOT NULL ORDER BY id")
        return [
            Point(row["id"], row["photo"], row["x"], row["y"], row["class"], bool(row[5])) for row in rows
        ]

    def add(self, photo: int, x: int, y: int, class_id: int) -> None:
        with self._database.transaction() as connection:
            added = connection.execute(
                "INSERT INTO points VALUES (NULL, ?, ?, ?, NULL, FALSE)", (photo, x, y)
            )
            _relabel(connection, added.lastrowid, class_id)

    def add_random(self, photo: int, places: Iterable[tuple[int, int]]) -> None:
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT INTO points VALUES (NULL, ?, ?, ?, NULL, TRUE)", [(photo, *place) for place in places]
            )

    def relabel(self, point: int, class_id: int | None) -> None:
        """With no class, a clicked point is erased."""
        with self._database.transaction() as connection:
            _relabel(connection, point, class_id)

    def undo(self, photo: int, is_random: bool) -> None:
        """Take back the latest change to this photo's clicked points, or to its random ones."""
        with self._database.transaction() as connection:
            latest = connection.execute(
                "SELECT point_changes.id, class_before, point "
                "FROM point_changes JOIN points ON points.id = point "
                "WHERE photo = ? AND is_random = ? ORDER BY point_changes.id DESC",
                (photo, is_random),
            ).fetchone()
            if latest:
                change, class_before, point = latest
                connection.execute("UPDATE points SET class = ? WHERE id = ?", (class_before, point))
                connection.execute("DELETE FROM point_changes WHERE id = ?", (change,))


def _relabel(connection: sqlite3.Connection, point: int | None, class_id: int | None) -> None:
    connection.execute("INSERT INTO point_changes SELECT NULL, id, class FROM points WHERE id = ?", (point,))
    try:
        connection.execute("UPDATE points SET class = ? WHERE id = ?", (class_id, point))
    except sqlite3.IntegrityError:
        raise QuadratError("That class has been deleted. Choose another.") from None
