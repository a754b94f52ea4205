"""What a photo's EXIF says: when and where it was taken, and with what camera."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from PIL import ExifTags, Image

_TAG = ExifTags.Base
FILM_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit
_SENSOR_DIAGONALS_MM = (2.5, 70.0)  # from the smallest phone's to medium format


@dataclass(frozen=True)
class Camera:
    """The camera and lens. What the photo does not record is empty or None."""

    make: str = ""
    model: str = ""
    software: str = ""
    focal_mm: float | None = None
    focal_35mm: float | None = None  # the lens that has the same diagonal angle of view on 36 × 24 mm film
    digital_zoom: float = 1.0  # phones count it in `focal_35mm` as a rule, and compact cameras do not
    recorded_size: tuple[int, int] | None = None  # width and height as shot, before any turn to upright
    distance_m: float | None = None  # to what was in focus


def camera_of(exif: Image.Exif) -> Camera:
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    width, height = _positive(tags.get(_TAG.ExifImageWidth)), _positive(tags.get(_TAG.ExifImageHeight))
    size = (round(width), round(height)) if width and height else None
    focal_mm = _positive(tags.get(_TAG.FocalLength))
    focal_35mm = _positive(tags.get(_TAG.FocalLengthIn35mmFilm))
    if not focal_35mm and focal_mm and size and (diagonal := _sensor_diagonal_mm(tags, size)):
        focal_35mm = focal_mm * FILM_DIAGONAL_MM / diagonal
    return Camera(
        make=_text(exif.get(_TAG.Make)),
        model=_text(exif.get(_TAG.Model)),
        software=_text(exif.get(_TAG.Software)),
        focal_mm=focal_mm,
        focal_35mm=focal_35mm,
        digital_zoom=max(1.0, _positive(tags.get(_TAG.DigitalZoomRatio)) or 1.0),
        recorded_size=size,
        distance_m=_positive(tags.get(_TAG.SubjectDistance)),
    )


def _sensor_diagonal_mm(tags: dict[int, object], size: tuple[int, int]) -> float | None:
    """From the number of pixels to an inch of the sensor, which many cameras record."""
    unit_mm = _MM_PER_UNIT.get(round(_positive(tags.get(_TAG.FocalPlaneResolutionUnit)) or 2))
    across = _positive(tags.get(_TAG.FocalPlaneXResolution))
    down = _positive(tags.get(_TAG.FocalPlaneYResolution)) or across
    if not (unit_mm and across and down):
        return None
    diagonal = unit_mm * math.hypot(size[0] / across, size[1] / down)
    smallest, largest = _SENSOR_DIAGONALS_MM
    return diagonal if smallest <= diagonal <= largest else None


def date_of(exif: Image.Exif) -> datetime | None:
    """The time on the camera's clock."""
    # Not the plain DateTime tag: editors set that to the day the photo was cropped.
    stamp = _text(exif.get_ifd(ExifTags.IFD.Exif).get(_TAG.DateTimeOriginal))
    try:
        return datetime.strptime(stamp, "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def utc_offset_of(exif: Image.Exif) -> timedelta | None:
    """How far the camera's clock was ahead of UTC."""
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    text = _text(tags.get(_TAG.OffsetTimeOriginal))
    if not (match := re.fullmatch(r"([+-])([01]\d):?([0-5]\d)", text)):
        return None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
    return -offset if match[1] == "-" else offset


def position_of(exif: Image.Exif) -> tuple[float, float] | None:
    """Latitude and longitude."""
    gps, tag = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS

    def degrees(angle: int, side: int) -> float:
        value = sum(float(part) / 60**place for place, part in enumerate(gps[angle]))
        return -value if _text(gps[side]) in ("S", "W") else value

    try:
        latitude = degrees(tag.GPSLatitude, tag.GPSLatitudeRef)
        longitude = degrees(tag.GPSLongitude, tag.GPSLongitudeRef)
    except KeyError, TypeError, ValueError, ZeroDivisionError:
        return None
    no_fix = not math.isfinite(latitude + longitude) or latitude == longitude == 0
    return None if no_fix else (latitude, longitude)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    return value.strip("\0 ") if isinstance(value, str) else ""


def _positive(value: object) -> float | None:
    """Cameras write 0, or 0/0, for what they do not know."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except TypeError, ValueError, ZeroDivisionError:
        return None
    return number if 0 < number < math.inf else None
