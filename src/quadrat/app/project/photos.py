"""A project's photos, kept by content, and what is known of each."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from quadrat.app.project.database import Database
from quadrat.app.project.names import file_name, path_parts, unused
from quadrat.errors import QuadratError
from quadrat.io.files import atomic

CARRIED = "column:"  # before the header, in the name of such a field
MOST_PHOTOS = 10_000
_FOLDER_NAME = 20  # characters of the digest
_SET_FIELD = "REPLACE INTO fields SELECT id, ?, ? FROM photos WHERE id = ?"


@dataclass(frozen=True)
class StoredPhoto:
    id: int
    digest: str
    name: str
    path: Path
    size: tuple[int, int]
    is_mosaic: bool
    fields: Mapping[str, str]

    @property
    def carried(self) -> dict[str, str]:
        """By header, its cells of the imported columns that have no field of their own."""
        return {
            name.removeprefix(CARRIED): cell for name, cell in self.fields.items() if name.startswith(CARRIED)
        }


class Photos:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def all(self) -> list[StoredPhoto]:
        return self._select("TRUE")

    def get(self, photo_id: int) -> StoredPhoto:
        if not (found := self._select("id = ?", photo_id)):
            raise QuadratError("This photo is no longer in the project.")
        return found[0]

    def with_digest(self, digest: str) -> StoredPhoto | None:
        return next(iter(self._select("digest = ?", digest)), None)

    def _select(self, condition: str, *values: object) -> list[StoredPhoto]:
        fields: dict[int, dict[str, str]] = defaultdict(dict)
        query = f"SELECT photo, fields.name, value FROM fields JOIN photos ON id = photo WHERE {condition}"
        for photo_id, name, value in self._database.rows(query, *values):
            fields[photo_id][name] = value
        return [
            StoredPhoto(
                id=row["id"],
                digest=row["digest"],
                name=row["name"],
                path=self._folder / row["file"],
                size=(row["width"], row["height"]),
                is_mosaic=bool(row["is_mosaic"]),
                fields=fields[row["id"]],
            )
            for row in self._database.rows(f"SELECT * FROM photos WHERE {condition} ORDER BY id", *values)
        ]

    def add(
        self,
        upload: Path,
        *,
        digest: str,
        name: str,
        size: tuple[int, int],
        is_mosaic: bool,
        fields: Mapping[str, str],
    ) -> StoredPhoto:
        """Move a file in. It is whole on the disk before its row is there."""
        if self._database.rows("SELECT count(*) FROM photos")[0][0] >= MOST_PHOTOS:
            raise QuadratError(f"a project takes {MOST_PHOTOS:,} photos. Start another for the rest")
        parts = path_parts(name)
        file = f"photos/{digest[:_FOLDER_NAME]}/{file_name(parts[-1])}"
        with atomic(self._folder / file) as scratch:
            upload.replace(scratch)
        with self._database.transaction() as connection:
            photo_id = connection.execute(
                "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (digest, unused("/".join(parts), self._is_taken), file, *size, is_mosaic),
            ).lastrowid
            connection.executemany(_SET_FIELD, [(*field, photo_id) for field in fields.items() if field[1]])
        assert photo_id
        return self.get(photo_id)

    def _is_taken(self, name: str) -> bool:
        return bool(self._database.rows("SELECT 1 FROM photos WHERE name = ?", name))

    def set_fields(self, changes: Mapping[int, Mapping[str, str]]) -> None:
        """Each field is saved alone, so that two tabs do not undo each other's work."""
        with self._database.transaction() as connection:
            for photo_id, fields in changes.items():
                for name, value in fields.items():
                    if value.strip():
                        connection.execute(_SET_FIELD, (name, value.strip(), photo_id))
                    else:
                        connection.execute(
                            "DELETE FROM fields WHERE photo = ? AND name = ?", (photo_id, name)
                        )

    def remove(self, photo_ids: Iterable[int]) -> None:
        wanted = set(photo_ids)
        photos = [photo for photo in self.all() if photo.id in wanted]
        with self._database.transaction() as connection:
            connection.executemany("DELETE FROM photos WHERE id = ?", [(photo.id,) for photo in photos])
        for photo in photos:
            shutil.rmtree(self._folder / "photos" / photo.digest[:_FOLDER_NAME], ignore_errors=True)
