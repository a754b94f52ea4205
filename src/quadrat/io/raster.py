"""GeoTIFFs, read and written in windows."""

import errno
import math
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import RasterioError
from rasterio.windows import Window

from quadrat.errors import PhotoError
from quadrat.io.legend_file import write_legend_file
from quadrat.io.outputs import new_output, remove_output
from quadrat.io.photo import MAP_MARK, Photo
from quadrat.io.scene import Box, Channels, Pixels, Scene, Valid
from quadrat.messages import log

LONGEST_SIDE = 250_000  # memory grows with the width
_CACHE_MB = 256  # GDAL would take a twentieth of the machine's memory
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_SAMPLED_SIDE = 1024


def _open(path: Path) -> Any:
    # Only as a TIFF: other drivers can point at further files and servers.
    with warnings.catch_warnings(action="ignore"):
        return rasterio.open(path.resolve(), driver="GTiff")


def is_georeferenced(path: Path) -> bool:
    try:
        with _open(path) as dataset:
            return not dataset.transform.is_identity
    except RasterioError:
        return False  # the photo reader words what is wrong


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_MB * 2**20):
            yield
    except RasterioError as error:
        raise PhotoError(f"cannot be read: {error.__cause__ or error}") from None


@contextmanager
def _writing() -> Iterator[None]:
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_MB * 2**20):
            yield
    except (RasterioError, CPLE_BaseError):
        raise OSError(errno.ENOSPC, "it could not be written whole, as when the disk is full") from None


class Mosaic(Scene):
    def __init__(self, path: Path, asked: Channels, learned: Channels | None = None) -> None:
        with _reading():
            self._dataset = dataset = _open(path)
        self.path, self.size = path, (dataset.width, dataset.height)
        self.crs, self.transform = dataset.crs, dataset.transform
        kind = f"{dataset.count} × {dataset.dtypes[0]}"
        usual = learned if learned and learned.kind == kind else Channels()
        try:
            if max(self.size) > LONGEST_SIDE:
                raise PhotoError(f"too large: a mosaic may have {LONGEST_SIDE:,} pixels a side")
            self._bands = list(asked.bands or usual.bands or self._colour_bands())
            if max(self._bands) > dataset.count:
                raise PhotoError(f"has {dataset.count} bands, and so no band {max(self._bands)}")
        except PhotoError:
            self.close()
            raise
        kinds = enumerate(dataset.colorinterp, start=1)
        self._alpha = [band for band, kind in kinds if kind == ColorInterp.alpha and band not in self._bands][
            :1
        ]
        self._has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        position, middle = None, (dataset.width / 2, dataset.height / 2)
        if self.is_on_earth:
            own = pyproj.CRS.from_user_input(self.crs)
            self._to_degrees = pyproj.Transformer.from_crs(own, "EPSG:4326", always_xy=True)
            across, down = self._sides(*middle)
            if math.isfinite(abs(across) + abs(down)):
                self.pixel_m = abs(across), abs(down)
                position = self._to_degrees.transform(*(self.transform @ middle))[::-1]
        elif self.crs:  # a survey's local grid, which is flat
            unit = pyproj.CRS.from_user_input(self.crs).axis_info[0].unit_conversion_factor
            self.pixel_m = dataset.res[0] * unit, dataset.res[1] * unit
        self.photo = Photo(path, "", self.size, None, position)
        with _reading():
            white = (
                asked.white or usual.white or (255.0 if dataset.dtypes[0] == "uint8" else self._brightest())
            )
        self.channels = Channels(bands=self._bands, white=float(white), kind=kind)

    def _colour_bands(self) -> list[int]:
        kinds, names = (
            self._dataset.colorinterp,
            [(name or "").lower() for name in self._dataset.descriptions],
        )
        if all(colour.name in names for colour in _COLOURS):
            return [names.index(colour.name) + 1 for colour in _COLOURS]
        if all(colour in kinds for colour in _COLOURS):
            return [kinds.index(colour) + 1 for colour in _COLOURS]
        colours = [kind for kind in kinds if kind != ColorInterp.alpha]
        if len(colours) == 3 and not any(names):
            return [1, 2, 3]
        if len(colours) < 3:
            raise PhotoError("not a colour mosaic")
        raise PhotoError(f"has {len(colours)} bands: say which are red, green and blue, as in --bands 3,2,1")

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

    def pixel_area(self, column: float, row: float) -> float:
        """In square metres on the ground, whatever the projection; NaN without one."""
        if not self.pixel_m:
            return math.nan
        if not self.is_on_earth:
            return math.prod(self.pixel_m)
        across, down = self._sides(column, row)
        return abs((across.conjugate() * down).imag)

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Pixels, Valid | None]:
        window, shape = Window(box[0], box[1], box[2] - box[0], box[3] - box[1]), size[::-1]
        with _reading():
            values = self._dataset.read(
                self._bands, window=window, out_shape=(3, *shape), resampling=Resampling.cubic
            )
            valid = self._valid(window, shape, values if shape == (window.height, window.width) else None)
            if values.dtype != np.uint8 or self.channels.white != 255:
                values = (
                    (np.nan_to_num(values * np.float32(255 / self.channels.white)) + 0.5)
                    .clip(0, 255)
                    .astype(np.uint8)
                )
        return np.moveaxis(values, 0, -1), valid

    def valid(self, top: int, bottom: int) -> Valid | None:
        with _reading():
            return self._valid(Window(0, top, self.size[0], bottom - top), (bottom - top, self.size[0]))

    def _valid(self, window: Any, shape: tuple[int, ...], values: NDArray[Any] | None = None) -> Valid | None:
        dataset, tests = self._dataset, []
        floating = np.dtype(dataset.dtypes[0]).kind == "f"
        if dataset.nodata is not None or floating:
            if values is None:
                values = dataset.read(self._bands, window=window, out_shape=(3, *shape))
            if dataset.nodata is not None:
                tests.append((values != dataset.nodata).any(axis=0))
            if floating:
                tests.append(np.isfinite(values).all(axis=0))
        tests += [dataset.read(band, window=window, out_shape=shape) > 0 for band in self._alpha]
        if self._has_mask:
            tests.append(dataset.read_masks(1, window=window, out_shape=shape) > 0)
        return np.logical_and.reduce(tests) if tests else None

    def _brightest(self) -> float:
        """The value that is taken as full brightness, in a file that is not of bytes."""
        shape = tuple(min(side, _SAMPLED_SIDE) for side in self.size[::-1])
        values = self._dataset.read(self._bands, out_shape=(3, *shape))
        valid = self._valid(None, shape, values)
        known = values if valid is None else values[:, valid]
        bright = float(np.quantile(known, 0.999)) if known.size else 1.0
        for full in (1, 255, 65535):  # a picture that fills a usual range was made to be looked at
            if 0.4 * full < bright <= full:
                return full
        log.warning(
            "%s is not a picture of the usual range, so %g is taken as white. "
            "To compare flights, give it: --set white=VALUE",
            self.path,
            bright,
        )
        return bright or 1.0

    def close(self) -> None:
        self._dataset.close()


def tags_of(path: Path) -> dict[str, str]:
    with _reading(), _open(path) as dataset:
        return dict(dataset.tags())


def band_size(path: Path) -> tuple[int, int] | None:
    """The width and height of a TIFF that has a single band."""
    with _reading(), _open(path) as dataset:
        return (dataset.width, dataset.height) if dataset.count == 1 else None


def read_overview(path: Path, size: tuple[int, int]) -> NDArray[Any]:
    with _reading(), _open(path) as dataset:
        return dataset.read(1, out_shape=size[::-1])


def read_band(path: Path, left: int, top: int, right: int, bottom: int) -> Any:
    """A part of that band, masked where it has no data."""
    with _reading(), _open(path) as dataset:
        return dataset.read(1, window=Window(left, top, right - left, bottom - top), masked=True)


@contextmanager
def write_map(
    path: Path,
    like: Mosaic,
    names: Mapping[int, str],
    colours: Mapping[int, tuple[int, ...]],
    nodata: int,
    legend: str,
) -> Iterator[Any]:
    """Yield `write(top, rows)`, and make what it got a Cloud-Optimised GeoTIFF on the mosaic's grid."""
    width, height = like.size
    layout = {
        "width": width,
        "height": height,
        "count": 1,
        "dtype": "uint8",
        "crs": like.crs,
        "transform": like.transform,
    }
    packing = {"compress": "deflate", "bigtiff": "if_safer"}
    sums: dict[tuple[int, int], int] = {}

    def write(top: int, rows: NDArray[np.uint8]) -> None:
        sums[top, len(rows)] = zlib.crc32(np.ascontiguousarray(rows).data)
        dataset.write(rows, 1, window=Window(0, top, width, len(rows)))

    with new_output(path, like.path) as scratch, _writing():
        draft = scratch.with_name(f"draft-{scratch.name}")
        with rasterio.open(
            draft, "w", "GTiff", nodata=nodata, tiled=True, zlevel=1, **layout, **packing
        ) as dataset:
            dataset.write_colormap(1, {value: (*colour, 255) for value, colour in colours.items()})
            dataset.update_tags(1, **{f"CLASS_{value}": name for value, name in names.items()})
            dataset.update_tags(TIFFTAG_SOFTWARE=MAP_MARK, legend=legend)
            dataset.set_band_description(1, "cover")
            yield write
        rasterio.shutil.copy(draft, scratch, "COG", resampling="nearest", num_threads="all_cpus", **packing)
        _check_written(scratch, sums)
    write_legend_file(path, names)
    remove_output(path.with_suffix(".gpkg"))  # the polygons of the map that this one replaced


def _check_written(path: Path, sums: Mapping[tuple[int, int], int]) -> None:
    """GDAL does not always say when the disk fills, so the map is read back, smallest overview and all."""
    with _open(path) as dataset:
        dataset.read(1, out_shape=(16, 16))
        for (top, rows), expected in sums.items():
            if zlib.crc32(dataset.read(1, window=Window(0, top, dataset.width, rows)).data) != expected:
                raise RasterioError
