"""Files beside the photos, such as paddock outlines. Each has a folder, since a shapefile is several."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from quadrat.app.project.database import Database
from quadrat.io.files import atomic, digest_of, key_of

_FOLDER = "attachments"


@dataclass(frozen=True)
class Attachment:
    id: int
    kind: str
    photo: int | None
    path: Path


class Attachments:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def all(self) -> list[Attachment]:
        rows = self._database.rows("SELECT * FROM attachments ORDER BY id")
        return [Attachment(row["id"], row["kind"], row["photo"], self._folder / row["file"]) for row in rows]

    def add(self, kind: str, file: Path, photo: int | None = None, replaces: bool = True) -> None:
        """Copy in `file`, with whatever else is in its folder."""
        key = key_of([(path.name, digest_of(path)) for path in sorted(file.parent.iterdir())])
        stored = f"{_FOLDER}/{key}/{file.name}"
        with atomic(self._folder / _FOLDER / key) as scratch:
            file.parent.copy(scratch)
        with self._database.transaction() as connection:
            connection.execute(
                "DELETE FROM attachments WHERE kind = ? AND photo IS ? AND (? OR file = ?)",
                (kind, photo, replaces, stored),
            )
            connection.execute("INSERT INTO attachments VALUES (NULL, ?, ?, ?)", (kind, photo, stored))

    def share(self, attachment: Attachment, photos: Iterable[int]) -> None:
        """Give more photos the same file."""
        copy = "INSERT INTO attachments SELECT NULL, kind, ?, file FROM attachments WHERE id = ?"
        with self._database.transaction() as connection:
            connection.executemany(copy, [(photo, attachment.id) for photo in photos])

    def remove_unused_files(self) -> None:
        """Only while no job runs, since a job may still be reading one that was replaced."""
        used = {attachment.path.parent for attachment in self.all()}
        for folder in set((self._folder / _FOLDER).glob("*")) - used:
            shutil.rmtree(folder, ignore_errors=True)

    def remove(self, attachment_id: int) -> None:
        self._database.change("DELETE FROM attachments WHERE id = ?", attachment_id)
