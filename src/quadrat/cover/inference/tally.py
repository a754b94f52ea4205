"""How much of each class a map has, in all and inside each polygon, as its strips go by."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.masks import Mask, Window
from quadrat.cover.trial.indices import IndexReader, Sums
from quadrat.io.geo.polygons import Polygons
from quadrat.io.scene import Scene

_CHUNK = 2048  # a side over which a pixel's ground area is taken as constant


class Tally:
    """Areas by class: in square metres where the scene is georeferenced, and else in pixels.

    With `indices`, they are summed for each polygon; or, if there are none, for the whole.
    """

    def __init__(
        self, scene: Scene, classes: int, polygons: Polygons | None, indices: IndexReader | None = None
    ) -> None:
        self._scene: Any = scene
        self._indices = indices
        self._index_sums: dict[int | None, Sums] = {}
        self.whole = np.zeros(classes)
        self.inside: dict[int, NDArray[np.float64]] = {}  # by polygon, of those that touch the map
        self._shapes = polygons.in_pixels(self._scene.crs, self._scene.transform) if polygons else None

    def add(self, top: int, rows: Mask) -> None:
        for window, part in _chunks((0, top, rows.shape[1], top + len(rows)), top, rows):
            self.whole += self._areas(window, part)
            if self._shapes is None:
                self._add_indices(None, window, part)
        if self._shapes is not None:
            self._add_polygons(self._shapes, top, rows)

    def polygon_area(self, number: int) -> float:
        assert self._shapes is not None
        shape = self._shapes.iloc[number]
        return shape.area * self._pixel_area(shape.centroid.x, shape.centroid.y)

    def index_means(self, polygon: int | None = None) -> dict[str, float]:
        sums = self._index_sums.get(polygon)
        return self._indices.means(sums) if self._indices and sums is not None else {}

    def _add_polygons(self, shapes: Any, top: int, rows: Mask) -> None:
        import shapely
        from affine import Affine
        from rasterio.features import geometry_mask

        width, bottom = rows.shape[1], top + len(rows)
        for number in shapes.sindex.query(shapely.box(0, top, width, bottom), "intersects").tolist():
            shape = shapes.iloc[number]
            x0, y0, x1, y1 = shape.bounds
            left, right = max(0, math.floor(x0)), min(width, math.ceil(x1))
            upper, lower = max(top, math.floor(y0)), min(bottom, math.ceil(y1))
            areas = self.inside.setdefault(number, np.zeros(len(self.whole)))
            for window, part in _chunks((left, upper, right, lower), top, rows):
                outside = geometry_mask([shape], part.shape, Affine.translation(*window[:2]))
                within = np.where(outside, np.uint8(IGNORE), part)
                areas += self._areas(window, within)
                self._add_indices(number, window, within)

    def _add_indices(self, polygon: int | None, window: Window, classes: Mask) -> None:
        if self._indices:
            self._index_sums[polygon] = self._index_sums.get(polygon, 0) + self._indices.sums(window, classes)

    def _areas(self, window: Window, classes: Mask) -> NDArray[np.float64]:
        # Ten times quicker than NumPy's count, and exact, as a chunk has under 2**24 pixels.
        pixels = cv2.calcHist([classes], [0], None, [256], [0, 256]).ravel()[: len(self.whole)]
        left, top, right, bottom = window
        return pixels.astype(np.float64) * self._pixel_area((left + right) / 2, (top + bottom) / 2)

    def _pixel_area(self, column: float, row: float) -> float:
        return self._scene.pixel_area(column, row) if self._scene.pixel_m else 1.0


def _chunks(window: Window, strip_top: int, rows: Mask) -> list[tuple[Window, Mask]]:
    """A window of a strip, in parts of a bounded size."""
    chunks = []
    for top in range(window[1], window[3], _CHUNK):
        for left in range(window[0], window[2], _CHUNK):
            right, bottom = min(left + _CHUNK, window[2]), min(top + _CHUNK, window[3])
            chunks.append(
                ((left, top, right, bottom), rows[top - strip_top : bottom - strip_top, left:right])
            )
    return chunks
