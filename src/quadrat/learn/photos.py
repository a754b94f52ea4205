"""A first look at the training photos, before anything heavier happens."""

from collections.abc import Sequence

from quadrat.errors import PhotoError
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.messages import log, progress
from quadrat.run.sources import Entry
from quadrat.run.threads import read_ahead


def inspect_photos(entries: Sequence[Entry]) -> tuple[dict[int, Photo], dict[str, str]]:
    """The readable photos, by their place among the entries; and by name, what is wrong with the others."""
    photos, unreadable = {}, {}
    looked_at = progress(read_ahead(_inspect, entries), len(entries), "Checking photos")
    for place, (entry, photo) in enumerate(zip(entries, looked_at, strict=True)):
        if isinstance(photo, Photo):
            photos[place] = photo
        else:
            unreadable[entry.name] = photo
            where = f"{entry.listing.name}, row {entry.row}: leaving" if entry.listing else "Leaving"
            log.warning("%s out %s: %s", where, entry.name, photo)
    return photos, unreadable


def _inspect(entry: Entry) -> Photo | str:
    try:
        photo = read_photo(entry.path, entry.outline)
        photo.pixels(8)  # only decoding finds a truncated file
    except PhotoError as error:
        return str(error)
    return photo
