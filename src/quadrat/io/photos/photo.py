"""The one photo reader: upright sRGB pixels, with the date and position from EXIF."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, UnidentifiedImageError

from quadrat.errors import PhotoError
from quadrat.io.files import digest_of, key_of
from quadrat.io.geo.vrt import TIFF_STARTS
from quadrat.io.photos.colour import to_srgb
from quadrat.io.photos.decoding import decode
from quadrat.io.photos.exif import Camera, camera_of, date_of, position_of, utc_offset_of
from quadrat.io.photos.float_tiff import read_float_tiff, tiff_tags
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.placeholders import NOT_DOWNLOADED, is_placeholder

SUFFIXES = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".png",
        ".tif",
        ".tiff",
        ".webp",
        ".bmp",
        ".avif",
        ".heic",
        ".heif",
        ".hif",
        ".jfif",
        ".mpo",
    }
)
MAP_MARK = "Quadrat map"
MOST_PIXELS = 250_000_000  # phones reach 200 million
LONGEST_SHAPE = 50  # the long side over the short one
_MARK_WITHIN = 16_384  # bytes
_T = Image.Transpose
_QUARTER_TURNS = {5: _T.TRANSPOSE, 6: _T.ROTATE_270, 7: _T.TRANSVERSE, 8: _T.ROTATE_90}
TURNS = {2: _T.FLIP_LEFT_RIGHT, 3: _T.ROTATE_180, 4: _T.FLIP_TOP_BOTTOM} | _QUARTER_TURNS  # by orientation
# Pillow's own guard would stop a phone's largest photos.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, 2 * MOST_PIXELS)
_TOO_LARGE = f"too large: a photo may have {MOST_PIXELS // 10**6} megapixels, and a GeoTIFF more"


@dataclass(frozen=True)
class Photo:
    """What a photo's header says. Pixels are decoded on request."""

    path: Path
    digest: str
    size: tuple[int, int]  # upright width and height
    taken: datetime | None
    position: tuple[float, float] | None  # latitude, longitude
    outline: Outline | None = None  # if only a frame in it is meant; `size` is then the frame's
    camera: Camera = field(default_factory=Camera)
    utc_offset: timedelta | None = None  # of `taken`, which is the time on the camera's clock

    def pixels(self, reduction: int = 1) -> Image.Image:
        """Decode the photo. A JPEG comes `reduction` (1, 2, 4 or 8) times smaller, which is far quicker."""
        with opened(self.path) as image:
            whole = max(image.size)
            pixels = upright(to_srgb(decode(image, self.path, reduction), image), image)
        return self.outline.straightened(pixels, max(pixels.size) / whole) if self.outline else pixels

    @property
    def key(self) -> str:
        """Changes with the pixels."""
        return key_of(self.digest, repr(self.outline)) if self.outline else self.digest

    def opacity(self) -> Image.Image | None:
        """The alpha channel, if there is one."""
        with opened(self.path) as image:
            if not image.has_transparency_data:
                return None
            return upright(image.convert("RGBA").getchannel("A"), image)


def read_photo(path: Path, outline: Outline | None = None) -> Photo:
    with opened(path) as image:
        if Image.getmodebase(image.mode) == "L":
            raise PhotoError("not a colour photo")
        if max(image.size) > LONGEST_SHAPE * min(image.size):
            raise PhotoError(f"too narrow: a photo may be {LONGEST_SHAPE} times as long as it is wide")
        exif = image.getexif()
        width, height = image.size
        if _turn(image) in _QUARTER_TURNS.values():
            width, height = height, width
        if outline:
            outline.check_inside((width, height))
        size = outline.size if outline else (width, height)
        return Photo(
            path,
            digest_of(path),
            size,
            taken=date_of(exif),
            position=position_of(exif),
            outline=outline,
            camera=camera_of(exif),
            utc_offset=utc_offset_of(exif),
        )


def is_map(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return MAP_MARK.encode() in file.read(_MARK_WITHIN)
    return False


def upright(pixels: Image.Image, file: Image.Image) -> Image.Image:
    # Not ImageOps.exif_transpose: it rewrites the EXIF, and fails on any camera's odd tag.
    turn = _turn(file)
    return pixels if turn is None else pixels.transpose(turn)


def _turn(image: Image.Image) -> Image.Transpose | None:
    """What sets the decoded pixels upright. Pillow does that for a TIFF by itself."""
    return None if image.format == "TIFF" else TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))


@cache
def _reads_heic() -> bool:
    if not find_spec("pillow_heif"):
        return False
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return True


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open an image, and word whatever goes wrong with it for the user."""
    try:
        with path.open("rb") as file:
            start = file.read(32)
            if not start:
                raise PhotoError("empty file")
            if start[4:10] in (b"ftyphe", b"ftypmi") and b"avif" not in start and not _reads_heic():
                raise PhotoError("HEIC photo: install Quadrat with its 'heic' extra to read it")
            with _open(file, path, start) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise PhotoError(_TOO_LARGE)
                yield image
    except FileNotFoundError:
        raise PhotoError(NOT_DOWNLOADED if is_placeholder(path) else "file not found") from None
    except UnidentifiedImageError:
        raise PhotoError("not a photo, or in a format that cannot be read") from None
    except Image.DecompressionBombError:
        raise PhotoError(_TOO_LARGE) from None
    except PhotoError:
        raise
    except Exception as error:  # decoders fail on damaged files in every way
        raise PhotoError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _open(file: BinaryIO, path: Path, start: bytes) -> Image.Image:
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        if not start.startswith(TIFF_STARTS):
            raise
    tags = tiff_tags(path)
    if tags.get(ExifTags.Base.ImageWidth, 0) * tags.get(ExifTags.Base.ImageLength, 0) > MOST_PIXELS:
        raise PhotoError(_TOO_LARGE)
    image = read_float_tiff(path, tags)
    image.getexif = lambda: tags  # type: ignore[method-assign]
    return image
