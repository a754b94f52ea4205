"""`quadrat points`: points for a person to label."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import quadrat
from quadrat.cli import options


def points(
    photos: Annotated[
        list[Path], Argument(help="Photos, mosaics, folders, or a table with a 'photo' column.")
    ],
    n: Annotated[
        int, Option("-n", help="How many on each picture or polygon. With -m, how many in all.")
    ] = 50,
    model: Annotated[
        str | None, Option("--model", "-m", help="A cover model, to choose the points that teach it most.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv or .xlsx file; for mosaics, also .geojson.")
    ] = None,
    grid: Annotated[bool, Option("--grid", help="Lay them in rows, and not each at random.")] = False,
    polygons: Annotated[Path | None, Option(help="Plots on a mosaic, to give each its own points.")] = None,
    seed: Annotated[int | None, Option(help="Gives the same points again.")] = None,
    bands: options.Bands = None,
    frame: options.Frame = None,
    cropped: options.Cropped = False,
    camera_height: options.CameraHeight = None,
    columns: options.Columns = None,
    photo_folder: options.PhotoFolder = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    cache: options.Cache = True,
) -> None:
    """Choose points to label, for a cover model."""
    from quadrat.cli.render import print_results

    loaded = (
        quadrat.load(model, device=device, engine=engine, precision=precision, cache=cache) if model else None
    )
    table = quadrat.points(
        photos,
        n,
        loaded,
        grid=grid,
        polygons=polygons,
        seed=seed,
        bands=bands,
        frame=frame,
        cropped=cropped,
        camera_height=camera_height,
        columns=options.parse_columns(columns),
        photo_folder=photo_folder,
        output=output,
        overwrite=overwrite,
    )
    if not output:
        print_results(table)
