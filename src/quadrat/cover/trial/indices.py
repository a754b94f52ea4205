"""Vegetation indices: each pixel's value, summed by class as a map's strips go by."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import folded
from quadrat.cover.data.masks import Mask, Window
from quadrat.errors import QuadratError, suggest
from quadrat.io.scene import Picture, Scene

Values = NDArray[np.float32]
Sums = NDArray[np.float64]  # by index, then the total and the number of pixels, then by class

_COLOURS = ("red", "green", "blue")
_NOT_ALIVE = re.compile(
    r"(bare )?(soil|ground|earth|sand|mud|gravel|rock|stones?)|bare|land|water|snow|litter|dead|dung"
    r"|shadow|background|other|unknown|frame|tape|road|building"
)


@dataclass(frozen=True)
class Index:
    label: str
    bands: tuple[str, ...]
    formula: Callable[..., Values]  # of those bands
    limits: tuple[float, float] = (-1, 1)


def _normalised_difference(high: Values, low: Values) -> Values:
    return (high - low) / (high + low)


INDICES = {
    "exg": Index(
        "ExG", _COLOURS, lambda red, green, blue: (2 * green - red - blue) / (red + green + blue), (-1, 2)
    ),
    # Its divisor passes through 0 in blue shadows, where one pixel would outweigh a plot but for the limits.
    "vari": Index("VARI", _COLOURS, lambda red, green, blue: (green - red) / (green + red - blue)),
    "ndvi": Index("NDVI", ("nir", "red"), _normalised_difference),
    "ndre": Index("NDRE", ("nir", "red_edge"), _normalised_difference),
}


def chosen_indices(asked: str | Sequence[str] | None) -> list[str]:
    words = re.split(r"[,;\s]+", asked) if isinstance(asked, str) else asked or []
    names = list(dict.fromkeys(word.lower() for word in words if word))
    for name in names:
        if name not in INDICES:
            raise QuadratError(f"There is no index '{name}'. {suggest(name, INDICES)}")
    return names


def is_plant(class_name: str) -> bool:
    """Any class is taken for one, unless its name says otherwise."""
    return not _NOT_ALIVE.fullmatch(folded(class_name))


class IndexReader:
    """Takes those of the indices from a scene that it has the bands for."""

    def __init__(self, scene: Scene, names: Sequence[str], classes: Sequence[str]) -> None:
        self._scene: Any = scene
        bands = getattr(scene, "named_bands", _COLOURS)  # a photo has only its colours
        self._names, self._classes = names, classes
        self._present = set(bands)
        self._possible = [name for name in names if self._present >= set(INDICES[name].bands)]
        self._bands = sorted({band for name in self._possible for band in INDICES[name].bands})

    @property
    def notes(self) -> list[str]:
        missing = [INDICES[name] for name in self._names if name not in self._possible]
        bands = dict.fromkeys(band for index in missing for band in index.bands if band not in self._present)
        labels = " or ".join(index.label for index in missing)
        return [f"no {labels}: no band is named {' or '.join(bands)}"] if missing else []

    def sums(self, window: Window, classes: Mask) -> Sums:
        """Over the pixels of the window that have a class."""
        sums = np.zeros((len(self._possible), 2, len(self._classes)))
        if not self._possible:
            return sums
        mapped = classes < len(self._classes)
        values = {band: plane[mapped] for band, plane in zip(self._bands, self._read(window), strict=True)}
        classes = classes[mapped]
        for number, name in enumerate(self._possible):
            index = INDICES[name]
            with np.errstate(divide="ignore", invalid="ignore"):
                pixels = index.formula(*(values[band] for band in index.bands))
            defined = np.isfinite(pixels)
            sums[number, 0] = np.bincount(
                classes[defined], pixels[defined].clip(*index.limits), len(self._classes)
            )
            sums[number, 1] = np.bincount(classes[defined], minlength=len(self._classes))
        return sums

    def means(self, sums: Sums) -> dict[str, float]:
        """By column: each index over all pixels, as `exg`, and over each class of plants, as `exg_plant`."""
        columns = {}
        for name in self._names:
            totals, pixels = (
                sums[self._possible.index(name)]
                if name in self._possible
                else np.zeros((2, len(self._classes)))
            )
            columns[name] = _mean(totals.sum(), pixels.sum())
            for place, class_name in enumerate(self._classes):
                if is_plant(class_name):
                    columns[f"{name}_{class_name}"] = _mean(totals[place], pixels[place])
        return columns

    def _read(self, window: Window) -> Sequence[Values]:
        if not isinstance(self._scene, Picture):
            return self._scene.values(self._bands, window)
        pixels = self._scene.read(window, (window[2] - window[0], window[3] - window[1]))[0]
        return [pixels[..., _COLOURS.index(band)].astype(np.float32) for band in self._bands]


def _mean(total: float, pixels: float) -> float:
    return round(float(total / pixels), 5) if pixels else np.nan
