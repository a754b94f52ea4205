"""Writing a mosaic's map of classes, as a GeoTIFF or as polygons. Needs the `geo` extra."""

import errno
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import rasterio
import rasterio.features
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from quadrat.io.geo.legend_file import write_legend_file
from quadrat.io.geo.raster import GDAL_SETTINGS
from quadrat.io.outputs.rule import MAP_LAYER, new_output, remove_output
from quadrat.io.photos.photo import MAP_MARK
from quadrat.io.scene.mosaic import Mosaic

_WRITTEN_AT_ONCE = 50_000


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
        rasterio.shutil.copy(
            draft, scratch, "COG", level=2, resampling="nearest", num_threads="all_cpus", **packing
        )
        _check_written(scratch, sums)
    write_legend_file(path, names)
    remove_output(path.with_suffix(".gpkg"))  # the polygons of the map that this one replaced


def write_polygons(class_map: Path, names: Mapping[int, str], path: Path, source: Path | None = None) -> None:
    """A GeoPackage with a polygon for each patch of one class. `source` is the mosaic that was mapped."""
    import geopandas
    import shapely

    ellipsoid = pyproj.Geod(ellps="WGS84")
    with rasterio.open(class_map) as dataset, new_output(path, source) as scratch:
        everything = rasterio.features.shapes(rasterio.band(dataset, 1))
        patches = ((outline, int(value)) for outline, value in everything if value in names)
        while (batch := list(islice(patches, _WRITTEN_AT_ONCE))) or not scratch.exists():
            ids = pd.Series([value for _, value in batch], dtype=int)
            shapes = geopandas.GeoSeries(
                [shapely.geometry.shape(outline) for outline, _ in batch], crs=dataset.crs
            )
            layer = geopandas.GeoDataFrame({"id": ids, "class": ids.map(names)}, geometry=shapes)
            if dataset.crs and (dataset.crs.is_projected or dataset.crs.is_geographic):
                in_degrees = shapes.to_crs("EPSG:4326")
                layer["area_m2"] = [abs(ellipsoid.geometry_area_perimeter(shape)[0]) for shape in in_degrees]
            layer.to_file(scratch, layer=MAP_LAYER, mode="a" if scratch.exists() else "w")


def _check_written(path: Path, sums: Mapping[tuple[int, int], int]) -> None:
    """GDAL does not always say when the disk fills, so the map is read back, smallest overview and all."""
    with rasterio.open(path, driver="GTiff") as dataset:
        dataset.read(1, out_shape=(16, 16))
        for (top, rows), expected in sums.items():
            if zlib.crc32(dataset.read(1, window=Window(0, top, dataset.width, rows)).data) != expected:
                raise RasterioError


@contextmanager
def _writing() -> Iterator[None]:
    try:
        with (
            rasterio.Env(**GDAL_SETTINGS),
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        ):
            yield
    except RasterioError, CPLE_BaseError:
        raise OSError(errno.ENOSPC, "it could not be written whole, as when the disk is full") from None
