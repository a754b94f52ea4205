"""Opening a project, and its small tables: settings and paddocks."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_documents_path, user_state_path

from quadrat.app.project.attachments import Attachments
from quadrat.app.project.database import Database
from quadrat.app.project.models import Models
from quadrat.app.project.photos import Photos
from quadrat.app.project.points import Points
from quadrat.app.project.results import Results
from quadrat.app.project.species import SpeciesLabels
from quadrat.errors import QuadratError

DATABASE = "project.sqlite"
_LOCK = ".lock"


class Project:
    """One process has it open at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        _check_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / _LOCK, timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise QuadratError(f"{folder} is already open. Use that app's page, or stop it first.") from None
        try:
            self.database = database = Database(folder / DATABASE)
        except QuadratError:
            self._lock.release()
            raise
        self.cache = folder / "cache"  # pictures that can be drawn again
        self.scratch = self.cache / "scratch"  # uploads on their way in, and downloads on their way out
        shutil.rmtree(self.scratch, ignore_errors=True)  # what a killed app left
        self.photos = Photos(database, folder)
        self.attachments = Attachments(database, folder)
        self.attachments.remove_unused_files()
        self.results = Results(database, folder)
        self.points = Points(database)
        self.species = SpeciesLabels(database)
        self.models = Models(database, folder / "models")

    def settings(self) -> dict[str, str]:
        return dict(map(tuple, self.database.rows("SELECT name, value FROM settings")))

    def set(self, name: str, value: str) -> None:
        self.database.change("REPLACE INTO settings VALUES (?, ?)", name, value)

    def paddock_areas(self) -> dict[str, str]:
        return dict(map(tuple, self.database.rows("SELECT name, area_ha FROM paddocks WHERE area_ha != ''")))

    def set_paddock_areas(self, areas: Mapping[str, str]) -> None:
        with self.database.transaction() as connection:
            connection.executemany("REPLACE INTO paddocks VALUES (?, ?)", areas.items())

    def new_scratch_folder(self) -> Path:
        """It lasts until the project is closed."""
        folder = self.scratch / secrets.token_hex(8)
        folder.mkdir(parents=True)
        return folder

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        folder = self.new_scratch_folder()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        self.database.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._lock.release()


def _check_folder(folder: Path) -> None:
    """A project deletes from its own subfolders, so it never moves in with other files."""
    if folder.is_file():
        raise QuadratError(f"{folder} is a file, and a project is a folder.")
    has_other_files = any(not path.name.startswith(".") for path in folder.glob("*"))
    if has_other_files and not (folder / DATABASE).is_file():
        raise QuadratError(
            f"{folder} is not a project, and has other files in it. "
            "Name a new folder for the project, then drop your photos on its page."
        )


def open_project(folder: Path | None) -> Project:
    """With no folder: the last project, or at first a new one among the user's documents."""
    note = user_state_path("quadrat", appauthor=False) / "last-project.txt"
    if folder is None and note.is_file():
        folder = Path(note.read_text(encoding="utf-8"))
        if not (folder / DATABASE).is_file():
            raise QuadratError(f"The last project, {folder}, is not there. Name one: quadrat app PROJECT")
    project = Project(folder or user_documents_path() / "Quadrat project")
    note.parent.mkdir(parents=True, exist_ok=True)
    note.write_text(str(project.folder), encoding="utf-8")
    return project
