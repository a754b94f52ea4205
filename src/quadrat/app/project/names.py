"""Names from a browser, made fit to store."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import PurePosixPath

_LONGEST_STEM, _LONGEST_SUFFIX = 60, 15  # characters
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def path_parts(name: str) -> list[str]:
    """The folders and the file name in an upload's name."""
    parts = [part.strip() for part in re.split(r"[\\/]", name)]
    return [part for part in parts if part.strip(".")] or ["file"]


def file_name(name: str) -> str:
    """As near to the name as every operating system allows."""
    path = PurePosixPath(re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).strip(". ") or "file")
    stem = path.stem[:_LONGEST_STEM]
    return f"{'_' if _DEVICE.fullmatch(stem) else ''}{stem}{path.suffix[:_LONGEST_SUFFIX]}"


def unused(name: str, is_taken: Callable[[str], bool]) -> str:
    """The name, or else the first free one of "name (2)", "name (3)" and so on."""
    return next(candidate for candidate in _numbered(PurePosixPath(name)) if not is_taken(candidate))


def _numbered(path: PurePosixPath) -> Iterator[str]:
    yield str(path)
    for number in count(2):
        yield str(path.with_stem(f"{path.stem} ({number})"))
