"""Commands that use a model. Imports wait inside them, so that `--help` is instant."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import quadrat
from quadrat.cli import options
from quadrat.messages import count, log

if TYPE_CHECKING:
    from quadrat.task.outcome import Outcome

_FAILURES_NAMED = 10


def predict(
    photos: Annotated[
        list[Path], Argument(help="Photos, folders, or a table with a 'photo' column.", readable=False)
    ],
    model: options.ModelName = "pasture",
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .xlsx, .parquet or .geojson file.")
    ] = None,
    format: Annotated[
        str | None,
        Option(help="Another layout: paddocks, farm, matrix, plots, change, darwin-core or submission."),
    ] = None,
    maps: Annotated[
        Path | None, Option(metavar="DIR", help="Write a map of each photo in this folder.")
    ] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    frame: options.Frame = None,
    cropped: options.Cropped = False,
    camera_height: options.CameraHeight = None,
    columns: options.Columns = None,
    photo_folder: options.PhotoFolder = None,
    target: options.Target = None,
    demand: options.Demand = None,
    keep_unfamiliar: Annotated[
        bool,
        Option(
            "--keep-unfamiliar",
            help="Give a mass even for a photo unlike the training photos.",
            rich_help_panel=options.BIOMASS,
        ),
    ] = False,
    settings: options.Settings = None,
    classes: options.Classes = None,
    bands: options.Bands = None,
    polygons: options.Polygons = None,
    checklist: options.Checklist = None,
    occurrences: options.Occurrences = None,
    map_polygons: Annotated[
        bool,
        Option("--map-polygons", help="Write a mosaic's map as polygons too.", rich_help_panel=options.COVER),
    ] = False,
    points: Annotated[
        Path | None,
        Option(help="Random labelled points, to correct each share.", rich_help_panel=options.COVER),
    ] = None,
    indices: Annotated[
        str | None,
        Option(help="Vegetation indices to add: exg, vari, ndvi, ndre.", rich_help_panel=options.COVER),
    ] = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure photos."""
    from quadrat.cli.render import print_results
    from quadrat.task.options import PredictOptions
    from quadrat.task.predicting import measure

    loaded = quadrat.load(
        model,
        set=options.parse_settings(settings, bands),
        classes=classes,
        device=device,
        engine=engine,
        precision=precision,
        cache=cache,
        scheduler=scheduler,
    )
    wanted = PredictOptions(
        format=format,
        output=output,
        report=report,
        maps=maps,
        overwrite=overwrite,
        frame=frame,
        cropped=cropped,
        camera_height=camera_height,
        polygons=polygons,
        target=target,
        demand=demand,
        keep_unfamiliar=keep_unfamiliar,
        checklist=checklist,
        occurrences=occurrences,
        map_polygons=map_polygons,
        points=points,
        indices=indices,
    )
    outcome = measure(loaded, photos, wanted, options.parse_columns(columns), photo_folder)
    if not output:
        print_results(outcome.table)
        for part in outcome.companions:
            log.info("For the %s table too, use -o, or --format %s-%s.", part, format, part)
    _name_failures(outcome)


def _name_failures(outcome: Outcome) -> None:
    from quadrat.run.rows import OK, is_measured

    doubtful = [
        (entry.name, status)
        for entry, status in zip(outcome.entries, outcome.statuses, strict=True)
        if status != OK
    ]
    for name, status in doubtful[:_FAILURES_NAMED]:
        log.warning("%s: %s", name, status)
    if len(doubtful) > _FAILURES_NAMED:
        log.warning("and %d more: see the status column.", len(doubtful) - _FAILURES_NAMED)
    if failed := outcome.withheld + sum(not is_measured(status) for _, status in doubtful):
        log.warning("%d of %s could not be measured.", failed, count(len(outcome.statuses), "photo"))
        raise Exit(1)


def evaluate(
    truth: Annotated[Path, Argument(help="A table of photos and their cuts, species, points or masks.")],
    model: Annotated[str | None, Option("--model", "-m", help=options.MODEL_HELP)] = None,
    predictions: Annotated[Path | None, Option(help="A table from 'predict', or a submission.")] = None,
    frame: options.Frame = None,
    cropped: options.Cropped = False,
    camera_height: options.CameraHeight = None,
    columns: options.Columns = None,
    photo_folder: options.PhotoFolder = None,
    settings: options.Settings = None,
    classes: options.Classes = None,
    bands: options.Bands = None,
    polygons: Annotated[Path | None, Option(help="Class polygons, when the truth is a mosaic.")] = None,
    checklist: options.Checklist = None,
    occurrences: options.Occurrences = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Score a model or its predictions against measured values."""
    from quadrat.api.evaluating import score_sheet
    from quadrat.cli.render import print_scores

    hardware: dict[str, Any] = {"device": device, "engine": engine, "precision": precision, "cache": cache}
    loaded = quadrat.load(model, classes=classes, scheduler=scheduler, **hardware) if model else None
    scores = quadrat.evaluate(
        truth,
        loaded,
        predictions=predictions,
        polygons=polygons,
        checklist=checklist,
        occurrences=occurrences,
        frame=frame,
        cropped=cropped,
        camera_height=camera_height,
        columns=options.parse_columns(columns),
        photo_folder=photo_folder,
        set=options.parse_settings(settings, bands),
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(score_sheet(scores))
    if scores["unscored"]:
        raise Exit(1)
