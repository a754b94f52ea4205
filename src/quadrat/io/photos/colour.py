"""Bringing a photo's colours to sRGB, in which every model learned."""

import io
import struct
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import ExifTags, Image, ImageCms

# Red, green and blue as XYZ under D50, as the ICC's registry of RGB spaces gives them.
_ADOBE_RGB = ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457))
_DISPLAY_P3 = ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407))
_D50 = (0.9642, 1.0, 0.8249)
_LEVELS = np.linspace(0, 1, 256)
_ADOBE_CURVE = _LEVELS ** (563 / 256)
_SRGB_CURVE = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)

_EXIF_SRGB, _EXIF_ADOBE_RGB, _HEIF_DISPLAY_P3 = 1, 2, 12
_TEST_COLOURS = np.array([list(product(range(16, 256, 32), repeat=3))], np.uint8)
_SAME_WITHIN = 2  # of 255 levels: the many sRGB profiles differ by rounding


def to_srgb(pixels: Image.Image, file: Image.Image) -> Image.Image:
    """`pixels` were decoded from `file`, whose tags say what their colours mean."""
    if pixels.mode not in ("RGB", "CMYK"):
        pixels = pixels.convert("RGB")
    profile = file.info.get("icc_profile") or _implied_profile(file)
    if profile and (transform := _transform(profile, pixels.mode)):
        return transform.apply(pixels)
    return pixels if pixels.mode == "RGB" else pixels.convert("RGB")


def _implied_profile(file: Image.Image) -> bytes | None:
    """For a photo that names its colour space, and carries no profile of it."""
    if file.info.get("nclx_profile", {}).get("color_primaries") == _HEIF_DISPLAY_P3:
        return _profile(_DISPLAY_P3, _SRGB_CURVE)
    exif = file.getexif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    space = tags.get(ExifTags.Base.ColorSpace)
    if space == _EXIF_SRGB:  # an editor that converts to sRGB may leave the camera's R03 behind
        return None
    interop = exif.get_ifd(ExifTags.IFD.Interop) if ExifTags.IFD.Interop in tags else {}
    if space == _EXIF_ADOBE_RGB or "R03" in str(interop.get(ExifTags.Interop.InteropIndex)):
        return _profile(_ADOBE_RGB, _ADOBE_CURVE)
    return None


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB in effect, whatever its name."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None  # viewers ignore a broken profile too
    if mode == "RGB":
        converted = np.asarray(transform.apply(Image.fromarray(_TEST_COLOURS)), int)
        if np.abs(converted - _TEST_COLOURS).max() <= _SAME_WITHIN:
            return None
    return transform


def _profile(primaries: tuple[tuple[float, ...], ...], curve: np.ndarray) -> bytes:
    """The smallest ICC profile that describes a colour space. Pillow can make none but sRGB."""

    def fixed_point(values: tuple[float, ...]) -> bytes:
        return struct.pack(">3i", *(round(value * 2**16) for value in values))

    table = b"curv" + struct.pack(">4xI", len(curve)) + np.round(curve * 65535).astype(">u2").tobytes()
    tags = {b"wtpt": b"XYZ " + bytes(4) + fixed_point(_D50)}
    for channel, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags[channel + b"XYZ"] = b"XYZ " + bytes(4) + fixed_point(primary)
        tags[channel + b"TRC"] = table
    index, offset = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, content in tags.items():
        index += name + struct.pack(">II", offset, len(content))
        offset += len(content)
    header = struct.pack(">I4xI12s12x4s28x", offset, 0x02100000, b"mntrRGB XYZ ", b"acsp") + fixed_point(_D50)
    return header.ljust(128, b"\0") + index + b"".join(tags.values())
