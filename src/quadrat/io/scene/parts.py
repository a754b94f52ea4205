"""The files that a scene is made of."""

from contextlib import suppress
from pathlib import Path

from quadrat.errors import PhotoError
from quadrat.io.geo.vrt import read_vrt

_SIDE_FILES = ("w", ".aux.xml", ".msk", ".ovr")
WORLD_FILES = (".tfw", ".jgw", ".pgw", ".wld")


def files_of(path: Path) -> list[Path]:
    """All the files that decide a scene's pixels: itself, a VRT's tiles, and their side files."""
    rasters = [path]
    if path.suffix.lower() == ".vrt":
        with suppress(PhotoError):  # opening it says what is wrong
            rasters += read_vrt(path).sources
    beside = [raster.with_name(raster.name + ending) for raster in rasters for ending in _SIDE_FILES]
    beside += [raster.with_suffix(suffix) for raster in rasters for suffix in WORLD_FILES]
    return [*rasters, *filter(Path.exists, beside)]
