"""Labels for a picture: a mask of grey ids, palette entries or colours, or polygons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from quadrat.cover.data.classes import IGNORE, Legend
from quadrat.cover.data.examples import Mask, Reader, Window, reader_of
from quadrat.errors import PhotoError
from quadrat.io.photos.photo import opened, upright
from quadrat.io.scene import is_mosaic
from quadrat.messages import some


@dataclass(frozen=True)
class _Coding:
    """One way to read a mask's pixels: as ids, or as colours."""

    values: NDArray[Any]
    places: dict[int, int]  # of each value's class
    layout: str = "{:g}"  # of a value in a message


def read_mask(path: Path, legend: Legend, ignore: int = IGNORE) -> Mask:
    with opened(path) as file:
        image = upright(file.copy(), file)
    clear = np.asarray(image.convert("RGBA").getchannel("A")) == 0 if image.has_transparency_data else None
    hint = ". JPEG blurs a mask: save it as PNG" if path.suffix.lower() in (".jpg", ".jpeg") else ""
    return _decoded(_codings(image, _by_id(legend, ignore), _by_colour(legend)), clear, hint)


def _codings(image: Image.Image, by_id: dict[int, int], by_colour: dict[int, int]) -> list[_Coding]:
    """In order of preference."""
    if image.mode != "P" and Image.getmodebase(image.mode) == "L":
        return [_Coding(np.asarray(image.getchannel(0) if image.mode == "LA" else image), by_id)]
    red, green, blue = np.moveaxis(np.asarray(image.convert("RGBA"))[..., :3], -1, 0)
    is_grey = bool(((red == green) & (green == blue)).all())
    codings = []
    if by_colour or not (is_grey or image.mode == "P"):
        colours = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
        codings.append(_Coding(colours, by_colour, "#{:06x}"))
    if is_grey:
        codings.append(_Coding(red, by_id))
    if image.mode == "P" and not _names_colours(image, by_colour, by_id):
        codings.append(_Coding(np.asarray(image), by_id))
    return codings


def _by_id(legend: Legend, ignore: int) -> dict[int, int]:
    ignored = dict.fromkeys([ignore, *(item.id for item in legend.ignored)], IGNORE)
    return ignored | {item.id: place for place, item in enumerate(legend.classes)}


def _by_colour(legend: Legend) -> dict[int, int]:
    places = [*((IGNORE, item) for item in legend.ignored), *enumerate(legend.classes)]
    return {int(item.colour[1:], 16): place for place, item in places if item.colour}


def palette_in_use(image: Image.Image) -> dict[int, int]:
    """The colour, as 0xRRGGBB, of each entry that a pixel has."""
    palette = bytes(image.getpalette() or [])
    return {n: int.from_bytes(palette[3 * n : 3 * n + 3]) for n in np.flatnonzero(image.histogram()).tolist()}


def _names_colours(image: Image.Image, by_colour: dict[int, int], by_id: dict[int, int]) -> bool:
    """Whether a palette's colours say something else than its entries' numbers, which are then no ids."""
    colours = palette_in_use(image)
    return any(colour in by_colour and by_colour[colour] != by_id.get(n) for n, colour in colours.items())


def _decoded(codings: Sequence[_Coding], clear: NDArray[np.bool_] | None, hint: str = "") -> Mask:
    """By the first coding that explains every pixel which is not `clear`."""
    failures = []
    for coding in codings:
        values = coding.values.astype(np.uint8) if coding.values.dtype == bool else coding.values
        found, counts = _distinct(values if clear is None else values[~clear])
        commonest_first = sorted(zip(counts.tolist(), found.tolist(), strict=True), reverse=True)
        unknown = [(pixels, value) for pixels, value in commonest_first if value not in coding.places]
        if unknown:
            failures.append([f"{coding.layout.format(value)} ({pixels} px)" for pixels, value in unknown])
            continue
        mask = np.full(values.shape, IGNORE, np.uint8)
        for value in found.tolist():
            mask[values == value] = coding.places[value]
        return mask if clear is None else np.where(clear, np.uint8(IGNORE), mask)
    raise PhotoError(f"has values that are no class: {some(min(failures, key=len))}{hint}")


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if values.dtype == np.uint8:
        counts = np.bincount(values.ravel())  # far quicker than sorting
        return np.flatnonzero(counts), counts[counts > 0]
    return np.unique(values, return_counts=True)


@dataclass(frozen=True, eq=False)
class MaskFile:
    path: Path
    legend: Legend
    ignore: int

    @cached_property
    def band_size(self) -> tuple[int, int] | None:
        """Of a georeferenced mask of ids, which can be read in windows."""
        if not is_mosaic(self.path):
            return None
        from quadrat.io.geo.raster import band_size

        return band_size(self.path)

    def size(self) -> tuple[int, int]:
        return self.band_size or read_mask(self.path, self.legend, self.ignore).shape[::-1]

    def reader(self, size: tuple[int, int]) -> Reader:
        """Gives parts of the mask of a picture of this size."""
        whole = None if self.band_size else read_mask(self.path, self.legend, self.ignore)
        width, height = self.size() if whole is None else whole.shape[::-1]
        if (width, height) != size:
            turned = ", once turned upright" if (height, width) == size else ""
            raise PhotoError(f"is {width}×{height} px, and its photo {size[0]}×{size[1]}{turned}")
        return self._from_band if whole is None else reader_of(whole)

    def _from_band(self, window: Window) -> Mask:
        from quadrat.io.geo.raster import read_band

        values, known = read_band(self.path, *window), _by_id(self.legend, self.ignore)
        clear = np.ma.getmaskarray(values) & ~np.isin(values.data, list(known))
        return _decoded([_Coding(values.data, known)], clear)


@dataclass(frozen=True, eq=False)
class Drawn:
    """Class polygons on a mosaic. Where they overlap, the smaller one counts."""

    path: Path
    legend: Legend
    shapes: Any  # a GeoSeries, in the mosaic's pixels
    places: NDArray[np.uint8]

    def touching(self, window: Window) -> NDArray[np.intp]:
        import shapely

        return self.shapes.sindex.query(shapely.box(*window), "intersects")

    def reader(self, size: tuple[int, int]) -> Reader:
        return self._drawn

    def _drawn(self, window: Window) -> Mask:
        from affine import Affine
        from rasterio.features import rasterize

        left, top, right, bottom = window
        mask = np.full((bottom - top, right - left), IGNORE, np.uint8)
        if near := sorted(self.touching(window), key=lambda n: -self.shapes.iloc[n].area):
            pairs = [(self.shapes.iloc[n], int(self.places[n])) for n in near]
            rasterize(pairs, out=mask, transform=Affine.translation(left, top))
        return mask
