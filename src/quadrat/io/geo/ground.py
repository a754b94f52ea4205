"""Where a mosaic lies on the ground. That needs only its header, and none of its bands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.errors import PhotoError, naming_picture
from quadrat.io.scene import is_mosaic

Points = NDArray[np.float64]  # x and y, a row each


@dataclass(frozen=True)
class Ground:
    size: tuple[int, int]
    transform: Any
    crs: Any  # None for a mosaic that names no coordinate system

    @classmethod
    def of(cls, mosaic: Path) -> Ground:
        """Raises `PhotoError`."""
        from quadrat.io.geo.raster import open_dataset

        with open_dataset(mosaic) as dataset:
            return cls((dataset.width, dataset.height), dataset.transform, dataset.crs)

    @property
    def is_on_earth(self) -> bool:
        return bool(self.crs and (self.crs.is_projected or self.crs.is_geographic))

    def to_pixels(self, coordinates: Points) -> Points:
        return np.column_stack(~self.transform @ tuple(coordinates.T))

    def from_pixels(self, pixels: Points) -> Points:
        return np.column_stack(self.transform @ tuple(pixels.T))

    def to_degrees(self, coordinates: Points) -> Points:
        """Longitude and latitude."""
        from pyproj import Transformer

        transformer = Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        return np.column_stack(transformer.transform(*coordinates.T))


def ground_of(mosaic: Path) -> Ground:
    """For laying plots, polygons or points on a mosaic, which needs its coordinate system."""
    with naming_picture(mosaic):
        if not mosaic.is_file():
            raise PhotoError("file not found")
        if not (is_mosaic(mosaic) and (ground := Ground.of(mosaic)).crs):
            raise PhotoError("not a GeoTIFF with a coordinate system, so no layer can be laid on it")
    return ground
