"""A trial's four corners, however they were noted down, as coordinates of the mosaic."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike

from quadrat.errors import QuadratError, suggest
from quadrat.io.files import PathLike
from quadrat.io.geo import polygons
from quadrat.io.geo.ground import Ground, Points
from quadrat.messages import log

Corners = PathLike | ArrayLike

_SYSTEMS = {
    "map": "the mosaic's own coordinates",
    "lonlat": "longitude and latitude",
    "latlon": "latitude and longitude",
    "pixels": "columns and rows of pixels",
}
_SMALLEST = 16  # pixels: corners that are closer together than this are in some other unit


def trial_corners(corners: Corners, ground: Ground, system: str | None = None) -> Points:
    """In order around the trial. Without a `system`, it is the one that puts the trial on the mosaic."""
    if system is not None and system not in _SYSTEMS:
        raise QuadratError(f"Corners cannot be in '{system}'. {suggest(system, _SYSTEMS)}")
    if isinstance(corners, str | Path) and Path(corners).suffix.lower() in polygons.SUFFIXES:
        options = {"map": _from_layer(Path(corners), ground)}
    else:
        options = _interpretations(_numbers(corners), ground)
        options = {name: points for name, points in options.items() if system in (None, name)}
    fitting = {name: points for name, points in options.items() if _lies_on(points, ground)}
    if not fitting:
        (left, top), (right, bottom) = ground.transform @ (0, 0), ground.transform @ ground.size
        raise QuadratError(
            f"The corners do not enclose a part of the mosaic. It spans x {left:.10g} to {right:.10g} and "
            f"y {bottom:.10g} to {top:.10g}, or {ground.size[0]} by {ground.size[1]} pixels."
        )
    if len(fitting) > 1:
        raise QuadratError(
            f"The corners could be {' or '.join(_SYSTEMS[name] for name in fitting)}. "
            f"Say which: {' or '.join(f'--corners-in {name}' for name in fitting)}"
        )
    ((name, points),) = fitting.items()
    log.info("The corners are read as %s.", _SYSTEMS[name])
    return _going_round(points)


def _numbers(corners: Any) -> Points:
    try:
        values = re.findall(r"[^\s,;()\[\]]+", str(corners)) if isinstance(corners, str | Path) else corners
        points = np.array(values, float).reshape(4, 2)
    except ValueError, TypeError:
        points = np.full((4, 2), np.nan)
    if not np.isfinite(points).all():
        raise QuadratError(
            f"--corners needs four pairs of numbers (x,y x,y x,y x,y) or a layer, and not '{corners}'."
        )
    return points


def _from_layer(path: Path, ground: Ground) -> Points:
    """Four points, or a polygon of four corners."""
    import geopandas

    if not path.is_file():
        raise QuadratError(f"There is no file {path}.")
    try:
        points = shapely.get_coordinates(geopandas.read_file(path.resolve()).geometry.to_crs(ground.crs))
    except (RuntimeError, ValueError, AttributeError) as error:
        raise QuadratError(f"{path} cannot be read: {error}") from None
    distinct = list(dict.fromkeys(map(tuple, points)))  # a polygon ends on its first corner
    if len(distinct) != 4:
        raise QuadratError(f"{path} must hold four corners, and holds {len(distinct)}.")
    return np.array(distinct)


def _interpretations(numbers: Points, ground: Ground) -> dict[str, Points]:
    options = {"map": numbers, "pixels": ground.from_pixels(numbers)}
    if ground.is_on_earth:
        from_degrees = pyproj.Transformer.from_crs("EPSG:4326", ground.crs, always_xy=True)
        for name, degrees in (("lonlat", numbers), ("latlon", numbers[:, ::-1])):
            options[name] = np.column_stack(from_degrees.transform(*degrees.T))
        if ground.crs.is_geographic:
            options["lonlat"] = options.pop("map")
    return options


def _lies_on(points: Points, ground: Ground) -> bool:
    """Whether most of the trial is on the mosaic."""
    if not np.isfinite(points).all():
        return False
    trial = shapely.MultiPoint(ground.to_pixels(points)).convex_hull
    return bool(trial.area >= _SMALLEST and (trial & shapely.box(0, 0, *ground.size)).area > trial.area / 2)


def _going_round(points: Points) -> Points:
    """Corners that were given as a page is read have their last two the other way about."""
    for order in ([0, 1, 2, 3], [0, 1, 3, 2]):
        edges = np.roll(points[order], -1, axis=0) - points[order]
        following = np.roll(edges, -1, axis=0)
        turns = np.sign(edges[:, 0] * following[:, 1] - edges[:, 1] * following[:, 0])
        if abs(turns.sum()) == 4:
            return points[order]
    raise QuadratError(
        "The corners must go round the trial: start at plot 1, and go along its range to the last row."
    )
