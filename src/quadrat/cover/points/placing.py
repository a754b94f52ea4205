"""Points at random, or on a grid, over the ground that a picture measures."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.inference.canvas import Spots
from quadrat.io.photos.outline import Outline
from quadrat.io.scene import Scene

Floats = NDArray[np.float64]
Layout = Callable[[int, Floats, np.random.Generator], Floats]  # so many points over a width and a height

_TRIES = 6
_MOST_TRIED = 200_000


def scattered(number: int, size: Floats, rng: np.random.Generator) -> Floats:
    return rng.uniform(0, size, (number, 2))


def gridded(number: int, size: Floats, rng: np.random.Generator) -> Floats:
    """Rows of points from a random start, so that every pixel is as likely to get one."""
    rows = int(np.clip(round(math.sqrt(number * size[1] / size[0])), 1, number))
    # The rows are laid end to end, so the number need not be a multiple of theirs.
    row, along = np.divmod((np.arange(number) + rng.random()) * rows / number, 1)
    return np.stack([along, (row + rng.random()) / rows], axis=1) * size


def placed(
    scene: Scene,
    wanted: int,
    layout: Layout,
    rng: np.random.Generator,
    frame: Outline | None = None,
    polygon: Any = None,
) -> Spots:
    """Distinct pixels that have data, evenly over the ground in a frame, in a polygon or in the picture.

    `polygon` is in the picture's pixels. There are fewer than wanted only if there is no room for more.
    """
    start, end = np.zeros(2), np.array(frame.size if frame else scene.size, float)
    if polygon is not None:
        start, end = np.maximum(start, polygon.bounds[:2]), np.minimum(end, polygon.bounds[2:])
    spots, number = np.empty((0, 2), np.int64), wanted
    for _ in range(_TRIES if (end > start).all() else 0):
        laid = start + layout(number, end - start, rng)
        spots = np.floor(frame.to_photo(laid) if frame else laid).astype(np.int64)
        spots = spots[np.sort(np.unique(spots, axis=0, return_index=True)[1])]
        spots = spots[np.all((spots >= 0) & (spots < scene.size), axis=1)]
        if polygon is not None:
            import shapely

            spots = spots[shapely.contains_xy(polygon, *(spots + 0.5).T)]
        spots = spots[[_has_data(scene, x, y) for x, y in spots.tolist()]] if len(spots) else spots
        if len(spots) >= wanted:
            break
        number = min(_MOST_TRIED, math.ceil(1.05 * number * wanted / max(0.5, len(spots))) + 1)
    return spots[np.sort(rng.permutation(len(spots))[:wanted])]


def _has_data(scene: Scene, x: int, y: int) -> bool:
    valid = scene.read((x, y, x + 1, y + 1), (1, 1))[1]
    return valid is None or bool(valid.all())
