"""The plots of a trial, as a grid between its corners. Rows lie side by side, and ranges end to end."""

from pathlib import Path

import geopandas
import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from quadrat.errors import QuadratError
from quadrat.io.geo.ground import Ground, Points
from quadrat.io.outputs.rule import new_output
from quadrat.messages import count, log

MOST_PLOTS = 100_000


def plot_grid(
    corners: Points, ground: Ground, rows: int, ranges: int, buffer_m: tuple[float, float], serpentine: bool
) -> geopandas.GeoDataFrame:
    """`plot`, `range` and `row`, all from 1, in the order of the plots.

    `buffer_m` is taken off each plot's two sides, and off its two ends.
    """
    if min(rows, ranges) < 1 or rows * ranges > MOST_PLOTS:
        raise QuadratError(f"--rows times --ranges must be from 1 to {MOST_PLOTS:,}.")
    width, length = _size_in_metres(corners, ground) / [rows, ranges]
    if min(buffer_m) < 0 or 2 * buffer_m[0] >= width or 2 * buffer_m[1] >= length:
        raise QuadratError(
            f"--buffer is in metres, from 0, and must fit in a plot of {width:.2f} by {length:.2f} m."
        )
    range_of, row_of = np.divmod(np.arange(rows * ranges), rows)
    if serpentine:
        row_of = np.where(range_of % 2, rows - 1 - row_of, row_of)

    side, end = buffer_m[0] / width, buffer_m[1] / length
    across = (row_of[:, None] + [side, 1 - side, 1 - side, side]) / rows
    along = (range_of[:, None] + [end, end, 1 - end, 1 - end]) / ranges
    outlines = shapely.orient_polygons(shapely.polygons(_between(corners, across, along)))

    log.info(
        "%s of %.2f by %.2f m. From the first corner, the numbers run %s.",
        count(rows * ranges, "plot"),
        width - 2 * buffer_m[0],
        length - 2 * buffer_m[1],
        "along one range and back along the next" if serpentine else "the same way along every range",
    )
    columns = {"plot": np.arange(rows * ranges) + 1, "range": range_of + 1, "row": row_of + 1}
    return geopandas.GeoDataFrame(columns, geometry=outlines, crs=ground.crs)


def write_plots(grid: geopandas.GeoDataFrame, path: Path, mosaic: Path) -> None:
    if path.suffix.lower() == ".geojson":
        if grid.crs.is_engineering:
            raise QuadratError(f"GeoJSON is in degrees, and {mosaic} is on a local grid. Write a .gpkg file.")
        grid = grid.to_crs("EPSG:4326")
    with new_output(path, mosaic) as scratch:
        grid.to_file(scratch, layer="plots")
    log.info("Wrote the plots to %s.", path)


def _between(corners: Points, across: NDArray[np.float64], along: NDArray[np.float64]) -> Points:
    """The places at these shares of the way from the first corner to the second, and to the fourth."""
    near = corners[0] + across[..., None] * (corners[1] - corners[0])
    far = corners[3] + across[..., None] * (corners[2] - corners[3])
    return near + along[..., None] * (far - near)


def _size_in_metres(corners: Points, ground: Ground) -> NDArray[np.float64]:
    """Across the rows and along them, at right angles to the plots' edges."""
    if ground.is_on_earth:
        longitudes, latitudes = ground.to_degrees(corners).T
        flat = pyproj.Proj(proj="aeqd", lon_0=longitudes[0], lat_0=latitudes[0], ellps="WGS84")
        metres = np.column_stack(flat(longitudes, latitudes))
    else:
        metres = corners * pyproj.CRS.from_user_input(ground.crs).axis_info[0].unit_conversion_factor
    edges = np.linalg.norm(np.roll(metres, -1, axis=0) - metres, axis=1)
    return shapely.Polygon(metres).area / np.array([edges[1::2].mean(), edges[::2].mean()])
