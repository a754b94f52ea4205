"""From photos and masks to a validated model."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from quadrat.cover.data.datasets import read_examples
from quadrat.cover.data.pieces import Pieces, read_pieces, with_frames
from quadrat.cover.data.split import Split, split
from quadrat.cover.inference import rules
from quadrat.cover.inference.windows import Axis, padded
from quadrat.cover.methods.networks.fitting import Fitting
from quadrat.cover.methods.probe.economy import can_judge, cheaper_recipes, is_as_good
from quadrat.cover.methods.small.teacher import load_teacher, taught_examples
from quadrat.cover.metrics import Confusions, ious, shares
from quadrat.cover.model import CoverModel
from quadrat.cover.precision import at_fastest_precision
from quadrat.cover.recipe import Labelling, ProbeRecipe, Recipe, SmallRecipe, largest_window, load_recipe
from quadrat.cover.record import ModelRecord
from quadrat.cover.validation import validated
from quadrat.io.models.card import DIGEST_LENGTH, TrainingData
from quadrat.io.tables.table import TableSource
from quadrat.learn.folds import FoldOptions
from quadrat.learn.launch import launched_rank
from quadrat.learn.runs import check_processes
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar, blank_and_noise
from quadrat.run.sources import list_photos
from quadrat.task.options import TrainOptions
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.tiling import Tiles

_SAMPLED_WINDOWS = 48


def train(sources: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> CoverModel:
    overrides = options.settings
    recipe = load_recipe(options.recipe, overrides)
    if overrides.keys() & {"pixels_per_patch", "taps"} and "economise" not in overrides:
        recipe = recipe.model_copy(update={"economise": False})
    check_processes(recipe.devices, recipe.nodes, runtime.device)
    if isinstance(recipe, SmallRecipe) and recipe.teacher:
        return _distilled(sources, recipe, options.folds, runtime)
    examples = [example for source in sources for example in read_examples(source, recipe)]
    pieces = read_pieces(with_frames(examples, options, runtime), recipe)
    return _trained(pieces, split(pieces, options.folds, recipe), sources, recipe, runtime)


def _distilled(
    sources: Sequence[TableSource], recipe: SmallRecipe, options: FoldOptions, runtime: Runtime
) -> CoverModel:
    """A small network that has learned a teacher's maps of unlabelled pictures."""
    teacher = load_teacher(recipe.teacher, runtime)
    recipe = recipe.model_copy(update=teacher.record.recipe.model_dump(include={"scale", "longest_side"}))
    entries = [entry for source in sources for entry in list_photos(source)]
    with TemporaryDirectory() as folder:
        pieces = read_pieces(taught_examples(entries, teacher, recipe, Path(folder)), recipe)
        parts = split(pieces, options, recipe)
        method = f"{parts.method}, against the teacher's maps and not true labels"
        model = _trained(pieces, replace(parts, method=method, optimistic=True), sources, recipe, runtime)
    note = (
        f"Its labels are the maps of the model {Path(recipe.teacher).name}, whose errors it has learned too."
    )
    update = {"channels": teacher.record.channels, "notes": [*model.record.notes, note]}
    return replace(model, record=model.record.model_copy(update=update))


def _trained(
    pieces: Pieces, parts: Split, sources: Sequence[TableSource], recipe: Recipe, runtime: Runtime
) -> CoverModel:
    recipe = recipe.model_copy(update={"rules": rules.listed_rules(recipe.rules, pieces.legend)})
    rules.steps_of(rules.listed_rules(recipe.rules, pieces.legend), pieces.legend, pieces.resolution_cm)
    _announce(pieces, parts)
    with ExitStack() as checkpoints:

        def fitted(recipe: Recipe, start: Fitting | None = None) -> Fitting:
            fitting = Fitting(pieces, parts, recipe, runtime, checkpoints, start)
            fitting.fit_without_held_out()
            return fitting

        def model_of(fitting: Fitting) -> CoverModel:
            record = _record(pieces, sources, fitting)
            return CoverModel(
                record=record, weights=fitting.learner.weights(), int8_ranges={}, runtime=runtime
            )

        @cache
        def held_out(fitting: Fitting) -> Confusions:
            return pieces.confusions(parts.validation, model_of(fitting).infer, fitting.recipe)

        fitting = fitted(recipe)
        if isinstance(recipe, ProbeRecipe) and recipe.economise and can_judge(pieces, parts):
            fitting = _cheapest(fitting, fitted, held_out)
        model = model_of(fitting)
        if parts.validation:
            record, out_of_fold = validated(model, pieces, parts, held_out(fitting))
            fitting.fit_all()
            model = replace(model, record=record, weights=fitting.learner.weights(), out_of_fold=out_of_fold)
    model = replace(model, training_log=fitting.log, saves=not launched_rank())
    return _ready_to_predict(model, pieces) if model.saves else model


def _cheapest(
    full: Fitting, fitted: Callable[[Recipe, Fitting], Fitting], held_out: Callable[[Fitting], Confusions]
) -> Fitting:
    """The cheapest probe that is as good as the full one. Each goes on from the weights of the last."""
    assert isinstance(full.recipe, ProbeRecipe) and full.backbone
    kept, best = full, held_out(full)
    for recipe in cheaper_recipes(full.recipe, full.backbone.architecture.depth):
        setting = f"{recipe.pixels_per_patch} pixels a patch and {max(recipe.taps)} blocks"
        log.info("Trying a quicker probe, with %s.", setting)
        confusions = held_out(cheap := fitted(recipe, kept))
        scores = f"mIoU {np.nanmean(ious(confusions)):.3f} for {np.nanmean(ious(best)):.3f}"
        if not is_as_good(confusions, best):
            log.info("It may be worse (%s), and is dropped.", scores)
            break
        log.info("It is as good (%s), and is kept.", scores)
        kept = cheap
    return kept


def _announce(pieces: Pieces, parts: Split) -> None:
    percents = zip(pieces.legend.names, shares(pieces.areas.sum(axis=0)), strict=True)
    classes = ", ".join(f"{name} {percent:.1f}%" for name, percent in percents)
    pictures = count(len({piece.photo.digest for piece in pieces.each}), "picture")
    resolution = f" at {pieces.resolution_cm:g} cm" if pieces.resolution_cm else ""
    log.info("%s%s: %s.", pictures, resolution, classes)
    if parts.validation:
        log.info("Validating on %s.", parts.method)
    else:
        log.info("Nothing is held out, so there is no score.")


def _record(pieces: Pieces, sources: Sequence[TableSource], fitting: Fitting) -> ModelRecord:
    digests = list(dict.fromkeys(piece.photo.digest[:DIGEST_LENGTH] for piece in pieces.each))
    names = [
        "a table" if isinstance(source, pd.DataFrame) else Path(source).resolve().name for source in sources
    ]
    sides = []
    for piece in pieces.each:
        left, top, right, bottom = piece.block
        sides.append(np.sqrt((right - left) * (bottom - top) * np.prod(piece.factors)))
    # How the training labels were kept is no part of the model, and must not apply to other labels.
    unbound = Labelling().model_dump(exclude={"ignore"})
    return ModelRecord(
        labels=pieces.legend,
        recipe=fitting.recipe.model_copy(update=unbound),
        backbone=fitting.backbone,
        resolution_cm=[pieces.resolution_cm] * 2 if pieces.resolution_cm else None,
        channels=next((piece.channels for piece in pieces.each if piece.channels.kind), None),
        photo_side=round(float(np.median(sides))),
        precision=finest(fitting.recipe.precision, "bf16"),
        validation=None,
        data=TrainingData(
            description=f"{count(len(digests), 'picture')} from {', '.join(names)}",
            unreadable=pieces.unreadable,
            digests=digests,
        ),
        notes=[],
    )


def _ready_to_predict(model: CoverModel, pieces: Pieces) -> CoverModel:
    """With its precision settled, and a memory of what its training photos are like."""
    model = at_fastest_precision(model, _sampled_windows(pieces, model.record, on_each_class=True)[0])
    windows, sources = _sampled_windows(pieces, model.record)
    *seen, blank, noise = model.infer([*windows, *blank_and_noise(model.request())])
    embeddings, clarities = [window.outputs[1] for window in seen], [window.clarity for window in seen]
    familiar = Familiar.learn(embeddings, sources, clarities, [blank.outputs[1], noise.outputs[1]])
    return replace(model, familiar=familiar)


def _sampled_windows(
    pieces: Pieces, record: ModelRecord, on_each_class: bool = False
) -> tuple[list[Tiles], list[int]]:
    """Some windows from all over the training data, and the piece that each is from."""
    recipe = record.recipe
    size = Axis.covering(record.photo_side, recipe.size, recipe.overlap, largest_window(recipe)).side
    rng = np.random.default_rng(recipe.seed)
    windows, drawn = [], pieces.draw(_SAMPLED_WINDOWS, rng)
    for piece in drawn:
        pixels = pieces.load(piece)[0]
        room = np.maximum(0, np.subtract(pixels.shape[:2], size))
        if on_each_class:
            top, left = np.subtract(pieces.spot(piece, rng, pieces.rarity(1)), size // 2).clip(0, room)
        else:
            top, left = (rng.integers(max(1, length)) for length in room)
        windows.append(padded(pixels[top : top + size, left : left + size], size))
    return windows, drawn
