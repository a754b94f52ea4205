"""The `embed` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import quadrat
from quadrat.cli import options
from quadrat.messages import count, log


def embed(
    photos: Annotated[list[Path], Argument(help="Photos, folders, or a table with a 'photo' column.")],
    output: Annotated[Path, Option("--output", "-o", help="A .parquet or .csv file.")],
    model: Annotated[str, Option("--model", "-m", help="The model whose backbone to use.")] = "pasture",
    size: Annotated[int, Option(min=14, max=2048, help="The side of a tile, in pixels.")] = 280,
    overwrite: options.Overwrite = False,
    cropped: options.Cropped = False,
    columns: options.Columns = None,
    photo_folder: options.PhotoFolder = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a row of features for each photo, to model any trait of your own."""
    from quadrat.io.outputs.rule import check_replaceable
    from quadrat.io.tables.results import check_output

    check_output(output)
    check_replaceable(output, overwrite, photos)
    loaded = quadrat.load(
        model, device=device, engine=engine, precision=precision, cache=cache, scheduler=scheduler
    )
    features = quadrat.embed(
        photos,
        loaded,
        size=size,
        cropped=cropped,
        columns=options.parse_columns(columns),
        photo_folder=photo_folder,
    )
    quadrat.write(features.reset_index().assign(model=loaded.label), output, overwrite)
    log.info("Wrote the features of %s to %s.", count(len(features), "photo"), output)
    if features.attrs["unreadable"]:
        raise Exit(1)
