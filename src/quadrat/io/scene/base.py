"""What photos and mosaics have in common, to a model that reads them in parts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.io.models.recipes import Strict
from quadrat.io.photos.photo import Photo

Pixels = NDArray[np.uint8]  # height, width, RGB
Valid = NDArray[np.bool_]
Box = tuple[float, float, float, float]  # left, top, right, bottom


class Channels(Strict):
    """How a mosaic's values become colours. What is left out is found from the file."""

    bands: list[int] = []  # noqa: RUF012 (from 1: red, green, blue, and perhaps NIR and red edge)
    white: float = 0.0
    kind: str = ""  # the band count and data type of the file that these are for


class Scene(ABC):
    channels: Channels = Channels()
    photo: Photo | None = None
    size: tuple[int, int]  # width, height
    pixel_m: tuple[float, float] | None = None  # a pixel's true width and height on the ground
    crs: Any = None
    transform: Any = None  # from columns and rows to coordinates
    notes: Sequence[str] = ()  # what had to be worked out to read it, for its row of results

    @property
    def is_on_earth(self) -> bool:
        return bool(self.crs and (self.crs.is_projected or self.crs.is_geographic))

    @abstractmethod
    def read(self, box: Box, size: tuple[int, int]) -> tuple[Pixels, Valid | None]:
        """A part, resampled to a width and height, and where it has data (None for everywhere)."""

    @abstractmethod
    def valid(self, top: int, bottom: int) -> Valid | None:
        """Where these rows have data."""

    def close(self) -> None:  # noqa: B027 (only a file needs it)
        pass
