"""What each band of a mosaic holds: a colour, or a mask of where there is data."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio.windows import Window

COLOURS = ("red", "green", "blue")
_MASK = "mask"
# The first that fits counts, so that "red edge" and "near infra red" are not red.
_NAMES = {
    "thermal": r"thermal|lwir|tir|swir",
    "nir": r"nir|near ?(infra ?red|ir)|infra ?red|ir",
    "red_edge": r"red ?edge|re|reg|edge",
    "coastal": r"coastal( blue)?",
    "red": r"red|r",
    "green": r"green|gre|g",
    "blue": r"blue|blu|b(?! ?\d)",
    _MASK: r"alpha|mask|transparency|opacity|valid",
}
_NANOMETRES = {
    "blue": (450, 510),
    "green": (520, 590),
    "red": (620, 690),
    "red_edge": (700, 750),
    "nir": (760, 950),
}
_TAGS = {"red": "red", "green": "green", "blue": "blue", "nir": "nir", "rededge": "red_edge"}  # GDAL's
_SAMPLED_ROWS = 8
_FULLY_OPAQUE = (1, 255, 65535)


@dataclass(frozen=True)
class Bands:
    """Bands are counted from 1."""

    named: dict[str, int]  # such as "red" and "nir"
    masks: dict[int, float]  # each mask band, and the value above which a pixel has data


def bands_of(dataset: Any, asked: list[int]) -> Bands:
    """`asked` are the red, green and blue bands, if the user has named them."""
    meanings = {band: _meaning(dataset, band) for band in dataset.indexes}
    tagged = {band: kind.name for band, kind in zip(dataset.indexes, dataset.colorinterp, strict=True)}
    masks = {}
    for band, meaning in meanings.items():
        if band in asked or meaning not in (None, _MASK):
            continue
        if meaning == _MASK or tagged[band] == "alpha":
            masks[band] = 0.0
        elif band == dataset.count > 3 and (opaque := _opaque_value(dataset, band)):
            masks[band] = opaque / 2

    light = [band for band in dataset.indexes if band not in masks]
    named: dict[str, int] = {}
    for band in light:
        if meaning := meanings[band]:
            named.setdefault(meaning, band)
    # Writers tag the first three bands as red, green and blue whatever they hold, so names come first.
    for band in light:
        if tagged[band] in _TAGS and not meanings[band]:
            named.setdefault(_TAGS[tagged[band]], band)
    if len(light) == 3 and not named:
        named = dict(zip(COLOURS, light, strict=True))
    return Bands(named, masks)


def _meaning(dataset: Any, band: int) -> str | None:
    tags = {key.lower(): value for key, value in dataset.tags(band).items()}
    text = dataset.descriptions[band - 1] or tags.get("bandname") or tags.get("band_name") or ""
    words = " ".join(re.findall(r"[a-z]+|\d+", text.lower()))
    for meaning, pattern in _NAMES.items():
        if re.search(rf"\b({pattern})\b", words):
            return meaning
    if wavelength := re.search(r"\b(\d{3})(\.\d+)? ?nm", text.lower()):
        fitting = (name for name, (low, high) in _NANOMETRES.items() if low <= int(wavelength[1]) <= high)
        return next(fitting, "other")
    return None


def _opaque_value(dataset: Any, band: int) -> float | None:
    """If the band is all or nothing, as a mask is and light is not, its value for "all"."""
    rows = np.unique(np.linspace(0, dataset.height - 1, _SAMPLED_ROWS).astype(int))
    values = np.concatenate([dataset.read(band, window=Window(0, row, dataset.width, 1)) for row in rows])
    opaque = float(values.max())
    is_extreme = (values <= 0.02 * opaque) | (values >= 0.98 * opaque)  # JPEG blurs a mask a little
    return opaque if opaque in _FULLY_OPAQUE and is_extreme.mean() > 0.95 else None
