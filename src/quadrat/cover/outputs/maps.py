"""Writing a class map: a palette PNG for a photo, a Cloud-Optimised GeoTIFF for a mosaic."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from quadrat.cover.data.classes import Legend
from quadrat.cover.data.masks import Mask
from quadrat.io.photos.photo import opened
from quadrat.io.scene import Picture, Scene, is_mosaic
from quadrat.run.maps import save_map


@contextmanager
def map_writer(
    path: Path | None, scene: Scene, legend: Legend, as_polygons: bool
) -> Iterator[Callable[[int, Mask], None]]:
    """Yield `write(top, rows)`. The file appears only if the block ends well."""
    ids, names = legend.ids, {entry.id: entry.name for entry in legend.classes}
    source = scene.photo.path if scene.photo else None
    if path is None:
        yield lambda top, rows: None
    elif isinstance(scene, Picture):
        strips: list[Mask] = []
        yield lambda top, rows: strips.append(cv2.LUT(rows, ids))
        image, colours = Image.fromarray(np.concatenate(strips)), legend.colours()
        image.putpalette([part for value in range(256) for part in colours.get(value, (0, 0, 0))])
        save_map(image, path, legend.model_dump_json(), source)
    else:
        from quadrat.io.geo.class_map import write_map, write_polygons
        from quadrat.io.scene.mosaic import Mosaic

        assert isinstance(scene, Mosaic)
        with write_map(
            path, scene, names, legend.colours(), legend.nodata, legend.model_dump_json()
        ) as write:
            yield lambda top, rows: write(top, cv2.LUT(rows, ids))
        if as_polygons:
            write_polygons(path, names, path.with_suffix(".gpkg"), source)


def legend_of(path: Path) -> Legend | None:
    """The classes of a map that Quadrat wrote."""
    if is_mosaic(path):
        from quadrat.io.geo.raster import tags_of

        text = tags_of(path).get("legend")
    else:
        with opened(path) as image:
            text = image.info.get("legend")
    return Legend.model_validate_json(text) if text else None
