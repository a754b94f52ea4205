"""A seal inside a map or report: it shows that Quadrat wrote the file, from what, and if it has been edited.

It is a line of text with a digest of the content. Pictures and pages carry it after their last byte, where
their readers pass over it. A GeoPackage carries it as its layers' description.
"""

import hashlib
import os
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from quadrat.errors import PhotoError
from quadrat.io.files import key_of
from quadrat.io.photos.exif import date_of
from quadrat.io.photos.float_tiff import tiff_tags
from quadrat.io.photos.photo import opened

SUFFIXES = frozenset({".png", ".jpg", ".tif", ".html", ".htm", ".gpkg"})
_UNKNOWN = "0" * 16
_SEAL = re.compile(r"<!-- Quadrat (\w{16}) (\w{16}) (\w{16}) (\w{64}) -->")
_SEAL_BYTES = 132
_SAMPLES, _SAMPLE_BYTES = 32, 8192
_GRID_TAGS = (256, 257, 33550, 33922, 34264)  # a TIFF's size, and where it lies on the ground


@dataclass(frozen=True)
class Origin:
    """The photo or mosaic that a map was made from, as digests: they give away no path."""

    place: str = _UNKNOWN  # its path from the map, which stays when both are moved
    content: str = _UNKNOWN
    header: str = _UNKNOWN  # its size, and its date or its place on the ground

    @classmethod
    def of(cls, source: Path | None, output: Path) -> Origin:
        if source is None:
            return cls()
        place = str(source.resolve())
        with suppress(ValueError):  # on another Windows drive
            place = Path(os.path.relpath(place, output.resolve().parent)).as_posix()
        return cls(key_of(place)[:16], _content_key(source), _header_key(source))

    def continues(self, earlier: Origin) -> bool:
        """Whether this is the earlier source: moved, retouched or damaged, but not another in its place."""
        if self.content == earlier.content != _UNKNOWN:
            return True
        return self.place == earlier.place and self.header in (earlier.header, _UNKNOWN)


@dataclass(frozen=True)
class Seal:
    origin: Origin
    intact: bool
    layers: tuple[str, ...] = ()  # of a GeoPackage


def add_seal(path: Path, origin: Origin) -> None:
    is_database = path.suffix.lower() == ".gpkg"
    digest = _digest_of_layers(path) if is_database else _digest_of_start(path, path.stat().st_size)
    text = f"<!-- Quadrat {' '.join(astuple(origin))} {digest} -->"
    if is_database:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE gpkg_contents SET description = ?", [text])
    else:
        with path.open("ab") as file:
            file.write(text.encode())


def read_seal(path: Path) -> Seal | None:
    """None for a file that has none, or has lost it to an editor."""
    with suppress(OSError, sqlite3.Error):
        if path.suffix.lower() == ".gpkg":
            with closing(_read_only(path)) as database:
                descriptions = dict(database.execute("SELECT table_name, description FROM gpkg_contents"))
            if found := _SEAL.search(str(descriptions)):
                return Seal(
                    Origin(*found.groups()[:3]), found[4] == _digest_of_layers(path), tuple(descriptions)
                )
            return None
        length = max(0, path.stat().st_size - _SEAL_BYTES)
        with path.open("rb") as file:
            file.seek(length)
            if found := _SEAL.fullmatch(file.read().decode("latin-1")):
                return Seal(Origin(*found.groups()[:3]), found[4] == _digest_of_start(path, length))
    return None


def _digest_of_start(path: Path, length: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(2**20, length - file.tell())):
            digest.update(block)
    return digest.hexdigest()


def _digest_of_layers(path: Path) -> str:
    """Of a GeoPackage's rows, since its bytes change whenever QGIS opens it."""
    digest = hashlib.sha256()
    with closing(_read_only(path)) as database:
        for (layer,) in database.execute("SELECT table_name FROM gpkg_contents ORDER BY 1").fetchall():
            quoted = layer.replace('"', '""')
            rows = database.execute(f'SELECT * FROM "{quoted}" ORDER BY rowid')
            digest.update(repr([layer, [column[0] for column in rows.description]]).encode())
            for row in rows:
                digest.update(repr(row).encode())
    return digest.hexdigest()


def _read_only(path: Path) -> sqlite3.Connection:
    # SQLite takes no server name in a URI, so a Windows share is written as part of the path.
    address = path.resolve().as_uri().removeprefix("file://")
    start = "file://" if address.startswith("/") else "file:////"
    return sqlite3.connect(f"{start}{address}?mode=ro", uri=True)


def _content_key(path: Path) -> str:
    """From samples of the file, as a mosaic may take minutes to read whole."""
    with suppress(OSError), path.open("rb") as file:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
            file.seek(start)
            digest.update(file.read(_SAMPLE_BYTES))
        return digest.hexdigest()[:16]
    return _UNKNOWN


def _header_key(path: Path) -> str:
    if path.suffix.lower() in (".tif", ".tiff"):
        with suppress(Exception):  # a damaged file fails in every way
            tags = tiff_tags(path)
            if _GRID_TAGS[0] in tags:
                return key_of(repr([tags.get(tag) for tag in _GRID_TAGS]))[:16]
    with suppress(PhotoError), opened(path) as image:
        return key_of(image.size, str(date_of(image.getexif())))[:16]
    return _UNKNOWN
