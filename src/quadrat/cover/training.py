"""From photos and masks to a validated model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quadrat.cover.data.datasets import read_examples
from quadrat.cover.data.pieces import Pieces, read_pieces
from quadrat.cover.data.split import Split, split
from quadrat.cover.inference import rules
from quadrat.cover.inference.stitch import padded
from quadrat.cover.methods.networks.learners import CoverLearner, PidnetLearner, ProbeLearner
from quadrat.cover.methods.readout import request_for
from quadrat.cover.metrics import dice, score, shares
from quadrat.cover.model import CoverModel
from quadrat.cover.recipe import ProbeRecipe, Recipe, load_recipe
from quadrat.cover.record import ModelRecord, Validation
from quadrat.io.card import DIGEST_LENGTH, TrainingData
from quadrat.io.files import PathLike, digest_of, key_of
from quadrat.io.table import TableSource
from quadrat.learn.folds import FoldOptions
from quadrat.learn.launch import launched_rank
from quadrat.learn.memory import check_inference_fits
from quadrat.learn.runs import check_processes, run_folder, trains_in_bf16
from quadrat.learn.schedule import Schedule
from quadrat.learn.trainer import Plan, fit
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar, blank_and_noise
from quadrat.run.pipeline import Pipeline
from quadrat.vision.backbone_spec import BackboneSpec, resolve_backbone
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.graph import CACHE_VERSION, PatchTokens, tapped_blocks
from quadrat.vision.tiling import Tiles

_SAMPLED_WINDOWS = 48
_FINAL_RATE = 0.5  # of the first, when training goes on with the held-out photos


def train(
    data: TableSource | Sequence[TableSource],
    recipe_name: PathLike | None,
    overrides: Mapping[str, Any],
    options: FoldOptions,
    runtime: Runtime,
) -> CoverModel:
    recipe = load_recipe(recipe_name, overrides)
    check_processes(recipe.devices, recipe.nodes, runtime.device)
    sources: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    pieces = read_pieces([example for source in sources for example in read_examples(source, recipe)], recipe)
    recipe = recipe.model_copy(update={"rules": rules.listed_rules(recipe.rules, pieces.legend)})
    rules.steps_of(rules.listed_rules(recipe.rules, pieces.legend), pieces.legend, pieces.resolution_cm)
    parts = split(pieces, options, recipe)
    _announce(pieces, parts)
    backbone, learner = _learner(pieces, recipe, runtime)
    record = _record(pieces, sources, recipe, backbone)

    digest = cache(digest_of)  # a mosaic's blocks share one file of labels
    inputs = [(piece.photo.digest, digest(piece.example.labels.path)) for piece in pieces.each]
    start = digest_of(Path(recipe.checkpoint)) if recipe.method == "pidnet" and recipe.checkpoint else None
    plan = _plan(recipe, runtime, recipe.epochs, recipe.learning_rate)
    key = key_of(
        CACHE_VERSION, record.model_dump(), repr(plan), repr(parts), inputs, pieces.areas.tolist(), start
    )
    held_out = None
    with run_folder(key, runtime.cache) as folder:
        watched = parts.validation if recipe.best_epoch else []
        logs = [fit(learner, learner.samples(parts.training), watched, plan, folder / "0", "Training")]
        if parts.validation:
            trial = CoverModel(record=record, weights=learner.weights(), int8_ranges={}, runtime=runtime)
            record, held_out = _validated(trial, pieces, parts)
            if recipe.final_epochs:
                plan = _plan(
                    recipe, runtime, recipe.final_epochs, recipe.learning_rate * _FINAL_RATE, recipe.seed + 1
                )
                everything = learner.samples(range(len(pieces.each)))
                logs.append(fit(learner, everything, [], plan, folder / "1", "Training on all photos"))
                logs[-1]["epoch"] += len(logs[0])
    model = CoverModel(
        record=record,
        weights=learner.weights(),
        int8_ranges={},
        runtime=runtime,
        training_log=pd.concat(logs, ignore_index=True),
        saves=not launched_rank(),
    )
    if not model.saves:
        return model
    windows, groups = _windows(pieces, recipe)
    model = model.at_fastest_precision(windows)
    *seen, blank, noise = model.infer([*windows, *blank_and_noise(model.request())])
    looks, clarities = [own.outputs[1] for own in seen], [own.clarity for own in seen]
    familiar = Familiar.learn(looks, groups, clarities, [blank.outputs[1], noise.outputs[1]])
    return replace(model, familiar=familiar, out_of_fold=held_out)


def _announce(pieces: Pieces, parts: Split) -> None:
    shares = pieces.areas.sum(axis=0) / pieces.areas.sum()
    classes = ", ".join(
        f"{name} {share:.1%}" for name, share in zip(pieces.legend.names, shares, strict=True)
    )
    resolution = f" at {pieces.resolution_cm:g} cm" if pieces.resolution_cm else ""
    log.info(
        "%s%s: %s.", count(len({piece.photo.digest for piece in pieces.each}), "picture"), resolution, classes
    )
    log.info(
        "%s.",
        f"Validating on {parts.method}" if parts.validation else "Nothing is held out, so there is no score",
    )


def _learner(pieces: Pieces, recipe: Recipe, runtime: Runtime) -> tuple[BackboneSpec | None, CoverLearner]:
    if not isinstance(recipe, ProbeRecipe):
        if not recipe.checkpoint:
            log.warning(
                "PIDNet starts from random weights. "
                "To start from ImageNet, as published: --set checkpoint=FILE"
            )
        return None, PidnetLearner(pieces, recipe)
    backbone = resolve_backbone(recipe.backbone, lambda shape: check_inference_fits(shape, runtime))
    readout = PatchTokens(tapped_blocks(recipe.taps, backbone.architecture.depth))
    # Never in integers: the decoder would learn their rounding errors.
    request = request_for(recipe, backbone, readout, finest(recipe.precision, "bf16"))
    return backbone, ProbeLearner(pieces, recipe, Pipeline([request], runtime))


def _plan(recipe: Recipe, runtime: Runtime, epochs: int, rate: float, seed: int | None = None) -> Plan:
    schedule = Schedule(
        0, epochs, 0, 1, recipe.schedule, (0, 0), (rate, 0), (0, 0), head_warmup=recipe.warmup
    )
    return Plan(
        schedule,
        **recipe.model_dump(include={"batch_size", "weight_decay", "devices", "nodes", "optimiser"}),
        accumulate=1,
        patience=epochs,
        seed=recipe.seed if seed is None else seed,
        device=runtime.device,
        bf16=trains_in_bf16(recipe.precision, runtime),
    )


def _record(
    pieces: Pieces, sources: Sequence[Any], recipe: Recipe, backbone: BackboneSpec | None
) -> ModelRecord:
    digests = list(dict.fromkeys(piece.photo.digest[:DIGEST_LENGTH] for piece in pieces.each))
    names = ["a table" if isinstance(own, pd.DataFrame) else Path(own).resolve().name for own in sources]
    sides = [
        np.sqrt((own.block[2] - own.block[0]) * (own.block[3] - own.block[1]) * np.prod(own.factors))
        for own in pieces.each
    ]
    # Where the training labels lay is no part of the model, and must not apply to other labels.
    unbound = {"classes": "", "mapping": "", "polygons": "", "class_field": "", "bands": [], "white": 0.0}
    return ModelRecord(
        labels=pieces.legend,
        recipe=recipe.model_copy(update=unbound),
        backbone=backbone,
        resolution_cm=[pieces.resolution_cm] * 2 if pieces.resolution_cm else None,
        channels=next((piece.channels for piece in pieces.each if piece.channels.kind), None),
        photo_side=round(float(np.median(sides))),
        precision=finest(recipe.precision, "bf16"),
        validation=None,
        data=TrainingData(
            description=f"{count(len(digests), 'picture')} from {', '.join(names)}",
            unreadable=pieces.unreadable,
            digests=digests,
        ),
        notes=[],
    )


def _validated(model: CoverModel, pieces: Pieces, parts: Split) -> tuple[ModelRecord, pd.DataFrame]:
    recipe, legend = model.record.recipe, pieces.legend
    plain = pieces.confusions(parts.validation, model.infer, recipe)
    confusions, learned = rules.after_rules(plain, model.steps), []
    # Only whole labelled photos tell how small a class can be, or which classes never meet.
    if recipe.learn_rules and plain[:, -1].sum() < 0.2 * plain.sum():
        learned = rules.learn_rules(pieces.areas[parts.training], confusions, legend)
        confusions = rules.after_rules(confusions, rules.steps_of(learned, legend, None))
    validation = Validation(
        **dict(score(confusions, legend.names)),
        method=parts.method,
        optimistic=parts.optimistic or recipe.best_epoch or bool(learned),
        dice_without_rules=dice(plain),
    )
    recipe = recipe.model_copy(update={"rules": rules.listed_rules(recipe.rules, legend) + learned})
    table: dict[str, list[Any]] = {"photo": [pieces.each[n].example.entry.name for n in parts.validation]}
    table["dice"] = [round(dice(own[None]), 4) for own in confusions]
    for prefix, axis in (("", 1), ("input_", 2)):
        own = shares(confusions[:, :-1].sum(axis=axis)).round(3)
        table |= {f"{prefix}{name}_percent": list(own[:, k]) for k, name in enumerate(legend.names)}
    return model.record.model_copy(update={"validation": validation, "recipe": recipe}), pd.DataFrame(table)


def _windows(pieces: Pieces, recipe: Recipe) -> tuple[list[Tiles], list[int]]:
    """Some windows from all over the training data, and the piece that each is from."""
    rng, windows = np.random.default_rng(recipe.seed), []
    for piece in (drawn := pieces.draw(_SAMPLED_WINDOWS, rng)):
        pixels = pieces.load(piece)[0]
        top, left = (rng.integers(max(1, side - recipe.size)) for side in pixels.shape[:2])
        windows.append(padded(pixels[top : top + recipe.size, left : left + recipe.size], recipe.size))
    return windows, drawn
