"""A photo on its way to a network: as pixels that are cut here, or as an order that a GPU fills."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import ExifTags, Image

from quadrat.io.photos.colour import to_srgb
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import TURNS, Photo, opened
from quadrat.run.framing.kinds import Framing
from quadrat.vision.engines.base import Input
from quadrat.vision.orders import Order
from quadrat.vision.tiling import BoxTiler, Layout, Tiler, Tiles

_COARSEST = 8  # the most that a JPEG can be reduced while it is decoded
_PREVIEW = 128  # pixels along the short side


class Shot:
    """It keeps what has been decoded, so that the frame finder and the model decode the photo once."""

    def __init__(self, whole: Photo, on_device: bool = False) -> None:
        self.whole, self.on_device = whole, on_device
        self.outline: Outline | None = None
        self.framing: Framing | None = None
        self._decoded: dict[int, Image.Image] = {}  # the whole photo, by reduction

    @property
    def photo(self) -> Photo:
        """What is measured: the inside of the frame, if there is one."""
        return (
            replace(self.whole, size=self.outline.size, outline=self.outline) if self.outline else self.whole
        )

    def tiles(self, tiler: Tiler) -> Tiles:
        """Of `photo`."""
        reduction = tiler.reduction(self.photo.size)
        image = self.whole_pixels(min(reduction, self._usual_reduction) if self.outline else reduction)
        if self.outline and reduction > self._usual_reduction:
            image = image.reduce(reduction // self._usual_reduction)
        return tiler.tiles(self._inside(self.outline, image))

    def order(self, tiler: Tiler) -> Order | None:
        """For the same tiles. None where only the processor can cut them."""
        if not (isinstance(tiler, BoxTiler) and self._suits_device):
            return None
        size = self.photo.size
        reduction = tiler.reduction(size)
        layout = tiler.layout(_reduced(size, reduction), self._preview)
        if any(layout.overhang):
            return None
        return Order.of(self.whole, self._upright, reduction, self.outline, layout, tiler.size)

    def overview(self, part: Outline | None, side: int) -> Input:
        """For the frame finder: the photo, or a part of it, squeezed into a square."""
        if not self._suits_device:
            image = self._inside(part, self.whole_pixels(self._usual_reduction))
            return np.asarray(image.resize((side, side), Image.Resampling.BOX))[None]
        size = (part or self.whole).size
        reduction = max(1, min(size) // side)
        reduced = _reduced(size, reduction)
        layout = Layout(reduced, [(0, 0, *reduced)])
        return Order.of(self.whole, self._upright, reduction, part, layout, side, is_overview=True)

    def whole_pixels(self, reduction: int = 1) -> Image.Image:
        if reduction not in self._decoded:
            self._decoded[reduction] = self.whole.pixels(reduction)
        return self._decoded[reduction]

    @property
    def _usual_reduction(self) -> int:
        """The one that a model most often asks for."""
        megapixels = self.whole.size[0] * self.whole.size[1] / 1e6
        return 1 if megapixels < 1.95 else 2 if megapixels < 30 else 4

    def _inside(self, outline: Outline | None, image: Image.Image) -> Image.Image:
        return outline.straightened(image, max(image.size) / max(self.whole.size)) if outline else image

    def _preview(self) -> Image.Image:
        image = self.whole_pixels(_COARSEST)
        return self._inside(self.outline, image.reduce(max(1, min(image.size) // _PREVIEW)))

    @property
    def _suits_device(self) -> bool:
        if not (self.on_device and self._orientation_if_plain):
            return False
        self.whole_pixels(_COARSEST)  # which finds damage. The GPU's decoder would paint over it.
        return True

    @property
    def _upright(self) -> Image.Transpose | None:
        return TURNS.get(self._orientation_if_plain or 1)

    @cached_property
    def _orientation_if_plain(self) -> int | None:
        """Of an sRGB JPEG."""
        with opened(self.whole.path) as file:
            pixel = Image.new("RGB", (1, 1))
            if file.format in ("JPEG", "MPO") and file.mode == "RGB" and to_srgb(pixel, file) is pixel:
                return file.getexif().get(ExifTags.Base.Orientation) or 1
        return None


def _reduced(size: tuple[int, int], reduction: int) -> tuple[int, int]:
    return math.ceil(size[0] / reduction), math.ceil(size[1] / reduction)
