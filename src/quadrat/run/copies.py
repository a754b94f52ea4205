"""Identical photos. A copy is no further evidence: it counts once in a mean, and never tests its original."""

from collections.abc import Hashable, Sequence

from quadrat.errors import QuadratError
from quadrat.io.photos.photo import Photo
from quadrat.run.groups import group_photos
from quadrat.run.sources import Entry


def originals(photos: Sequence[Photo | None], within: Sequence[Hashable] | None = None) -> list[int]:
    """For each photo, the place of the first that is identical to it and has the same label in `within`."""
    first: dict[Hashable, int] = {}
    return [
        first.setdefault((photo.key, within and within[place]), place) if photo and photo.digest else place
        for place, photo in enumerate(photos)
    ]


def copied_from(entries: Sequence[Entry], photos: Sequence[Photo | None]) -> list[Entry | None]:
    """For each entry, the one that it repeats within its place and visit, if any."""
    # Results may hold one entry several times, once for each of its species or polygons.
    distinct = list(
        {id(entry): (entry, photo) for entry, photo in zip(entries, photos, strict=True)}.values()
    )
    distinct.sort(key=lambda pair: len(pair[0].name))  # '1.jpg' is the original of '1 - Copy.jpg'
    listed, read = [entry for entry, _ in distinct], [photo for _, photo in distinct]
    if originals(read) == list(range(len(read))):
        return [None] * len(entries)
    first = originals(read, _means(listed, read))
    repeats = {id(listed[place]): listed[other] for place, other in enumerate(first) if other != place}
    return [repeats.get(id(entry)) for entry in entries]


def _means(entries: Sequence[Entry], photos: Sequence[Photo | None]) -> list[Hashable] | None:
    """The mean that each photo would count in."""
    try:
        visits = group_photos(entries, photos, by=None)
    except QuadratError:  # whatever takes a mean will meet the same problem, and report it
        return None
    # Where nothing names a paddock, polygons may yet do so by position.
    return [(visit.group, visit.when, None if visit.paddock else visit.position) for visit in visits]
