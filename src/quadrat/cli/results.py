"""Commands that work on results which are already there."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import quadrat
from quadrat.cli import options
from quadrat.messages import log


def summarise(
    results: Annotated[list[Path], Argument(help="One or more tables from 'predict'.")],
    format: Annotated[
        str | None, Option(help="Biomass: paddocks or farm. Species and cover: change.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv, .xlsx or .parquet file.")] = None,
    columns: options.Columns = None,
    polygons: options.Polygons = None,
    target: options.Target = None,
    demand: options.Demand = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Join tables of results into one history, and summarise it."""
    from quadrat.cli.render import print_results
    from quadrat.io.outputs.rule import check_replaceable

    if output:
        check_replaceable(output, overwrite, [*results, polygons])
    summary = quadrat.summarise(
        results,
        format,
        columns=options.parse_columns(columns),
        polygons=polygons,
        target=target,
        demand=demand,
    )
    if output:
        quadrat.write(summary, output, overwrite)
        log.info("Wrote %s.", output)
    else:
        print_results(summary)


def report(
    results: Annotated[list[str], Argument(help="Tables from 'predict', or a model.")],
    output: Annotated[Path, Option("--output", "-o", help="The .html file to write.")],
    photos: Annotated[Path | None, Option(help="The folder that the table's photo paths start from.")] = None,
    columns: options.Columns = None,
    polygons: options.Polygons = None,
    target: options.Target = None,
    demand: options.Demand = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a report on results, or on a model's training."""
    quadrat.report(
        results,
        output,
        photos=photos,
        columns=options.parse_columns(columns),
        polygons=polygons,
        target=target,
        demand=demand,
        overwrite=overwrite,
    )
    log.info("Wrote %s.", output)
