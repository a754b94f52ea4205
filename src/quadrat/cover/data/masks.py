"""Labels for a picture: a mask of grey ids, palette entries or colours, or polygons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from quadrat.cover.data.classes import IGNORE, Legend
from quadrat.errors import PhotoError
from quadrat.io.photo import opened, upright
from quadrat.io.scene import is_mosaic

Mask = NDArray[np.uint8]  # each pixel's class, by its place in the legend; or IGNORE
Window = tuple[int, int, int, int]  # left, top, right, bottom
Reader = Callable[[Window], Mask]

_Reading = tuple[NDArray[Any], dict[int, int], str]  # values, their classes, and how to show one
_VALUES_SHOWN = 8


def read_mask(path: Path, legend: Legend, ignore: int = IGNORE) -> Mask:
    with opened(path) as file:
        image = upright(file.copy(), file)
    clear = np.asarray(image.convert("RGBA").getchannel("A")) == 0 if image.has_transparency_data else None
    by_id, by_colour = _by_id(legend, ignore), _by_colour(legend)
    requests: list[_Reading] = []  # in order of preference
    if image.mode == "P" or Image.getmodebase(image.mode) != "L":
        red, green, blue = np.moveaxis(np.asarray(image.convert("RGBA"))[..., :3], -1, 0)
        grey = bool(((red == green) & (green == blue)).all())
        if by_colour or not (grey or image.mode == "P"):
            requests.append(
                (red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue, by_colour, "#{:06x}")
            )
        if grey:
            requests.append((red, by_id, "{:g}"))
    if not requests or (image.mode == "P" and not _names_colours(image, by_colour, by_id)):
        requests.append((np.asarray(image.getchannel(0) if image.mode == "LA" else image), by_id, "{:g}"))
    lossy = ". JPEG blurs a mask: save it as PNG" * (path.suffix.lower() in (".jpg", ".jpeg"))
    return _decoded(requests, clear, lossy)


def _by_id(legend: Legend, ignore: int) -> dict[int, int]:
    ignored = dict.fromkeys([ignore, *(own.id for own in legend.ignored)], IGNORE)
    return ignored | {own.id: place for place, own in enumerate(legend.classes)}


def _by_colour(legend: Legend) -> dict[int, int]:
    places = [*((IGNORE, own) for own in legend.ignored), *enumerate(legend.classes)]
    return {int(own.colour[1:], 16): place for place, own in places if own.colour}


def _names_colours(image: Image.Image, by_colour: dict[int, int], by_id: dict[int, int]) -> bool:
    """Whether a palette's colours say something else than its entries' numbers, which are then no ids."""
    palette = bytes(image.getpalette() or [])
    colours = {
        n: int.from_bytes(palette[3 * n : 3 * n + 3]) for n in np.flatnonzero(image.histogram()).tolist()
    }
    return any(colour in by_colour and by_colour[colour] != by_id.get(n) for n, colour in colours.items())


def _decoded(requests: Sequence[_Reading], clear: NDArray[np.bool_] | None, hint: str = "") -> Mask:
    problems = []
    for values, known, layout in requests:
        values = values.astype(np.uint8) if values.dtype == bool else values
        found, counts = _distinct(values if clear is None else values[~clear])
        if unknown := [
            (n, value) for value, n in zip(found.tolist(), counts.tolist(), strict=True) if value not in known
        ]:
            shown = [
                f"{layout.format(value)} ({n} px)"
                for n, value in sorted(unknown, reverse=True)[:_VALUES_SHOWN]
            ]
            more = f" and {len(unknown) - len(shown)} more" * (len(unknown) > len(shown))
            problems.append((len(unknown), f"has values that are no class: {', '.join(shown)}{more}"))
            continue
        mask = np.full(values.shape, IGNORE, np.uint8)
        for value in found.tolist():
            mask[values == value] = known[value]
        return mask if clear is None else np.where(clear, np.uint8(IGNORE), mask)
    raise PhotoError(min(problems, key=lambda problem: problem[0])[1] + hint)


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

    @property
    def _band_size(self) -> tuple[int, int] | None:
        """Of a georeferenced mask of ids, which can be read in windows."""
        if not is_mosaic(self.path):
            return None
        from quadrat.io.raster import band_size

        return band_size(self.path)

    def size(self) -> tuple[int, int]:
        return self._band_size or read_mask(self.path, self.legend, self.ignore).shape[::-1]

    def reader(self, size: tuple[int, int]) -> Reader:
        """Gives parts of the mask of a picture of this size."""
        windowed = self._band_size
        whole = np.empty((0, 0), np.uint8) if windowed else read_mask(self.path, self.legend, self.ignore)
        if (own := windowed or whole.shape[::-1]) != size:
            turned = ", once turned upright" * (own == size[::-1])
            raise PhotoError(f"is {own[0]}×{own[1]} px, and its photo {size[0]}×{size[1]}{turned}")
        return self._from_band if windowed else lambda box: whole[box[1] : box[3], box[0] : box[2]]

    def _from_band(self, window: Window) -> Mask:
        from quadrat.io.raster import read_band

        values, known = read_band(self.path, *window), _by_id(self.legend, self.ignore)
        clear = np.ma.getmaskarray(values) & ~np.isin(values.data, list(known))
        return _decoded([(values.data, known, "{:g}")], clear)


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
