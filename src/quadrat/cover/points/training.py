"""From a file of points to a validated model: a new one, or another with the points added."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from quadrat.cover.data.classes import Legend, folded, is_ignored, merged, read_mapping
from quadrat.cover.data.points import PointSet, read_points
from quadrat.cover.inference.subject import Subject, read_headers, subjects_of, usual_resolution
from quadrat.cover.methods.points.features import features_of
from quadrat.cover.methods.points.fitting import fit_head
from quadrat.cover.methods.points.recipe import PointsRecipe, load_points_recipe
from quadrat.cover.model import CoverModel
from quadrat.cover.points.learner import PointLearner, UsablePoint
from quadrat.cover.points.validation import cross_validated
from quadrat.cover.recipe import Labelling
from quadrat.cover.record import LearnedPoints, ModelRecord
from quadrat.errors import QuadratError
from quadrat.io.models.card import DIGEST_LENGTH, TrainingData
from quadrat.io.tables.roles import check_table_options
from quadrat.io.tables.table import TableSource
from quadrat.learn.folds import FoldOptions, codes
from quadrat.learn.memory import check_inference_fits
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar, blank_and_noise
from quadrat.run.framing import Framer
from quadrat.task.options import AdaptOptions, TrainOptions
from quadrat.vision.backbone_spec import resolve_backbone
from quadrat.vision.engines import Runtime, finest


def train_on_points(sources: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> CoverModel:
    recipe = load_points_recipe(options.recipe, options.settings)
    given = read_points(sources, recipe)
    renames, target = read_mapping(recipe.mapping, [given.legend])
    subjects = subjects_of(given.entries, options)
    check_table_options()
    start = untrained(recipe, subjects, runtime, target or merged([given.legend], renames))
    return _learned(start, subjects, given, renames, options.folds)


def adapt_to_points(sources: Sequence[TableSource], model: CoverModel, options: AdaptOptions) -> CoverModel:
    start = model.with_settings(options.settings)
    given = read_points(sources, start.record.recipe)
    renames, _ = read_mapping(start.record.recipe.mapping, [given.legend])
    subjects = subjects_of(given.entries, options)
    check_table_options()
    adapted = _learned(start, subjects, given, renames, FoldOptions())
    if added := adapted.record.labels.names[len(model.classes) :]:
        log.warning(
            "New classes, beside the model's %s: %s.", ", ".join(model.classes.values()), ", ".join(added)
        )
    return adapted


def _learned(
    start: CoverModel,
    subjects: Sequence[Subject],
    given: PointSet,
    renames: dict[str, str],
    folds: FoldOptions,
) -> CoverModel:
    learner = PointLearner(start, subjects)
    learner.add(replace(point, label=renames.get(folded(point.label), point.label)) for point in given.points)
    with closing(learner.cache):
        return finished(learner, given.name, folds)


def untrained(
    recipe: PointsRecipe, subjects: Sequence[Subject], runtime: Runtime, legend: Legend | None = None
) -> CoverModel:
    """A bare backbone, set to the resolution of these pictures."""
    framer = Framer(runtime)
    scaled = [subject.settled(framer) for subject in subjects if subject.may_know_its_scale]
    headers = [header for header in read_headers(scaled, recipe.channels) if not isinstance(header, str)]
    resolution = recipe.resolution_cm or usual_resolution(headers, recipe)
    record = ModelRecord(
        labels=legend or Legend(classes=[]),
        recipe=recipe,
        backbone=resolve_backbone(recipe.backbone, lambda shape: check_inference_fits(shape, runtime)),
        resolution_cm=[resolution] * 2 if resolution else None,
        channels=next((header.channels for header in headers if header.channels.kind), None),
        photo_side=0,
        precision=finest(recipe.precision, "bf16"),
        validation=None,
        data=TrainingData(description="", unreadable={}, digests=[]),
        notes=[],
    )
    return CoverModel(record=record, weights={}, int8_ranges={}, runtime=runtime)


def finished(learner: PointLearner, source: str, folds: FoldOptions) -> CoverModel:
    """The model of all the learner's points. `source` says where they came from."""
    usable, legend, start = learner.usable(), learner.legend, learner.start
    _check(learner, usable)
    training_set, keys = learner.training_set(usable)
    counts = zip(legend.names, np.bincount(training_set.labels, minlength=len(legend.classes)), strict=True)
    log.info("%s: %s.", count(len(keys), "point"), ", ".join(f"{name} {number}" for name, number in counts))
    validation, out_of_fold, notes = cross_validated(learner, usable, training_set, folds)
    before = start.record
    network_classes = before.points.network_classes if before.points else len(before.labels.classes)
    record = before.model_copy(
        update={
            "labels": legend,
            # How these points were kept is no part of the model, and must not apply to other labels.
            "recipe": before.recipe.model_copy(update=Labelling().model_dump()),
            "photo_side": before.photo_side or learner.cache.usual_side(),
            "precision": finest(before.precision, "bf16"),
            "validation": validation,
            "points": LearnedPoints(keys=keys, network_classes=network_classes if start.weights else 0),
            "data": _data(learner, usable, source),
            "notes": [*before.notes, *notes],
        }
    )
    return CoverModel(
        record=record,
        runtime=start.runtime,
        weights=start.weights,
        int8_ranges={},
        familiar=_familiar(learner, usable),
        head=fit_head(training_set, len(legend.classes)),
        out_of_fold=out_of_fold,
    )


def _check(learner: PointLearner, usable: Sequence[UsablePoint]) -> None:
    for path, problem in learner.unreadable.items():
        log.warning("%s is left out: %s", path, problem)
    labelled = [point for point in learner.points if not is_ignored(point.label)]
    readable = [point for point in labelled if point.photo not in learner.unreadable]
    if lost := len(readable) - len(usable):
        log.warning("Left out: %s outside the frame, or where the picture has no data.", count(lost, "point"))
    if not usable:
        raise QuadratError("There is no point to learn from.")
    labels = {folded(each.point.label) for each in usable}
    if len(labels) < 2 and not (learner.start.head or learner.start.weights):
        raise QuadratError(f"Training needs points of two classes, and finds only {usable[0].point.label}.")


def _data(learner: PointLearner, usable: Sequence[UsablePoint], source: str) -> TrainingData:
    before = learner.start.data
    digests = [learner.cache.photos[each.point.photo].digest[:DIGEST_LENGTH] for each in usable]
    description = f"{count(len(usable), 'point')} in {count(len(set(digests)), 'picture')} from {source}"
    update = {
        "description": f"{before.description}, and then {description}" if before.description else description,
        "digests": list(dict.fromkeys(before.digests + digests)),
        "unreadable": {
            learner.cache.subject(path).entry.name: why for path, why in learner.unreadable.items()
        },
    }
    return before.model_copy(update=update)


def _familiar(learner: PointLearner, usable: Sequence[UsablePoint]) -> Familiar | None:
    start, windows = learner.start, list(dict.fromkeys((each.point.photo, each.cell) for each in usable))
    samples = [learner.cache.samples[window] for window in windows]
    embeddings = [sample.embeddings for sample in samples]
    if start.head or start.weights:
        return start.familiar and start.familiar.including(embeddings)
    photos = codes(path for path, _ in windows).tolist()
    nothing = features_of(start.features_pipeline, blank_and_noise(start.features_request()))
    return Familiar.learn(
        embeddings,
        groups=photos if max(photos) else list(range(len(windows))),
        clarities=[sample.clarity for sample in samples],
        nothing=[window.embeddings for window in nothing],
    )
