"""Making a model: from labelled photos, from another model, or from several."""

from collections.abc import Mapping, Sequence
from typing import Any

from quadrat.api.loading import ModelSource, opened
from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.tables.roles import table_options
from quadrat.io.tables.table import TableSource
from quadrat.learn.folds import FoldOptions
from quadrat.task.interface import BlendWeights
from quadrat.task.model import Model
from quadrat.task.options import AdaptOptions, ColumnChoices, TrainOptions
from quadrat.task.registry import task_named
from quadrat.vision.engines import Runtime


def train(
    task: str,
    data: TableSource | Sequence[TableSource],
    *,
    recipe: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    columns: ColumnChoices | None = None,
    photo_folder: PathLike | None = None,
    frame: str | None = None,
    cropped: bool = False,
    camera_height: float | None = None,
    polygons: PathLike | None = None,
    group: str | None = None,
    stratify: str | None = None,
    folds: PathLike | None = None,
    split: str | None = None,
    device: str = "auto",
    engine: str = "auto",
    precision: str = "auto",
    cache: bool = True,
    scheduler: str | None = None,
) -> Model[Any]:
    """Fit a model on labelled photos, and validate it on groups that are held out whole.

    Args:
        task: "biomass", "species" or "cover".
        data: A table of cuts; a folder of photos for each species; or points, masks or annotations.
            Cover takes several data sets at once.
        recipe: A name from `quadrat list`, or a .toml file.
        set: New values for the recipe's settings.
        columns: The header of a table's column for a role, as in `{"date": "When"}`.
        photo_folder: Where the photos that a table names are.
        frame: The frame's size in cm, such as "50x50".
        cropped: The photos are already cropped to the ground that was labelled.
        camera_height: In cm. It gives the scale of photos that show no frame.
        polygons: Cover: class polygons, to train on a mosaic.
        group: What to hold out whole: a column, "month", or "COLUMN:month". By default, the date.
        stratify: A column to spread evenly over the folds.
        folds: A table that gives each photo's fold.
        split: Use only this column of `folds`.
        device: As for `load`.
        engine: As for `load`.
        precision: As for `load`.
        cache: As for `load`.
        scheduler: As for `load`.

    Returns:
        The model, not yet saved. Its scores are in `validation`.

    Example:
        >>> quadrat.train("biomass", "cuts.csv", frame="50x50").save("my-farm")
    """
    chosen = task_named(task)
    options = TrainOptions(
        recipe=recipe,
        settings=set or {},
        folds=FoldOptions(group=group, stratify=stratify, file=folds, split=split),
        frame=frame,
        cropped=cropped,
        camera_height=camera_height,
        polygons=polygons,
    )
    chosen.check(options)
    runtime = Runtime.choose(device, engine, precision, cache, scheduler)
    with table_options(columns, photo_folder):
        return chosen.train(as_list(data), options, runtime)


def adapt(
    data: TableSource | Sequence[TableSource],
    model: ModelSource = "pasture",
    *,
    set: Mapping[str, Any] | None = None,
    columns: ColumnChoices | None = None,
    photo_folder: PathLike | None = None,
    frame: str | None = None,
    cropped: bool = False,
    camera_height: float | None = None,
    labels: TableSource | None = None,
) -> Model[Any]:
    """Fit a model to your own place.

    Args:
        data: Biomass: a table of a few local cuts. Species: plot photos. Cover: labelled points.
        model: The model to start from, or its name. It is left as it is.
        set: New values for settings that the weights do not depend on.
        columns: The header of a table's column for a role, as in `{"date": "When"}`.
        photo_folder: Where the photos that a table names are.
        frame: The frame's size in cm, such as "50x50".
        cropped: The photos are already cropped to the ground that was labelled.
        camera_height: In cm. It gives the scale of photos that show no frame.
        labels: Species: corrected lists for some of the plots.

    Returns:
        A new model, not yet saved.

    Example:
        >>> quadrat.adapt("local-cuts.csv", "pasture").save("my-farm")
    """
    start = opened(model)
    task = task_named(start.task)
    options = AdaptOptions(
        settings=set or {}, frame=frame, cropped=cropped, camera_height=camera_height, labels=labels
    )
    task.check(options)
    with table_options(columns, photo_folder):
        return task.adapt(as_list(data), start, options)


def blend(models: Sequence[ModelSource], weights: BlendWeights = "equal") -> Model[Any]:
    """Make one biomass model that averages several.

    Args:
        models: Two or more models, or their names.
        weights: "equal", a number for each model, or "fit" to fit them on out-of-fold predictions.

    Returns:
        The blend, not yet saved.

    Example:
        >>> quadrat.blend(["ridge-model", "strips-model"], weights="fit").save("blend")
    """
    members = [opened(model) for model in models]
    tasks = sorted({model.task for model in members})
    if len(tasks) != 1:
        raise QuadratError(f"Only biomass models can be blended, not {' and '.join(tasks) or 'none at all'}.")
    return task_named(tasks[0]).blend(members, weights)


def as_list(data: TableSource | Sequence[TableSource]) -> list[TableSource]:
    return list(data) if isinstance(data, list | tuple) else [data]  # type: ignore[list-item]
