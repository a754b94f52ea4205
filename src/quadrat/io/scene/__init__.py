"""A picture to read in parts: a photo in memory, or a mosaic on disk."""

from importlib.util import find_spec
from pathlib import Path

from quadrat.errors import PhotoError
from quadrat.io.photos.photo import opened
from quadrat.io.scene.base import Box, Channels, Pixels, Scene, Valid
from quadrat.io.scene.parts import files_of
from quadrat.io.scene.picture import Picture, read_picture

__all__ = ["Box", "Channels", "Picture", "Pixels", "Scene", "Valid", "files_of", "is_mosaic", "open_scene"]

MOSAIC_SUFFIXES = frozenset({".tif", ".tiff", ".vrt"})
_GEO_TAGS = {33550, 33922, 34264}
_NEEDS_GEO = "mosaic: install Quadrat with its 'geo' extra to read it"


def is_mosaic(path: Path) -> bool:
    if path.suffix.lower() not in MOSAIC_SUFFIXES:
        return False
    is_vrt = path.suffix.lower() == ".vrt"
    if find_spec("rasterio"):
        from quadrat.io.geo.raster import is_georeferenced

        return is_vrt or is_georeferenced(path)
    if is_vrt:
        raise PhotoError(_NEEDS_GEO)
    with opened(path) as image:
        if _GEO_TAGS & set(getattr(image, "tag_v2", ())):
            raise PhotoError(_NEEDS_GEO)
    return False


def open_scene(path: Path, asked: Channels, learned: Channels | None = None) -> Scene:
    """`learned` applies to a mosaic of the same kind, where nothing else is asked."""
    if is_mosaic(path):
        from quadrat.io.scene.mosaic import Mosaic

        return Mosaic(path, asked, learned)
    return read_picture(path)
