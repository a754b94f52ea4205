"""Polygons from GeoJSON, GeoPackage, KML or a shapefile."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike, key_of
from quadrat.messages import count, log

# How each kind of file starts. GDAL goes by content, and other kinds can point at servers.
_STARTS = {
    ".geojson": b"{",
    ".json": b"{",
    ".gpkg": b"SQLite",
    ".shp": b"\0\0'\n",
    ".kml": b"<",
    ".kmz": b"PK",
}
SUFFIXES = frozenset(_STARTS)
_KML_SUFFIXES = (".kml", ".kmz")
_KML_DISPLAY_FIELDS = ["id", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"]


@dataclass(frozen=True)
class Polygons:
    name: str
    shapes: Any  # a GeoSeries
    columns: pd.DataFrame
    numbers: Sequence[int] = ()  # of the features in the file, from 1; those with no shape are left out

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
        except ProjError, ValueError:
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
    check_layer_file(path)
    try:
        features = _placemarks(path) if path.suffix.lower() in _KML_SUFFIXES else _only_layer(path)
    except (RuntimeError, ValueError) as error:
        raise QuadratError(f"{path} cannot be read: {error}") from None
    is_blank = features.geometry.isna() | features.is_empty
    features = features[~is_blank]
    if features.empty:
        raise QuadratError(f"{path} has no polygons.")
    if is_blank.any():
        log.info("%s: leaving out %s with no shape.", path, count(is_blank.sum(), "feature"))
    if features.crs is None:
        raise QuadratError(f"{path} has no coordinate system. A shapefile needs its .prj file beside it.")
    numbers = (features.index + 1).tolist()
    shapes = features.geometry.force_2d().make_valid().map(_areas_of).reset_index(drop=True)
    if others := [str(number) for number, shape in zip(numbers, shapes, strict=True) if shape.is_empty]:
        raise QuadratError(f"{path}, feature {', '.join(others[:20])}: not a polygon.")
    if features.crs.is_geographic and (np.abs(features.total_bounds) > [360, 90, 360, 90]).any():
        raise QuadratError(
            f"{path} is said to be in degrees, and is not. Export it again with its coordinate system."
        )
    columns = pd.DataFrame(features.drop(columns=features.geometry.name)).reset_index(drop=True)
    return Polygons(str(path), shapes.set_crs(features.crs), columns, numbers)


def check_layer_file(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    is_kml = b"<kml" in start and b"<OGR" not in start
    if not start.startswith(_STARTS[path.suffix.lower()]) or (start.startswith(b"<") and not is_kml):
        raise QuadratError(f"{path} cannot be read: it is not a {path.suffix} file inside.")


def _only_layer(path: Path) -> Any:
    import geopandas

    layers = geopandas.list_layers(path.resolve()).dropna(subset="geometry_type")
    names = layers[layers["geometry_type"].str.contains("Polygon|Unknown|Surface|Collection")][
        "name"
    ].tolist()
    if len(names) != 1:
        raise QuadratError(f"{path} needs one layer of polygons, and has {', '.join(names) or 'none'}.")
    return geopandas.read_file(path.resolve(), layer=names[0])


def _placemarks(path: Path) -> Any:
    """The polygons in all of a KML's folders, without the pins and paths that lie among them."""
    import geopandas

    folders = []
    for number, name in enumerate(geopandas.list_layers(path.resolve())["name"]):
        features = geopandas.read_file(path.resolve(), layer=number)
        features = features[[shape is not None and shape.area > 0 for shape in features.geometry]]
        if len(features):
            folders.append(features.assign(folder=name))
    if not folders:
        raise QuadratError(f"{path} has no polygons.")
    features = pd.concat(folders, ignore_index=True)
    unused = [name for name in features if features[name].astype("string").fillna("").eq("").all()]
    unused += _KML_DISPLAY_FIELDS if len(folders) > 1 else [*_KML_DISPLAY_FIELDS, "folder"]
    return features.drop(columns=unused, errors="ignore")


def _areas_of(shape: Any) -> Any:
    """A shape without any points and lines, which mending a polygon can leave."""
    import shapely

    if shape.geom_type in ("Polygon", "MultiPolygon"):
        return shape
    return shapely.union_all([part for part in shapely.get_parts(shape) if part.area > 0])
