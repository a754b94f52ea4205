"""The one rule for every output: Quadrat replaces only what it wrote itself, and nobody has changed since.

Call `check_replaceable` before the work starts, and write inside `new_output`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from quadrat.errors import QuadratError, raise_all
from quadrat.io.files import PathLike, atomic
from quadrat.io.geo.legend_file import is_own_legend_file
from quadrat.io.outputs import receipts, seals

MAP_LAYER = "cover"  # in the GeoPackage of a map
_TABLE_SUFFIXES = frozenset({".csv", ".xlsx", ".parquet", ".geojson"})
_NOT_OURS = "is not Quadrat's own output, or has been edited"
_EDITED = "has been edited since Quadrat wrote it"


def check_replaceable(
    path: PathLike, overwrite: bool = False, inputs: Iterable[object] = (), source: Path | None = None
) -> None:
    """Refuse an output that would replace one of `inputs`, or, without `overwrite`, anybody's work.

    Inputs that are not paths, such as None or a DataFrame, are passed over.
    `source` is the photo or mosaic that the output is a map of.
    """
    check_all_replaceable({Path(path): source}, overwrite, inputs)


def check_all_replaceable(
    sources: Mapping[Path, Path | None], overwrite: bool = False, inputs: Iterable[object] = ()
) -> None:
    """`check_replaceable` for many outputs, each with its source."""
    existing = [path for path in sources if path.exists()]
    if not existing:
        return
    read = {_identity(path) for path in [*inputs, *sources.values()] if isinstance(path, str | os.PathLike)}
    problems = []
    for path in existing:
        if path.is_dir():
            problems.append(f"{path} is a folder.")
        elif _identity(path) in read:
            problems.append(f"{path} is an input, and so is never replaced. Write to another place.")
        elif not overwrite and (objection := _objection(path, sources[path])):
            problems.append(f"{path} {objection}. Write to another place, or replace it with --overwrite.")
    raise_all(problems, shown=5)


@contextmanager
def new_output(path: Path, source: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path to fill, and then move it onto `path`, marked as Quadrat's own."""
    if path.is_dir():
        raise QuadratError(f"{path} is a folder.")
    with atomic(path) as scratch:
        yield scratch
        if path.suffix.lower() in seals.SUFFIXES:
            seals.add_seal(scratch, seals.Origin.of(source, path))
    if path.suffix.lower() in _TABLE_SUFFIXES:
        receipts.keep_receipt(path)


def is_own_output(path: Path, source: Path | None = None) -> bool:
    """Whether it is a map or its companion, just as Quadrat wrote it; and, if one is given, of `source`."""
    if path.name.endswith(".aux.xml"):
        return is_own_legend_file(path)
    seal = seals.read_seal(path)
    if seal is None or not seal.intact or seal.layers not in ((), (MAP_LAYER,)):  # plots are no map
        return False
    return source is None or seals.Origin.of(source, path).continues(seal.origin)


def remove_output(path: Path) -> None:
    """Delete a map that no longer holds, unless it is somebody's work."""
    if is_own_output(path):
        path.unlink()


def _objection(path: Path, source: Path | None) -> str | None:
    """Why the file must not be replaced, if it must not."""
    if path.stat().st_size == 0:
        return None  # a temporary file that was made to be filled
    if path.name.endswith(".aux.xml"):
        return None if is_own_legend_file(path) else _NOT_OURS
    if path.suffix.lower() in _TABLE_SUFFIXES:
        if receipts.is_as_written(path):
            return None
        if receipts.would_have_a_receipt(path):
            return _EDITED
        return None if receipts.has_result_columns(path) else _NOT_OURS
    if path.suffix.lower() not in seals.SUFFIXES:
        return "already exists"
    if not (seal := seals.read_seal(path)):
        return _NOT_OURS
    if not seal.intact:
        return _EDITED
    if seal.origin != seals.Origin() and not seals.Origin.of(source, path).continues(seal.origin):
        return "was made from another photo or mosaic"
    return None


def _identity(path: PathLike) -> object:
    """The same for all of a file's names: in another case, or through a link."""
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        # Some network drives number no files.
        return (status.st_dev, status.st_ino) if status.st_ino else str(Path(path).resolve()).casefold()
    return None
