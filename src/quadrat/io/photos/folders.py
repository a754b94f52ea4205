"""The files in a folder, and the file that a name in a table stands for."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path, PureWindowsPath

from quadrat.errors import QuadratError
from quadrat.io.photos import photo
from quadrat.io.photos.placeholders import is_placeholder, stands_for

# What network drives and operating systems keep beside people's files: thumbnails, snapshots and bins.
_SYSTEM_FOLDER = re.compile(
    r"[.$].*|@(eaDir|Recycle|Recently-Snapshot|__thumb|Transcode|tmp|sharebin)|#(recycle|snapshot)"
    r"|~snapshot|__MACOSX|RECYCLER|System Volume Information|_vti_cnf",
    re.IGNORECASE,
)
_MOST_SEARCHED = 200_000  # files: a table may lie in a folder that holds everything else too


def files_in(folder: Path) -> Iterator[Path]:
    """Every file that people would say is there, linked folders included, in no set order.

    A cloud placeholder gives the path of the file that it stands for, which does not exist.
    """
    seen: set[Path] = set()
    waiting = [folder]
    while waiting:  # links wait, so that a folder which is also there itself keeps its own name
        for parent, folders, files in os.walk(waiting.pop(0), onerror=_refuse_unreadable):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not _SYSTEM_FOLDER.fullmatch(name))
            links = [path for name in folders if (path := Path(parent, name)).is_symlink()]
            waiting += [link for link in links if link.resolve() not in real.parents]
            names = {stands_for(name) or name for name in files}
            yield from (Path(parent, name) for name in names if not name.startswith("."))


def _refuse_unreadable(error: OSError) -> None:
    raise QuadratError(f"The folder {error.filename} cannot be read: {error.strerror}.")


def photos_in(folder: Path) -> Iterator[Path]:
    return (path for path in files_in(folder) if path.suffix.lower() in photo.SUFFIXES)


def folded_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def photo_id(name: str) -> str:
    """A photo's file name without its extension."""
    file = PureWindowsPath(name)  # knows both kinds of slash
    return file.stem if file.suffix.lower() in photo.SUFFIXES else file.name


@lru_cache(64)
def _spellings(folder: Path, changed: int) -> dict[str, list[Path]]:
    """A folder's files by their folded names, and its photos also by those names without the extension."""
    found = defaultdict(list)
    for path in folder.iterdir():
        for name in {path.name, photo_id(path.name)}:
            found[folded_name(name)].append(path)
    return dict(found)


def _alike(path: Path) -> list[Path]:
    with suppress(OSError, ValueError):
        folder = as_on_disk(path.parent)
        return _spellings(folder, folder.stat().st_mtime_ns).get(folded_name(path.name), [])
    return []


def as_on_disk(path: Path) -> Path:
    """A table typed on Windows or macOS may differ from its files in case, or in how accents are stored."""
    if path == path.parent or os.path.exists(path):  # noqa: PTH110 (it never raises)
        return path
    same = [other for other in _alike(path) if folded_name(other.name) == folded_name(path.name)]
    return same[0] if len(same) == 1 else path


class PhotoFinder:
    """Finds photos that a table names without their extension, or without their folders."""

    def __init__(self, folder: Path, is_given: bool) -> None:
        self.folder = folder
        self.is_given = is_given  # by the user, who thereby says that the table's own folders may be wrong

    def at(self, name: str) -> list[Path]:
        """The photos that lie where the name says, with any extension if it has none."""
        if not name:
            return []
        path = as_on_disk(self.folder / name.replace("\\", "/"))
        if os.path.isfile(path) or is_placeholder(path):  # noqa: PTH113 (it never raises)
            return [path]
        return [other for other in _alike(path) if other.is_file() and not photo.is_map(other)]

    def below(self, name: str, hints: Collection[str] = ()) -> list[Path]:
        """The photos in any subfolder that fit a name best. `hints`, such as a paddock, choose a folder."""
        *folders, file = [folded_name(part) for part in PureWindowsPath(name).parts] or [""]
        shared = {found: _shared_ending(folders, self._folders(found)) for found in self._index.get(file, [])}
        if not self.is_given:  # north/1.jpg is never south/1.jpg
            shared = {found: length for found, length in shared.items() if length == len(folders)}
        elif folders:  # nor is it with --photos, unless that is the very folder of the photos
            shared = {
                found: length for found, length in shared.items() if length or found.parent == self.folder
            }
        folded_hints = set(map(folded_name, hints))
        scores = {
            found: (length, len(folded_hints.intersection(self._folders(found))))
            for found, length in shared.items()
            if not photo.is_map(found)
        }
        best = max(scores.values(), default=None)
        return sorted(found for found, score in scores.items() if score == best)

    def _folders(self, path: Path) -> list[str]:
        return [folded_name(part) for part in path.parent.parts]

    @cached_property
    def _index(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        with suppress(QuadratError):  # a locked folder near the table is no reason to stop
            for path in islice(files_in(self.folder), None if self.is_given else _MOST_SEARCHED):
                if path.suffix.lower() in photo.SUFFIXES:
                    index[folded_name(path.name)].append(path)
                    index[folded_name(path.stem)].append(path)
        return index


def _shared_ending(one: list[str], other: list[str]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((length for length, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
