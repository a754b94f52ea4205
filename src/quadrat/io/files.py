"""Content keys, the cache's location, and writes that either finish or leave nothing."""

import hashlib
import json
import os
import platform
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PathLike = str | os.PathLike[str]
_SCRATCH = f".quadrat-{zlib.crc32(platform.node().encode()):08x}-"


def cache_root() -> Path:
    """Always a folder of Quadrat's own, since old entries are deleted from it."""
    given = os.environ.get("QUADRAT_CACHE")
    return Path(given, "quadrat-cache") if given else _user_cache()


@cache
def _user_cache() -> Path:
    return user_cache_path("quadrat", appauthor=False)


def key_of(*parts: object) -> str:
    """A short name that changes whenever one of the JSON-like parts does."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> tuple[str, int, int]:
    """Changes when the file does, and is far quicker than a digest."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def checksum(paths: Iterable[Path]) -> bytes:
    return "".join(map(digest_of, paths)).encode()


@cache
def _sweep(folder: Path) -> None:
    """Remove what killed runs of this computer left half written."""
    import psutil

    for scratch in folder.glob(f"{_SCRATCH}*"):
        owner = scratch.name.removeprefix(_SCRATCH).partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)) and not any(scratch.glob("*.old")):
            shutil.rmtree(scratch, ignore_errors=True)


def _flush(path: Path) -> None:
    if path.is_dir():
        for child in path.iterdir():
            _flush(child)
    else:
        with path.open("r+b") as file:
            os.fsync(file.fileno())


@contextmanager
def atomic(target: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path to fill as a file or folder, then move it onto `target`.

    What is `durable` is on the disk before it is moved, and so survives a flat battery too.
    """
    named, target = target, target.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target.parent)
        # Not tempfile.mkdtemp: on Windows, what is moved out of its folder stays closed to other users.
        scratch = target.parent / f"{_SCRATCH}{os.getpid()}-{secrets.token_hex(4)}"
        scratch.mkdir()
        new, old = scratch / target.name, scratch / f"{target.name}.old"
        try:
            yield new
            if durable:
                _flush(new)
            if new.is_dir() and target.is_dir():
                target.replace(old)  # a rename cannot replace a folder that has files
            new.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.replace(target)
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        if not error.strerror:
            raise
        raise OSError(error.errno, error.strerror, str(named)) from None  # not the scratch path
