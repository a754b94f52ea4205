"""PHOTOS, given as files, folders or tables, to a list of photos with the columns that pass through."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.photos import photo
from quadrat.io.photos.folders import files_in, folded_name, photo_id
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.placeholders import is_placeholder
from quadrat.io.tables import sheets
from quadrat.io.tables.roles import Role
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.messages import count, log

_LONG_FORM = ("sample_id", "target_name", "target")  # a competition list has a row per photo and target
_RAW = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"}


@dataclass(frozen=True)
class Entry:
    name: str  # as the user gave it
    path: Path
    columns: dict[str, str] = field(default_factory=dict)
    listing: Table | None = field(default=None, compare=False, repr=False)  # the table that names it
    row: int = 0  # in that table
    outline: Outline | None = None


PhotoSource = TableSource | Iterable[PathLike | Entry]


def list_photos(source: PhotoSource, roles: Sequence[Role] = ()) -> list[Entry]:
    """`roles` are those that the task looks for in a table, beside the shared ones."""
    if isinstance(source, pd.DataFrame):
        return entries_of(read_table(source, roles=roles))
    entries: list[Entry] = []
    for given in [source] if isinstance(source, str | os.PathLike) else source:
        entries += [given] if isinstance(given, Entry) else _from_path(Path(given), roles)
    if not entries:
        raise QuadratError("No photos were given.")
    # Tables in two folders may each have an IMG_1.jpg and a paddock 1. Their paths tell them apart.
    several_folders = len({entry.listing.folder for entry in entries if entry.listing}) > 1
    uses = Counter(name for name, _ in {(entry.name, entry.path) for entry in entries})
    return [
        replace(entry, name=_name(entry.path)) if several_folders or uses[entry.name] > 1 else entry
        for entry in entries
    ]


def tables_of(entries: Iterable[Entry]) -> list[Table]:
    """Those that list the entries, each once."""
    return list(dict.fromkeys(entry.listing for entry in entries if entry.listing))


def expanded(path: Path) -> list[Path]:
    """Windows shells leave patterns to the program."""
    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207


def _from_path(path: Path, roles: Sequence[Role]) -> Iterator[Entry]:
    if path.is_dir():
        yield from _from_folder(path)
    elif not path.exists() and not is_placeholder(path):
        matches = [match for match in expanded(path) if match.exists()]
        if not matches:
            raise QuadratError(f"There is no file or folder '{path}'.")
        yield from (entry for match in matches for entry in _from_path(match, roles))
    elif path.suffix.lower() in sheets.SUFFIXES:
        yield from entries_of(read_table(path, roles=roles))
    elif path.suffix.lower() in (".numbers", ".gsheet"):
        raise QuadratError(f"{path} cannot be read: export it as CSV or .xlsx.")
    else:
        yield Entry(_name(path), path)


def _from_folder(folder: Path) -> list[Entry]:
    files = sorted(files_in(folder))
    found = [file for file in files if file.suffix.lower() in photo.SUFFIXES and not photo.is_map(file)]
    developed = {file.with_suffix("") for file in found}  # a camera may save both
    if raw := [
        file for file in files if file.suffix.lower() in _RAW and file.with_suffix("") not in developed
    ]:
        log.warning("%s: %s passed over. Export them as JPEG.", folder, count(len(raw), "raw photo"))
    if not found:
        raise QuadratError(f"{folder} holds no photos ({', '.join(sorted(photo.SUFFIXES))}).")
    return [Entry(_name(file), file) for file in found]


def _name(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="replace")  # a name from an old card need not be UTF-8


def entries_of(listing: Table) -> list[Entry]:
    """An entry for each row of a table of photos."""
    key, rows = listing.need(PHOTO).key, listing.text
    for row in rows.index[rows[key] == ""]:
        listing.complain(row, key, "no photo is named")
    if "target_name" in rows:
        rows = rows.drop_duplicates(key).drop(columns=list(_LONG_FORM), errors="ignore")
    entries = []
    for row, cells in zip(rows.index, rows.to_dict("records"), strict=True):
        name = cells.pop(key)
        columns = {listing.headers[str(other)]: cell for other, cell in cells.items()}
        entries.append(Entry(name, listing.photo_path(row), columns, listing, row))
    listing.check()
    return entries


def check_ids_differ(names: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(map(photo_id, names)).items() if times > 1]:
        raise QuadratError(f"A submission knows photos by file name, and several are named {repeated[0]}.")


def match_photos(wanted: Sequence[str], listed: Sequence[str]) -> list[int | None]:
    """Where each wanted photo is in another table's list, which may start its paths elsewhere.

    Paths match if one ends with the other, in the same case or else in any; an id without an extension
    matches any extension. None means that there is no such photo, or no single one.
    """
    exact = _matches(wanted, listed)
    loose = _matches(*([folded_name(name) for name in names] for names in (wanted, listed)))
    return [other if place is None else place for place, other in zip(exact, loose, strict=True)]


def _matches(wanted: Sequence[str], listed: Sequence[str]) -> list[int | None]:
    def parts(name: str) -> tuple[str, ...]:
        return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))

    def same(one: str, other: str) -> bool:
        shared = min(len(parts(one)), len(parts(other)))
        return photo_id(one) in (one, other) or parts(one)[-shared:] == parts(other)[-shared:]

    exact: dict[tuple[str, ...], list[int]] = defaultdict(list)
    by_id: dict[str, list[int]] = defaultdict(list)
    for place, name in enumerate(listed):
        exact[parts(name)].append(place)
        by_id[photo_id(name)].append(place)
    found = [
        exact[parts(name)] or [p for p in by_id[photo_id(name)] if same(name, listed[p])] for name in wanted
    ]
    claims = Counter(places[0] for places in found if len(places) == 1)
    return [places[0] if len(places) == 1 and claims[places[0]] == 1 else None for places in found]
