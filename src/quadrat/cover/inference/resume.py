"""Each picture's finding is saved as it is made, so that a run that was cut short goes on from there."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from quadrat.cover.outputs.results import Finding
from quadrat.io.files import digest_of, key_of
from quadrat.io.photo import Photo
from quadrat.run.maps import is_drawn, note_drawn
from quadrat.vision.cache import recall_text, remember_text

_SIDE_FILES = ("{stem}.tfw", "{stem}.wld", "{name}w", "{name}.aux.xml", "{name}.msk", "{name}.ovr")


def finding_key(path: Path, *settings: object) -> str | None:
    """None for a file that cannot be read."""
    beside = (path.with_name(own.format(stem=path.stem, name=path.name)) for own in _SIDE_FILES)
    with suppress(OSError):
        return key_of(settings, [digest_of(own) for own in [path, *filter(Path.exists, beside)]])
    return None


def remember_finding(key: str, finding: Finding, maps: list[Path]) -> None:
    if finding.areas is None or not (photo := finding.photo):
        return  # a failure may pass, so it is tried again
    for path in maps:
        note_drawn(key, path)
    header = [photo.digest, photo.size, photo.taken and photo.taken.isoformat(), photo.position]
    polygons = [[number, areas.tolist(), own] for number, (areas, own) in finding.polygons.items()]
    remember_text(key, json.dumps([header, finding.status, finding.areas.tolist(), finding.in_m2, polygons]))


def recall_finding(key: str, path: Path, maps: list[Path]) -> Finding | None:
    """Only if its maps are still as they were written."""
    if not (text := recall_text(key)) or not all(is_drawn(key, own) for own in maps):
        return None
    (digest, size, taken, position), status, areas, in_m2, polygons = json.loads(text)
    return Finding(
        Photo(
            path, digest, tuple(size), taken and datetime.fromisoformat(taken), position and tuple(position)
        ),
        status,
        np.array(areas),
        in_m2,
        maps[0].as_posix() if maps else None,
        {number: (np.array(inside), own) for number, inside, own in polygons},
    )
