"""A georeferenced mosaic as a scene: its colours, where it has data, and the ground under its pixels."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from numpy.typing import NDArray
from rasterio.enums import MaskFlags, Resampling
from rasterio.windows import Window

from quadrat.errors import PhotoError
from quadrat.io.files import stamp_of
from quadrat.io.geo.borders import Border, find_borders
from quadrat.io.geo.brightness import USUAL_WHITES, as_bytes, can_hold_sentinels, is_data, white_of
from quadrat.io.geo.raster import open_dataset, reading
from quadrat.io.photos.photo import Photo
from quadrat.io.scene.bands import COLOURS, bands_of
from quadrat.io.scene.base import Box, Channels, Pixels, Scene, Valid
from quadrat.io.scene.parts import files_of

LONGEST_SIDE = 250_000  # memory grows with the width
_SAMPLED_SIDE = 1024
_REMEMBERED = 32
# Training opens a mosaic again for each block, and finding a border may read all of it.
_known_borders: OrderedDict[object, list[Border]] = OrderedDict()


class Mosaic(Scene):
    def __init__(self, path: Path, asked: Channels, learned: Channels | None = None) -> None:
        self._dataset = dataset = open_dataset(path)
        self.path, self.size = path, (dataset.width, dataset.height)
        self.crs, self.transform = dataset.crs, dataset.transform
        kind = f"{dataset.count} × {dataset.dtypes[0]}"
        usual = learned if learned and learned.kind == kind else Channels()
        try:
            if max(self.size) > LONGEST_SIDE:
                raise PhotoError(f"too large: a mosaic may have {LONGEST_SIDE:,} pixels a side")
            with reading():
                self._choose_bands(asked.bands, usual.bands)
                self._borders = self._find_borders()
                # A JPEG's tagged border has a fringe too, but leaving that out is no news.
                self.notes = [border.note for border in self._borders if border.fill != dataset.nodata]
                white = asked.white or usual.white or self._white()
        except PhotoError:
            self.close()
            raise
        # Bands that were found are not passed on, as the next file may have them in another order.
        self.channels = Channels(bands=asked.bands, white=float(white), kind=kind)
        self.photo = Photo(path, "", self.size, None, self._locate())

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Pixels, Valid | None]:
        is_exact = size == (box[2] - box[0], box[3] - box[1])
        with reading():
            values = self._read(self._colours, box, size, Resampling.cubic)
            valid = self._valid(box, size, values if is_exact else None)
        return np.moveaxis(as_bytes(values, self.channels.white), 0, -1), valid

    def valid(self, top: int, bottom: int) -> Valid | None:
        with reading():
            return self._valid((0, top, self.size[0], bottom), (self.size[0], bottom - top))

    def values(self, names: Sequence[str], box: Box) -> NDArray[np.float32]:
        """Some of `named_bands` (band, row, column) in the file's own units, with NaN for no data."""
        bands, dataset = [self.named_bands[name] for name in names], self._dataset
        size = round(box[2] - box[0]), round(box[3] - box[1])
        with reading():
            stored = self._read(bands, box, size)
            valid = self._valid(box, size)
        known = is_data(stored) if valid is None else is_data(stored) & valid
        if dataset.nodata is not None and not 0 <= dataset.nodata <= 255:  # which one band can truly be
            known &= (stored != dataset.nodata).all(axis=0)
        values = np.where(known, stored, np.nan).astype(np.float32)
        for plane, band in zip(values, bands, strict=True):
            plane *= dataset.scales[band - 1]
            plane += dataset.offsets[band - 1]
        return values

    def pixel_area(self, column: float, row: float) -> float:
        """In square metres on the ground, whatever the projection; NaN without one."""
        if not self.pixel_m:
            return math.nan
        if not self.is_on_earth:
            return math.prod(self.pixel_m)
        across, down = self._sides(column, row)
        return abs((across.conjugate() * down).imag)

    def close(self) -> None:
        self._dataset.close()

    def _choose_bands(self, asked: list[int], learned: list[int]) -> None:
        count = self._dataset.count
        if asked and max(asked) > count:
            raise PhotoError(f"has {count} bands, and so no band {max(asked)}")
        bands = bands_of(self._dataset, asked)
        found = [bands.named[colour] for colour in COLOURS if colour in bands.named]
        self._masks = bands.masks
        self._colours = asked[:3] or (found if len(found) == len(COLOURS) else learned)
        if count - len(bands.masks) < len(COLOURS) and not asked:
            raise PhotoError("not a colour mosaic")
        if not self._colours:
            held = f" ({', '.join(bands.named)})" if bands.named else ""
            raise PhotoError(
                f"has {count - len(bands.masks)} bands{held}: "
                "say which to show as red, green and blue, as in --bands 3,2,1"
            )
        self.named_bands = dict(bands.named)
        names_in_file = any(name not in COLOURS for name in bands.named)
        if not names_in_file:  # else --bands may be a false-colour view, and the names stay true
            self.named_bands |= dict(zip(COLOURS, self._colours, strict=True))
        self.named_bands |= dict(zip(("nir", "red_edge"), asked[3:], strict=False))

    def _read(
        self, bands: list[int], box: Box, size: tuple[int, int], resampling: Any = Resampling.nearest
    ) -> NDArray[Any]:
        shape = (len(bands), size[1], size[0])
        return self._dataset.read(bands, window=_window(box), out_shape=shape, resampling=resampling)

    def _valid(self, box: Box, size: tuple[int, int], values: NDArray[Any] | None = None) -> Valid | None:
        """`values` are the box's colours, if they have been read without smoothing."""
        nodata = self._dataset.nodata
        borders = [border for border in self._borders if border.zone_in(box, size) is not None]
        if values is None and (borders or nodata is not None or can_hold_sentinels(self._dataset.dtypes[0])):
            values = self._read(self._colours, box, size)
        tests = self._tagged(box, size, values, nodata)
        if values is not None:
            tests += [~border.covers(values, box) for border in borders]
        return np.logical_and.reduce(tests) if tests else None

    def _tagged(
        self, box: Box, size: tuple[int, int], values: NDArray[Any] | None, nodata: float | None
    ) -> list[Valid]:
        """Where there is data, by each of the file's own ways of saying so."""
        tests = [self._read([band], box, size)[0] > least for band, least in self._masks.items()]
        if self._dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            tests.append(self._dataset.read_masks(1, window=_window(box), out_shape=size[::-1]) > 0)
        if values is not None and nodata is not None:
            tests.append((values != nodata).any(axis=0))
        if values is not None and can_hold_sentinels(values.dtype):
            tests.append(is_data(values))
        return tests

    def _find_borders(self) -> list[Border]:
        dataset = self._dataset
        is_lossy = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "").endswith(("JPEG", "WEBP"))
        # Tagged black or white is looked at like any other, since it may have a fringe.
        nodata = None if dataset.dtypes[0] == "uint8" and dataset.nodata in (0, 255) else dataset.nodata

        def read(box: Box, size: tuple[int, int]) -> tuple[NDArray[Any], Valid | None]:
            values = self._read(self._colours, box, size)
            tests = self._tagged(box, size, values, nodata)
            return values, np.logical_and.reduce(tests) if tests else None

        stamps = [stamp_of(file) for file in files_of(self.path)]
        key = (*stamps, *self._colours)
        if (borders := _known_borders.get(key)) is None:
            borders = _known_borders[key] = find_borders(read, self.size, is_lossy, dataset.nodata)
            if len(_known_borders) > _REMEMBERED:
                _known_borders.popitem(last=False)
        return borders

    def _white(self) -> float:
        """The value that is taken as full brightness."""
        if self._dataset.dtypes[0] == "uint8":
            return 255
        whole = (0, 0, *self.size)
        size = min(self.size[0], _SAMPLED_SIDE), min(self.size[1], _SAMPLED_SIDE)
        values = self._read(self._colours, whole, size)
        valid = self._valid(whole, size, values)
        white = white_of(values if valid is None else values[:, valid])
        if white not in USUAL_WHITES:
            self.notes = [*self.notes, f"{white:g} taken as white (to compare flights, --set white=VALUE)"]
        return white

    def _locate(self) -> tuple[float, float] | None:
        """Find a pixel's size on the ground, and return the middle's latitude and longitude."""
        if not self.crs:
            return None
        system = pyproj.CRS.from_user_input(self.crs)
        if not self.is_on_earth:  # a survey's local grid, which is flat
            unit = system.axis_info[0].unit_conversion_factor
            self.pixel_m = self._dataset.res[0] * unit, self._dataset.res[1] * unit
            return None
        self._to_degrees = pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True)
        middle = self.size[0] / 2, self.size[1] / 2
        across, down = self._sides(*middle)
        if not math.isfinite(abs(across) + abs(down)):
            return None
        self.pixel_m = abs(across), abs(down)
        longitude, latitude = self._to_degrees.transform(*(self.transform @ middle))
        return latitude, longitude

    def _sides(self, column: float, row: float) -> tuple[complex, complex]:
        """A pixel's two sides on the ellipsoid, as vectors in metres."""
        reach = 64  # pixels: a single one may be too short to measure precisely
        corners = [
            self.transform @ spot for spot in [(column, row), (column + reach, row), (column, row + reach)]
        ]
        xs, ys = self._to_degrees.transform(*zip(*corners, strict=True))
        bearings, _, metres = pyproj.Geod(ellps="WGS84").inv([xs[0]] * 2, [ys[0]] * 2, xs[1:], ys[1:])
        across, down = np.array(metres) / reach * np.exp(1j * np.radians(bearings))
        return across, down


def _window(box: Box) -> Any:
    return Window(box[0], box[1], box[2] - box[0], box[3] - box[1])
