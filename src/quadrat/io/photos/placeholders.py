"""Files that a cloud drive lists, but has not downloaded."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

NOT_DOWNLOADED = "not downloaded: the file is in a cloud drive, and only its placeholder is here"
# What iCloud, odrive, Resilio and Nextcloud leave in place of a file that is not downloaded.
_PLACEHOLDER = re.compile(r"\.(.+)\.icloud|([^.].*)\.(?:cloud|rsls[a-z]?|nextcloud|owncloud)")


def stands_for(name: str) -> str | None:
    """The name of the file that a placeholder stands for, or None for any other file."""
    match = _PLACEHOLDER.fullmatch(name)
    return match and (match[1] or match[2])


def is_placeholder(path: Path) -> bool:
    """Whether the file is missing because a cloud drive has not downloaded it."""
    with suppress(OSError):
        return not path.exists() and path.name in _placeholders(path.parent, path.parent.stat().st_mtime_ns)
    return False


@lru_cache(64)
def _placeholders(folder: Path, changed: int) -> set[str | None]:
    return {stands_for(path.name) for path in folder.iterdir()}
