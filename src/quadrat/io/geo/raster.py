"""Opening a raster with GDAL, which is kept to files on this computer. Needs the `geo` extra."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import Transformer
from pyproj.exceptions import ProjError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from quadrat.errors import PhotoError
from quadrat.io.geo.vrt import check_is_raster, read_vrt

GDAL_SETTINGS = {
    "GDAL_CACHEMAX": 160 * 2**20,  # it would take a twentieth of the machine's memory
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}


@contextmanager
def reading() -> Iterator[None]:
    try:
        with rasterio.Env(**GDAL_SETTINGS):
            yield
    except (RasterioError, OSError) as error:
        raise PhotoError(f"cannot be read: {error.__cause__ or error}") from None


def open_dataset(path: Path) -> Any:
    # The driver is named, since others can point at servers.
    with reading(), warnings.catch_warnings(action="ignore"):
        if path.suffix.lower() == ".vrt":
            return rasterio.open(read_vrt(path).text, driver="VRT")
        check_is_raster(path)
        return rasterio.open(path.resolve(), driver="GTiff")


def is_georeferenced(path: Path) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path.resolve(), driver="GTiff") as tiff:
            return not tiff.transform.is_identity
    except RasterioError:
        return False  # the photo reader words what is wrong


def tags_of(path: Path) -> dict[str, str]:
    with reading(), open_dataset(path) as dataset:
        return dict(dataset.tags())


def band_size(path: Path) -> tuple[int, int] | None:
    """The width and height of a raster that has a single band."""
    with reading(), open_dataset(path) as dataset:
        return (dataset.width, dataset.height) if dataset.count == 1 else None


def nodata_of(path: Path) -> float | None:
    with reading(), open_dataset(path) as dataset:
        return dataset.nodata


def shift_between(path: Path, other: Path) -> float:
    """How far the corners of one raster lie from those of the other on the ground, in the other's pixels."""
    with reading(), open_dataset(path) as one, open_dataset(other) as two:
        shares = np.array([[0, 1, 0, 1], [0, 0, 1, 1]])
        xs, ys = one.transform @ (shares[0] * one.width, shares[1] * one.height)
        if one.crs and two.crs and one.crs != two.crs:
            with suppress(ProjError):  # a local grid, whose numbers are compared as they are
                xs, ys = Transformer.from_crs(one.crs, two.crs, always_xy=True).transform(xs, ys)
        columns, rows = ~two.transform @ (xs, ys)
        return float(np.hypot(columns - shares[0] * two.width, rows - shares[1] * two.height).max())


def read_overview(path: Path, size: tuple[int, int], box: Sequence[int] | None = None) -> NDArray[Any]:
    """The first band, or a box (left, top, right, bottom) of it, at another size."""
    with reading(), open_dataset(path) as dataset:
        return dataset.read(1, window=box and (box[1::2], box[::2]), out_shape=size[::-1])


def read_band(path: Path, left: int, top: int, right: int, bottom: int) -> Any:
    """A part of that band, masked where it has no data."""
    with reading(), open_dataset(path) as dataset:
        return dataset.read(1, window=Window(left, top, right - left, bottom - top), masked=True)
