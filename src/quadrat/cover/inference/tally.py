"""How much of each class a map has, in all and inside each polygon, as its bands go by."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.masks import Mask
from quadrat.io.polygons import Polygons
from quadrat.io.scene import Scene

_CHUNK = 2048  # columns over which a pixel's ground area is taken as constant


class Tally:
    """Areas by class: in square metres where the scene is georeferenced, and else in pixels."""

    def __init__(self, scene: Scene, classes: int, polygons: Polygons | None) -> None:
        self._scene: Any = scene
        self.whole = np.zeros(classes)
        self.inside: dict[int, NDArray[np.float64]] = {}  # by polygon, of those that touch the map
        self._shapes = polygons.in_pixels(self._scene.crs, self._scene.transform) if polygons else None

    def _areas(self, values: Mask, column: float, row: float) -> NDArray[np.float64]:
        counts = np.bincount(values.ravel(), minlength=256)[: len(self.whole)]
        return counts * (self._scene.pixel_area(column, row) if self._scene.pixel_m else 1.0)

    def add(self, top: int, rows: Mask) -> None:
        height, width = rows.shape
        for left in range(0, width, _CHUNK):
            part = rows[:, left : left + _CHUNK]
            self.whole += self._areas(part, left + part.shape[1] / 2, top + height / 2)
        if self._shapes is not None:
            self._add_polygons(top, rows)

    def _add_polygons(self, top: int, rows: Mask) -> None:
        import shapely
        from affine import Affine
        from rasterio.features import geometry_mask

        assert self._shapes is not None
        bottom = top + len(rows)
        for number in self._shapes.sindex.query(shapely.box(0, top, rows.shape[1], bottom), "intersects"):
            shape = self._shapes.iloc[number]
            x0, y0, x1, y1 = shape.bounds
            left, right = max(0, math.floor(x0)), min(rows.shape[1], math.ceil(x1))
            upper, lower = max(top, math.floor(y0)), min(bottom, math.ceil(y1))
            own = self.inside.setdefault(int(number), np.zeros(len(self.whole)))
            if (part := rows[upper - top : lower - top, left:right]).size:
                within = geometry_mask([shape], part.shape, Affine.translation(left, upper), invert=True)
                own += self._areas(part[within], (left + right) / 2, (upper + lower) / 2)

    def polygon_area(self, number: int) -> float:
        assert self._shapes is not None
        shape = self._shapes.iloc[number]
        return shape.area * (
            self._scene.pixel_area(shape.centroid.x, shape.centroid.y) if self._scene.pixel_m else 1.0
        )
