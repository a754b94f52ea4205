"""Choosing points for a person to label."""

from pathlib import Path

import pandas as pd

from quadrat.api.loading import ModelSource, opened
from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.outputs.rule import check_replaceable
from quadrat.io.tables.results import check_output, write
from quadrat.io.tables.roles import table_options
from quadrat.messages import count, log
from quadrat.run.sources import PhotoSource, list_photos
from quadrat.task.options import ColumnChoices, Options

_MOST_EACH, _MOST_USEFUL = 10_000, 1000


def points(
    photos: PhotoSource,
    n: int = 50,
    model: ModelSource | None = None,
    *,
    grid: bool = False,
    polygons: PathLike | None = None,
    seed: int | None = None,
    bands: str | None = None,
    frame: str | None = None,
    cropped: bool = False,
    camera_height: float | None = None,
    columns: ColumnChoices | None = None,
    photo_folder: PathLike | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Choose points to label, inside each photo's frame if it has one.

    Args:
        photos: Photos or mosaics: files, folders, or a table with a `photo` column.
        n: How many on each picture, or in each polygon. With `model`, how many in all.
        model: A cover model or its name, to choose the points that would teach it most.
            Such points are for `train` and `adapt`, and can never correct a share.
        grid: Lay the points in rows from a random start, and not each at random.
        polygons: Plots or paddocks on a mosaic, to give each its own points.
        seed: Gives the same points again. Without it, random points are new each time.
        bands: A mosaic's red, green and blue bands, such as "3,2,1".
        frame: The frame's size in cm, such as "50x50".
        cropped: The photos are already cropped, so no frame is looked for.
        camera_height: In cm. It gives a model the scale of photos that show no frame.
        columns: The header of a table's column for a role, as in `{"photo": "Picture"}`.
        photo_folder: Where the photos that a table names are.
        output: Write the table to this .csv or .xlsx file too; for mosaics, also .geojson.
        overwrite: Allow replacing a file that is not Quadrat's own, unedited output.

    Returns:
        A row for each point: `photo`, `x`, `y`, `class` and `placement`. `class` is for the label:
        it is empty, or holds the model's suggestion.

    Example:
        >>> quadrat.points("plots/", 50, output="points.csv")
    """
    from quadrat.cover.points.choosing import choose_points

    most = _MOST_EACH if model is None else _MOST_USEFUL
    if not 1 <= n <= most:
        raise QuadratError(f"-n is a number of points from 1 to {most:,}, and cannot be {n}.")
    if seed is not None and seed < 0:
        raise QuadratError("--seed cannot be negative.")
    if model is not None and (grid or polygons):
        raise QuadratError("A model chooses its own points, so -m goes with neither --grid nor --polygons.")
    with table_options(columns, photo_folder):
        entries = list_photos(photos)
        if output is not None:
            check_output(Path(output))
            tables = [entry.listing.name for entry in entries if entry.listing]
            check_replaceable(output, overwrite, [polygons, *tables])
        table = choose_points(
            entries,
            int(n),
            Options(frame=frame, cropped=cropped, camera_height=camera_height),
            model=None if model is None else opened(model),
            grid=grid,
            polygons=polygons,
            seed=seed,
            settings={"bands": bands} if bands else {},
            output=None if output is None else Path(output),
        )
    if output is not None:
        write(table, output, overwrite)
        log.info("Wrote %s to %s. Fill in or correct the column 'class'.", count(len(table), "point"), output)
    return table
