"""The project's SQLite file. A change is on the disk before its call returns."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quadrat.errors import QuadratError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"QDRT")
_SCHEMA = Path(__file__).with_name("schema.sql")


class Database:
    """One connection, which the server's threads take in turn."""

    def __init__(self, path: Path) -> None:
        self.revision = 0  # counts the changes since it was opened
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.row_factory = sqlite3.Row
        try:
            self._prepare(path)
        except BaseException:
            self._connection.close()
            raise

    def _prepare(self, path: Path) -> None:
        try:
            if not self.rows("SELECT 1 FROM sqlite_master"):
                self._connection.executescript(
                    f"BEGIN; {_SCHEMA.read_text(encoding='utf-8')}"
                    f"PRAGMA application_id = {_APPLICATION_ID};"
                    f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
                )
        except sqlite3.DatabaseError as error:
            raise QuadratError(f"{path} cannot be opened: {error}.") from None
        if self.rows("PRAGMA application_id")[0][0] != _APPLICATION_ID:
            raise QuadratError(f"{path} is not a Quadrat project.")
        if (version := self.rows("PRAGMA user_version")[0][0]) > FORMAT_VERSION:
            raise QuadratError(
                f"{path.parent} has format {version}, from a newer Quadrat. Upgrade Quadrat to open it."
            )
        self._connection.execute("PRAGMA foreign_keys = ON")

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """For several reads that must agree."""
        with self._lock:
            yield

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of the changes inside are kept, or none. Other threads wait, even to read."""
        with self._lock:
            with self._connection:
                yield self._connection
            self.revision += 1

    def change(self, statement: str, *values: object) -> None:
        with self.transaction() as connection:
            connection.execute(statement, values)

    def close(self) -> None:
        with self._lock:
            self._connection.close()
