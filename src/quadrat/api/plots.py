"""Laying out a field trial's plots on a mosaic."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.outputs.rule import check_replaceable
from quadrat.io.tables.roles import table_options
from quadrat.io.tables.table import TableSource


def plots(
    mosaic: PathLike,
    corners: PathLike | ArrayLike,
    rows: int,
    ranges: int,
    *,
    buffer: float | Sequence[float] = 0.0,
    serpentine: bool = True,
    field_book: TableSource | None = None,
    corners_in: str | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Make the grid of a field trial's plots, for `predict(polygons=...)`. Needs the 'geo' extra.

    Args:
        mosaic: A GeoTIFF of the trial.
        corners: Four pairs of x and y, or a layer of four points. Start at plot 1, go along its range to the
            last row, and on round the trial.
        rows: The plots side by side, from the first corner to the second.
        ranges: The plots end to end, from the second corner to the third.
        buffer: Metres to take off every edge of a plot; or off its sides, and off its ends.
        serpentine: Number every other range backwards, as a trial is walked.
        field_book: A table to join, by its `range` and `row` or else by its `plot`.
        corners_in: "map", "lonlat", "latlon" or "pixels". By default, whichever lies on the mosaic.
        columns: The header of the field book's column for a role, as in `{"plot": "Unit"}`.
        output: Write the plots to this .gpkg or .geojson file.
        overwrite: Allow replacing a file that is not Quadrat's own, unedited output.

    Returns:
        A GeoDataFrame with `plot`, `range`, `row`, the field book's columns and each plot's outline.

    Example:
        >>> quadrat.plots("ortho.tif", "corners.gpkg", rows=12, ranges=8, buffer=0.1, output="plots.gpkg")
    """
    if not find_spec("geopandas"):
        raise QuadratError("Making plots needs Quadrat's 'geo' extra.")
    from quadrat.cover.trial.corners import trial_corners
    from quadrat.cover.trial.field_book import with_field_book
    from quadrat.cover.trial.grid import plot_grid, write_plots
    from quadrat.io.geo.ground import ground_of

    if output is not None:
        if Path(output).suffix.lower() not in (".gpkg", ".geojson"):
            raise QuadratError(f"{output}: the name of the plots' file must end in .gpkg or .geojson.")
        check_replaceable(output, overwrite, [mosaic, corners, field_book], source=Path(mosaic))
    if np.size(buffer) not in (1, 2) or not np.isfinite(buffer).all():
        raise QuadratError(
            "--buffer is one distance in metres, or two: off a plot's sides, and off its ends."
        )
    side, end = np.broadcast_to(buffer, 2)

    ground = ground_of(Path(mosaic))
    outline = trial_corners(corners, ground, corners_in)
    grid = plot_grid(outline, ground, rows=rows, ranges=ranges, buffer_m=(side, end), serpentine=serpentine)
    with table_options(columns):
        if field_book is not None:
            grid = with_field_book(grid, field_book)
    if output is not None:
        write_plots(grid, Path(output), Path(mosaic))
    return grid
