"""Taking in an uploaded photo: is it one, is it new, and what do its folders and its EXIF say?"""

import shutil
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import IO

from quadrat.app.fields import DATE, PADDOCK
from quadrat.app.pictures import THUMBNAIL, open_mosaic, whole_picture
from quadrat.app.project.folder import Project
from quadrat.app.project.names import file_name, path_parts
from quadrat.app.project.photos import StoredPhoto
from quadrat.app.wording import PageError, for_page
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.files import digest_of
from quadrat.io.photos.photo import SUFFIXES, is_map, read_photo
from quadrat.io.scene import Channels, is_mosaic
from quadrat.run.days import days_of_files
from quadrat.run.folder_names import read_filings

PHOTO_SUFFIXES = SUFFIXES - {".vrt"}  # which holds no pixels, and names other files
_adding = threading.Lock()  # uploads come several at a time, and two may be the same photo


@dataclass(frozen=True)
class Taken:
    photo: StoredPhoto
    is_new: bool
    note: str = ""


def take_in(project: Project, name: str, stream: IO[bytes]) -> Taken:
    with project.scratch_folder() as scratch:
        upload = scratch / file_name(path_parts(name)[-1])
        try:
            if upload.suffix.lower() not in PHOTO_SUFFIXES:
                raise PhotoError("not a photo")
            with upload.open("wb") as file:
                shutil.copyfileobj(stream, file)
            return _added(project, name, upload)
        except QuadratError as error:
            raise PageError(f"{name}: {for_page(str(error), {upload: upload.name})}.") from None


def _added(project: Project, name: str, upload: Path) -> Taken:
    digest = digest_of(upload)
    photo = _inspected(upload, digest)
    whole_picture(photo, THUMBNAIL, Channels(), project.cache)  # which proves that it can be read
    fields = _fields_from(name, _day_taken(photo))
    with _adding:
        if known := project.photos.with_digest(digest):
            alias = "" if known.name == name else f", as {known.name}"
            return Taken(known, is_new=False, note=f"{name} is already here{alias}.")
        added = project.photos.add(
            upload, digest=digest, name=name, size=photo.size, is_mosaic=photo.is_mosaic, fields=fields
        )
    return Taken(added, is_new=True)


def _inspected(path: Path, digest: str) -> StoredPhoto:
    if is_map(path):
        raise PhotoError("a map that Quadrat drew, not a photo")
    if is_mosaic(path):
        with closing(open_mosaic(path, Channels())) as mosaic:
            return StoredPhoto(0, digest, path.name, path, mosaic.size, is_mosaic=True, fields={})
    return StoredPhoto(0, digest, path.name, path, read_photo(path).size, is_mosaic=False, fields={})


def settle_dates(project: Project, photo_ids: Sequence[int]) -> list[str]:
    """Date the photos that were added together, as one run of the command line would. Returns notes.

    They arrive one by one, and only all of them show whether a folder's date is that of a visit.
    """
    wanted = set(photo_ids)
    photos = [photo for photo in project.photos.all() if photo.id in wanted]
    taken = [_day_taken(photo) for photo in photos]
    days = days_of_files(read_filings([photo.name for photo in photos]), taken)
    changes, notes = {}, []
    for photo, shot, day in zip(photos, taken, days, strict=True):
        is_typed = photo.fields.get(DATE.name, "") != _fields_from(photo.name, shot)[DATE.name]
        if day and not is_typed:
            changes[photo.id] = {DATE.name: day.isoformat()}
            if shot and shot != day:
                notes.append(f"{photo.name} has its folder's date, and not its camera's, {shot}.")
    project.photos.set_fields(changes)
    return notes


def _day_taken(photo: StoredPhoto) -> date | None:
    moment = None if photo.is_mosaic else read_photo(photo.path).taken
    return moment.date() if moment else None


def _fields_from(name: str, taken: date | None) -> dict[str, str]:
    """What one photo alone says. The paddock is the innermost folder that names a place."""
    # Beside a photo in no folder, none of its folders is dropped for being shared by all.
    filing = read_filings(["/".join(path_parts(name)), ""])[0]
    (day,) = days_of_files([filing], [taken])
    return {PADDOCK.name: filing.place.rpartition("/")[2], DATE.name: day.isoformat() if day else ""}
