"""Polygons from GeoJSON, GeoPackage or shapefile, and a class map as polygons."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike, key_of
from quadrat.io.outputs import new_output

SUFFIXES = frozenset({".geojson", ".json", ".gpkg", ".shp"})
_WRITTEN_AT_ONCE = 50_000
_LAYER = "cover"


@dataclass(frozen=True)
class Polygons:
    name: str
    shapes: Any  # a GeoSeries
    columns: pd.DataFrame

    @property
    def key(self) -> str:
        """Changes with the shapes."""
        return key_of(self.shapes.crs.to_wkt(), self.shapes.to_wkb(hex=True).tolist())

    def in_pixels(self, crs: Any, transform: Any) -> Any:
        """The shapes as columns and rows of a raster."""
        import shapely
        from pyproj.exceptions import ProjError

        try:
            shapes, back = self.shapes.to_crs(crs), ~transform
        except (ProjError, ValueError):
            raise QuadratError(f"{self.name} cannot be put in the mosaic's coordinate system.") from None
        # What lies far outside a projection's zone ends up at infinity.
        shapes = shapes.where(np.isfinite(shapes.bounds).all(axis="columns"), shapely.Polygon())
        return shapes.affine_transform([back.a, back.b, back.d, back.e, back.c, back.f])

    def as_geojson(self) -> list[str]:
        import shapely

        if self.shapes.crs.is_engineering:
            return ["null"] * len(self.shapes)
        return list(shapely.to_geojson(self.shapes.to_crs("EPSG:4326").to_numpy()))


def read_polygons(source: PathLike) -> Polygons:
    path = Path(source)
    if not find_spec("geopandas"):
        raise QuadratError("Reading polygons needs Quadrat's 'geo' extra.")
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        raise QuadratError(f"{path} is not a file of polygons ({', '.join(sorted(SUFFIXES))}).")
    import geopandas

    try:
        layers = geopandas.list_layers(path.resolve()).dropna(subset="geometry_type")
        areas = layers[layers["geometry_type"].str.contains("Polygon|Unknown|Surface")]["name"].tolist()
        if len(areas) != 1:
            raise QuadratError(f"{path} needs one layer of polygons, and has {', '.join(areas) or 'none'}.")
        features = geopandas.read_file(path.resolve(), layer=areas[0])
    except (RuntimeError, ValueError) as error:
        raise QuadratError(f"{path} cannot be read: {error}") from None
    if features.empty:
        raise QuadratError(f"{path} has no polygons.")
    if features.crs is None:
        raise QuadratError(f"{path} has no coordinate system. A shapefile needs its .prj file beside it.")
    if len(odd := np.flatnonzero(~features.geom_type.isin(["Polygon", "MultiPolygon"]) | features.is_empty)):
        raise QuadratError(f"{path}, feature {', '.join(str(n + 1) for n in odd[:20])}: not a polygon.")
    if features.crs.is_geographic and (np.abs(features.total_bounds) > [360, 90, 360, 90]).any():
        raise QuadratError(
            f"{path} is said to be in degrees, and is not. Export it again with its coordinate system."
        )
    columns = pd.DataFrame(features.drop(columns=features.geometry.name))
    return Polygons(str(path), features.geometry.force_2d().make_valid(), columns)


def write_polygons(class_map: Path, names: Mapping[int, str], path: Path, source: Path | None = None) -> None:
    """A GeoPackage with a polygon for each patch of one class. `source` is the mosaic that was mapped."""
    import geopandas
    import pyproj
    import rasterio.features
    import shapely

    ellipsoid = pyproj.Geod(ellps="WGS84")
    with rasterio.open(class_map) as dataset, new_output(path, source) as scratch:
        patches = (own for own in rasterio.features.shapes(rasterio.band(dataset, 1)) if own[1] in names)
        while (batch := list(islice(patches, _WRITTEN_AT_ONCE))) or not scratch.exists():
            ids = pd.Series([int(value) for _, value in batch], dtype=int)
            shapes = geopandas.GeoSeries([shapely.geometry.shape(own) for own, _ in batch], crs=dataset.crs)
            layer = geopandas.GeoDataFrame({"id": ids, "class": ids.map(names)}, geometry=shapes)
            if dataset.crs and (dataset.crs.is_projected or dataset.crs.is_geographic):
                outlines = shapes.to_crs("EPSG:4326")
                layer["area_m2"] = [abs(ellipsoid.geometry_area_perimeter(own)[0]) for own in outlines]
            layer.to_file(scratch, layer=_LAYER, mode="a" if scratch.exists() else "w")


def is_polygon_map(path: Path) -> bool:
    """Whether a GeoPackage holds nothing but a map that Quadrat wrote."""
    import geopandas

    with suppress(RuntimeError):  # as pyogrio says that it is no GeoPackage
        return bool(geopandas.list_layers(path)["name"].tolist() == [_LAYER])
    return False
