"""The library's messages speak of options, files and rows. The page's speak of its own fields and photos."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from quadrat.app.project.photos import StoredPhoto
from quadrat.errors import QuadratError

_OPTIONS = {
    "Cuts with that column can teach it": "Calibrate on cuts that have it, and it will be",
    "Add a column area_ha, or give --polygons": "Type it under “Paddocks”, or add outlines under “Project”",
    "--frame": "“Frame size”",
    "--cropped": "“Framing”",
    "--camera-height": "“Camera height”",
    "--bands": "“Bands”",
    "--set white=VALUE": "“White”",
    "--target": "“Target”",
    "--demand": "“Daily demand”",
    "--checklist": "“Checklist”",
    "--buffer": "“Buffer”",
    "--rows": "“Rows”",
    "--ranges": "“Ranges”",
    "--corners": "the corners",
    "--polygons": "the outlines",
    "--points": "random points",
}
_CELL = re.compile(r"^the table, row (\d+)(?:, column '([^']*)')?: ", re.MULTILINE)
_CAN_BE_CONFIRMED = "If all is right"
CONFIRM = "confirm"  # the place of a doubt that the user can overrule
_FIRST_ROW = 2  # as a spreadsheet counts, below the header
# A sentence, or a clause after a colon or semicolon, that advises on the command line.
_ADVICE = re.compile(r"(?:^|(?<=\.) |[:;] )(?:(?![.:;] ).)*(?<![\w-])--[a-z](?:(?!\. ).)*\.?", re.MULTILINE)


class PageError(QuadratError):
    """`place` is where the page shows it: a setting's name, or "12/total_g" for a field of photo 12."""

    def __init__(self, message: str, place: str = "") -> None:
        super().__init__(message)
        self.place = place


def for_page(
    message: str, names: Mapping[Path, str] | None = None, labels: Mapping[str, str] | None = None
) -> str:
    """`names` and `labels` are what the user calls the files and the columns that it may mention."""
    for column, label in (labels or {}).items():
        message = message.replace(f"'{column}'", f"“{label}”")
    for path, name in (names or {}).items():
        if path.parent.name in message:
            message = message.replace(str(path), name).replace(path.as_posix(), name)
    message = re.sub(r"as in --bands ([\d,]+)", r"as \1 under --bands", message)
    message = re.sub(r"(?<=--frame) WxH", "", message)
    for option, words in _OPTIONS.items():
        message = re.sub(rf"{option}(?![\w-])", words, message)
    return _ADVICE.sub("", message).strip() or message.replace("--", "")


@contextmanager
def photo_errors(
    photos: Sequence[StoredPhoto], labels: Mapping[str, str], names: Mapping[Path, str]
) -> Iterator[None]:
    """Reword the errors of a call that is given these photos as a table. `labels` are its columns'."""

    def photo_in(match: re.Match[str]) -> StoredPhoto:
        return photos[int(match[1]) - _FIRST_ROW]

    def cell(match: re.Match[str]) -> str:
        photo = photo_in(match)
        return f"{photo.name}, {labels[match[2]]}: " if match[2] in labels else f"{photo.name}: "

    try:
        yield
    except PageError:
        raise
    except QuadratError as error:
        message = str(error)
        place = "frame" if "--frame" in message else ""
        if _CAN_BE_CONFIRMED in message:
            place, message = CONFIRM, re.sub(r" \(row \d+\)|^the table: ", "", message)
        first = _CELL.search(message)
        if first and first[2] in labels and photos:
            place, message = f"{photo_in(first).id}/{first[2]}", _CELL.sub(cell, message)
        message = _CELL.sub("", message).replace("the table", "the project")  # a row of labels, or of results
        raise PageError(for_page(message, names, labels), place) from None


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Reword the errors of reading an upload, so that they give its name and not where it lies."""
    try:
        yield
    except QuadratError as error:
        raise PageError(for_page(str(error), {path: path.name, path.parent: "The folder"})) from None


def explained(error: Exception) -> dict[str, str]:
    """Any failure, as the page shows it."""
    if isinstance(error, QuadratError):
        message = for_page(str(error))
    elif isinstance(error, OSError):
        message = f"A file could not be read or written: {error.strerror or error}."
    else:
        message = f"Quadrat failed ({type(error).__name__}). The window that started it has the details."
    return {"error": message, "place": error.place if isinstance(error, PageError) else ""}
