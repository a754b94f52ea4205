"""Scoring a model, or its predictions, against measured values."""

from collections.abc import Mapping
from typing import Any

from quadrat.api.loading import ModelSource, opened
from quadrat.api.results import task_of
from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.models.card import ScoreSheet
from quadrat.io.tables.roles import table_options
from quadrat.io.tables.table import TableSource
from quadrat.task.options import Checklist, ColumnChoices, EvaluateOptions
from quadrat.task.registry import task_named


def evaluate(
    truth: TableSource,
    model: ModelSource | None = None,
    *,
    predictions: TableSource | None = None,
    set: Mapping[str, Any] | None = None,
    columns: ColumnChoices | None = None,
    photo_folder: PathLike | None = None,
    frame: str | None = None,
    cropped: bool = False,
    camera_height: float | None = None,
    polygons: PathLike | None = None,
    checklist: Checklist | None = None,
    occurrences: TableSource | None = None,
) -> dict[str, Any]:
    """Score a model, or a table of predictions, against measured values.

    Args:
        truth: A table of photos and their cuts, species, points or masks; or an export of annotations.
        model: The model to score, or its name.
        predictions: Instead of a model: a table from `predict`, a submission, or a folder of maps.
        set: New values for settings that the weights do not depend on.
        columns: The header of a table's column for a role, as in `{"date": "When"}`.
        photo_folder: Where the photos that a table names are.
        frame: The frame's size in cm, such as "50x50".
        cropped: The photos are already cropped to the ground that was labelled.
        camera_height: In cm. It gives the scale of photos that show no frame.
        polygons: Cover: class polygons, when `truth` is a mosaic.
        checklist: Species: list only these.
        occurrences: Species: list only those with a record in this table near the photo.

    Returns:
        The scores, as `quadrat evaluate --json` prints them. The headline is `weighted_r2` for biomass,
        `f1` for species, and `miou` for cover, or `accuracy` on points.

    Example:
        >>> quadrat.evaluate("cuts.csv", "pasture")["weighted_r2"]
    """
    source: Any = predictions
    with table_options(columns, photo_folder):
        if model is not None and predictions is None:
            source, set = opened(model).with_settings(set or {}), None
            task = task_named(source.task)
        elif predictions is not None and model is None:
            task = task_of(predictions)
        else:
            raise QuadratError("Give either a model (-m) or a table of predictions (--predictions).")
        options = EvaluateOptions(
            settings=set or None,
            frame=frame,
            cropped=cropped,
            camera_height=camera_height,
            polygons=polygons,
            checklist=checklist,
            occurrences=occurrences,
        )
        task.check(options)
        scores = task.evaluate(truth, source, options).model_dump()
    return scores | {"model": None if model is None else source.label}


def score_sheet(scores: Mapping[str, Any]) -> ScoreSheet:
    """What `evaluate` returned, in words."""
    return task_named(scores["task"]).score_sheet({key: scores[key] for key in scores if key != "model"})
