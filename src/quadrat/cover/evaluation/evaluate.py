"""Scoring a model or its predictions against masks, polygons or points."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from quadrat.cover.data.classes import Legend, read_mapping, translation
from quadrat.cover.data.datasets import read_examples
from quadrat.cover.data.examples import Example
from quadrat.cover.data.pieces import subject_of, with_frames
from quadrat.cover.data.points import PointLabels, holds_points, read_points
from quadrat.cover.evaluation.comparison import compare, scores_of
from quadrat.cover.evaluation.predictions import score_predictions
from quadrat.cover.inference.subject import stated_resolutions
from quadrat.cover.metrics import Scores
from quadrat.cover.model import CoverModel
from quadrat.cover.points.point import Point
from quadrat.cover.points.random_sample import training_points
from quadrat.cover.recipe import Labelling
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.models.recipes import changed
from quadrat.io.tables.roles import check_table_options
from quadrat.io.tables.table import TableSource, name_of
from quadrat.messages import log
from quadrat.run.rows import OK
from quadrat.task.options import EvaluateOptions
from quadrat.task.scoring import Evaluated, seen_in_training, unscored_photos


class Evaluation(Scores, Evaluated):
    task: Literal["cover"] = "cover"
    optimistic: bool = False  # the labels are sparse, or chosen by eye, or trained the model


def evaluate(truth: TableSource, source: CoverModel | TableSource, options: EvaluateOptions) -> Evaluation:
    model = source if isinstance(source, CoverModel) else None
    labelling: Labelling = model.record.recipe if model else Labelling()
    settings = {**(options.settings or {}), **({"polygons": options.polygons} if options.polygons else {})}
    labelling = changed(labelling, settings, Labelling.model_fields)
    examples, points = _read_truth(truth, labelling, model.record.labels if model else None)
    seen = None
    if isinstance(source, CoverModel):
        check_table_options()
        examples = with_frames(examples, options, source.runtime)
        scores, statuses = _by_model(examples, source, labelling)
        paths = [example.entry.path for example in examples]
        seen = seen_in_training(source.data, paths, statuses, name_of(truth))
        scored = [status == OK for status in statuses]
        if learned := training_points(points, source.record):
            log.warning("It has even learned from %s of these points.", len(learned))
    else:
        scores, scored = score_predictions(examples, source, labelling)
    if scores is None:
        raise QuadratError("No labelled pixel has a prediction.")
    unscored = unscored_photos([example.entry.name for example in examples], scored)
    is_clicked = any(point.placement == "clicked" for point in points)
    optimistic = bool(seen) or scores.is_sparse or is_clicked
    return Evaluation(**dict(scores), unscored=unscored, seen_in_training=seen, optimistic=optimistic)


def _read_truth(
    truth: TableSource, labelling: Labelling, fallback: Legend | None
) -> tuple[list[Example], list[Point]]:
    if not holds_points([truth], labelling.polygons):
        return read_examples(truth, labelling, fallback), []
    given = read_points([truth], labelling)
    examples = []
    for entry, resolution in zip(given.entries, stated_resolutions(given.entries), strict=True):
        labels = PointLabels(Path(given.name), given.legend, given.by_photo[entry.path])
        examples.append(Example(entry, labels, resolution_cm=resolution))
    return examples, given.points


def _by_model(
    examples: Sequence[Example], model: CoverModel, labelling: Labelling
) -> tuple[Scores | None, list[str]]:
    legend = model.record.labels
    renames, _ = read_mapping(labelling.mapping, [example.labels.legend for example in examples])
    for example in examples:  # a class that the model lacks is refused before the work
        translation(example.labels.legend, legend, renames, str(example.labels.path))
    comparisons, statuses = [], []
    for mapped, example in zip(model.mapper.maps(list(map(subject_of, examples))), examples, strict=True):
        try:
            if isinstance(mapped.job, str):
                raise PhotoError(mapped.job)
            compared = compare(example, mapped.job.scene.size, mapped.strips, legend, renames)
        except PhotoError as error:
            statuses.append(str(error))
            continue
        pixel_cm = mapped.subject.header(mapped.job.scene).pixel_cm
        comparisons.append(replace(compared, pixel_m2=math.prod(pixel_cm) / 1e4) if pixel_cm else compared)
        statuses.append(OK)
    return scores_of(comparisons, legend), statuses
