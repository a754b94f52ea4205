"""All that is found in one picture. It is saved as it is made, so that a run that stops can go on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from quadrat.errors import PhotoError
from quadrat.io.files import digest_of, key_of
from quadrat.io.photos.photo import Photo
from quadrat.io.scene import files_of
from quadrat.run.framing import Framing
from quadrat.run.maps import is_drawn, note_drawn
from quadrat.vision.cache import recall_text, remember_text

NO_DATA = "no data"


@dataclass(frozen=True)
class Patch:
    """The whole of a picture, or the part of it in one polygon."""

    areas: list[float]  # of each class
    full_area: float = 0.0  # of a polygon, with the part that has no data
    points: dict[int, int] = field(default_factory=dict)  # the map's class at each point inside, by number
    indices: dict[str, float] = field(default_factory=dict)  # means, by column


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(frozen=True)
class Finding:
    status: str
    photo: Photo | None = None
    framing: Framing | None = None
    whole: Patch | None = None  # None for a picture that failed
    polygons: dict[int, Patch] = field(default_factory=dict)  # by number, of those that touch it
    in_m2: bool = False  # or else the areas are in pixels
    map: str | None = None
    notes: list[str] = field(default_factory=list)  # what qualifies its numbers


def finding_key(path: Path, *settings: object) -> str | None:
    """None for a file that cannot be read."""
    with suppress(OSError, PhotoError):
        return key_of(settings, [digest_of(file) for file in files_of(path)])
    return None


def remember_finding(key: str, finding: Finding, maps: Sequence[Path]) -> None:
    if finding.whole is None or not finding.photo:
        return  # a failure may pass, so it is tried again
    for path in maps:
        note_drawn(key, path)
    # The same picture may come again under another name.
    unnamed = replace(finding, photo=replace(finding.photo, path=Path()), map=None)
    remember_text(key, _as_json().dump_json(unnamed).decode())


def recall_finding(key: str, path: Path, maps: Sequence[Path]) -> Finding | None:
    """Only if its maps are still as they were written."""
    if not (text := recall_text(key)) or not all(is_drawn(key, file) for file in maps):
        return None
    try:
        finding = _as_json().validate_json(text)
    except ValidationError:  # another release wrote it
        return None
    photo = finding.photo and replace(finding.photo, path=path)
    return replace(finding, photo=photo, map=maps[0].as_posix() if maps else None)


@cache
def _as_json() -> TypeAdapter[Finding]:
    return TypeAdapter(Finding)
