"""Commands that make a model."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import quadrat
from quadrat.cli import options
from quadrat.errors import QuadratError
from quadrat.messages import log

if TYPE_CHECKING:
    from quadrat.task.model import Model

_FOLDS = "Validation"


def train(
    task: Annotated[str, Argument(help="biomass, species or cover")],
    data: Annotated[
        list[Path],
        Argument(help="Biomass: a table of cuts. Species: a folder. Cover: points, masks or annotations."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to save the model in.")],
    recipe: Annotated[str | None, Option(help="A name from 'quadrat list', or a .toml file.")] = None,
    settings: options.Settings = None,
    frame: options.Frame = None,
    cropped: options.Cropped = False,
    camera_height: options.CameraHeight = None,
    columns: options.Columns = None,
    photo_folder: options.PhotoFolder = None,
    report: options.Report = None,
    polygons: Annotated[Path | None, Option(help="Class polygons, to train cover on a mosaic.")] = None,
    bands: options.Bands = None,
    group: Annotated[
        str | None,
        Option(
            help="Hold out whole: a column, 'month', or COLUMN:month. By default, the date.",
            rich_help_panel=_FOLDS,
        ),
    ] = None,
    stratify: Annotated[
        str | None, Option(help="A column to spread evenly over the folds.", rich_help_panel=_FOLDS)
    ] = None,
    folds: Annotated[
        Path | None, Option(help="A table that gives each photo's fold.", rich_help_panel=_FOLDS)
    ] = None,
    split: Annotated[
        str | None, Option(help="Use only this column of --folds.", rich_help_panel=_FOLDS)
    ] = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit and validate a model on your own photos."""
    _check_outputs(output, overwrite, report)
    model = quadrat.train(
        task,
        data,
        recipe=recipe,
        set=options.parse_settings(settings, bands),
        frame=frame,
        cropped=cropped,
        camera_height=camera_height,
        columns=options.parse_columns(columns),
        photo_folder=photo_folder,
        polygons=polygons,
        group=group,
        stratify=stratify,
        folds=folds,
        split=split,
        device=device,
        engine=engine,
        precision=precision,
        cache=cache,
        scheduler=scheduler,
    )
    _save(model, output, overwrite, report, photo_folder or data[0].parent)


def _check_outputs(output: Path, overwrite: bool, report: Path | None) -> None:
    from quadrat.io.models.model_folder import check_destination
    from quadrat.reports.page import check_report

    check_destination(output, overwrite)
    if report:
        check_report(report, overwrite)


def _save(model: Model[Any], output: Path, overwrite: bool, report: Path | None, photos: Path) -> None:
    from quadrat.cli.render import print_scores

    if model.saves:
        model.save(output, overwrite)
        print_scores(model.score_sheet)
        log.info("Saved the model and its card in %s.", output)
        if report:
            quadrat.report(model, report, photos=photos, overwrite=overwrite)
        if model.data.unreadable:
            raise Exit(1)


def adapt(
    data: Annotated[
        list[Path], Argument(help="Biomass: a table of cuts. Species: plot photos. Cover: labelled points.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to save the new model in.")],
    model: options.ModelName = "pasture",
    frame: options.Frame = None,
    cropped: options.Cropped = False,
    camera_height: options.CameraHeight = None,
    columns: options.Columns = None,
    photo_folder: options.PhotoFolder = None,
    report: options.Report = None,
    labels: Annotated[Path | None, Option(help="Corrected species lists for some of the plots.")] = None,
    settings: options.Settings = None,
    classes: options.Classes = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit a model to your own place: on a few cuts, plots or points."""
    _check_outputs(output, overwrite, report)
    loaded = quadrat.load(
        model,
        classes=classes,
        device=device,
        engine=engine,
        precision=precision,
        cache=cache,
        scheduler=scheduler,
    )
    adapted = quadrat.adapt(
        data,
        loaded,
        set=options.parse_settings(settings),
        frame=frame,
        cropped=cropped,
        camera_height=camera_height,
        columns=options.parse_columns(columns),
        photo_folder=photo_folder,
        labels=labels,
    )
    _save(adapted, output, overwrite, report, photo_folder or data[0].parent)


def blend(
    models: Annotated[list[str], Argument(help="Two or more biomass models.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to save the blend in.")],
    weights: Annotated[
        str, Option(help="equal; a number per model, as in 2,1; or fit, on out-of-fold predictions.")
    ] = "equal",
    overwrite: options.Overwrite = False,
) -> None:
    """Make one model that averages several."""
    from quadrat.cli.render import print_scores
    from quadrat.io.models.model_folder import check_destination

    check_destination(output, overwrite)
    if any(output.resolve() == Path(model).resolve() for model in models):
        raise QuadratError(f"{output} is one of the models to blend. Choose another name.")
    given: Any = weights
    with suppress(ValueError):
        given = [float(weight) for weight in weights.split(",")]
    model = quadrat.blend(models, given)
    model.save(output, overwrite)
    print_scores(model.score_sheet)
    log.info("Saved the blend in %s.", output)


def fetch(
    model: Annotated[str, Argument(help=options.MODEL_HELP)],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write one folder that runs with no network.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Download all that a model needs."""
    quadrat.fetch(model, output, overwrite)
    log.info("%s now runs with no network.", output or model)


def export(
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file to write.")],
    model: options.ModelName = "pasture",
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model as ONNX, checked against the model."""
    gap = quadrat.export(model, output, overwrite)
    log.info("Wrote %s. In ONNX Runtime its answers are within %.3f of the model's.", output, gap)
