"""Decoding a photo, and noticing the damage that decoders paint over."""

import re
from pathlib import Path

import simplejpeg
from PIL import Image

from quadrat.errors import PhotoError

_TRUNCATED = "cannot be read: image file is truncated"
_DAMAGED = "cannot be read: part of the file is missing or damaged"
_LOST_DATA = re.compile("premature end|bad Huffman|bad arithmetic|instead of RST", re.IGNORECASE)
_STRAY_DATA = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-7]|d9|da|c4)")
_SHORTEST_HOLE = 256  # bytes; a disk loses 512 at a time
_HARMLESS_STRAY_BYTES = 16  # some cameras write a few
_END_OF_JPEG = b"\xff\xd9"
_ZEROS = 1024  # bytes at the end of a file that was given its size before its content


def decode(image: Image.Image, path: Path, reduction: int = 1) -> Image.Image:
    """The pixels as they are stored. A JPEG comes `reduction` (1, 2, 4 or 8) times smaller."""
    image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
    if image.format in ("JPEG", "MPO"):
        return _decode_jpeg(image, path.read_bytes())
    image.load()
    if image.format == "WEBP" and _ends_in_zeros(path, _ZEROS):
        raise PhotoError(_TRUNCATED)
    last_tenth = max(_ZEROS, path.stat().st_size // 10)
    if image.format in ("TIFF", "BMP") and _ends_in_zeros(path, last_tenth) and not _has_empty_border(image):
        raise PhotoError(_TRUNCATED)
    return image


def _decode_jpeg(image: Image.Image, data: bytes) -> Image.Image:
    """Pillow uses the same decoder, but hides its warnings, and they are the only sign of a hole."""
    is_progressive = "progressive" in image.info
    if not is_progressive and _has_run_of_zeros(data):
        raise PhotoError(_DAMAGED)
    try:
        space = image.mode if image.mode in ("RGB", "CMYK") else "GRAY"
        pixels = simplejpeg.decode_jpeg(data, space, min_width=image.width, min_height=image.height)
        if space == "RGB" and pixels.shape[1::-1] == image.size:
            return Image.fromarray(pixels)
    except ValueError as warning:
        if _means_damage(str(warning), data, is_progressive):
            is_cut_short = data.rfind(_END_OF_JPEG) < data.rfind(b"\xff\xda")
            raise PhotoError(_TRUNCATED if is_cut_short else _DAMAGED) from None
    image.load()  # what is only unusual
    return image


def _has_run_of_zeros(data: bytes) -> bool:
    """The decoder may find its step again after a hole, and then has no complaint."""
    place, zeros_mean_flat = 2, True
    while data[place : place + 1] == b"\xff" and data[place + 1 : place + 2] != b"\xda":  # up to the scan
        end = place + 2 + int.from_bytes(data[place + 2 : place + 4])
        table = data[place + 4 : end] if data[place + 1 : place + 2] == b"\xc4" else b""
        while len(table) > 17:
            # A file's own Huffman table may give its shortest code, all zeros, to "this block has no detail".
            is_for_detail, first_symbol = table[0] >= 16, table[17]
            zeros_mean_flat &= not (is_for_detail and first_symbol)
            table = table[17 + sum(table[1:17]) :]
        place = end
    if zeros_mean_flat or (run := data.find(bytes(_SHORTEST_HOLE), place)) < 0:
        return False
    scan = data[: data.find(_END_OF_JPEG, place)]
    return run < len(scan.rstrip(b"\0"))  # and so is not padding, nor in a video that follows


def _means_damage(warning: str, data: bytes, is_progressive: bool) -> bool:
    if _LOST_DATA.search(warning):
        return True
    stray = _STRAY_DATA.search(warning)
    if not stray or int(stray[1]) <= _HARMLESS_STRAY_BYTES:
        return False
    if is_progressive or stray[2] != "d9":
        return True
    # Some cameras pad the picture with zeros. It is whole if none of those was taken for pixels.
    picture = data[: data.rfind(_END_OF_JPEG)]
    padding = len(picture) - len(picture.rstrip(b"\0"))
    return abs(padding - int(stray[1])) > 16


def _has_empty_border(image: Image.Image) -> bool:
    """Then zeros at the file's end are more of that border. A BMP is stored from the bottom up."""
    row = image.height - 1 if image.format == "BMP" else 0
    corners = [image.crop((column, row, column + 1, row + 1)).tobytes() for column in (0, image.width - 1)]
    return image.has_transparency_data or not all(any(corner) for corner in corners)


def _ends_in_zeros(path: Path, length: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _ZEROS))
        if file.read().strip(b"\0"):
            return False
        file.seek(max(0, path.stat().st_size - length))
        return not file.read().strip(b"\0")
