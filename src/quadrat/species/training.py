"""From photos of single plants to a validated model with a threshold for each species."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.card import DIGEST_LENGTH, TrainingData
from quadrat.io.table import TableSource
from quadrat.learn.folds import Folds, Labels
from quadrat.learn.memory import check_inference_fits
from quadrat.messages import count, log, progress
from quadrat.run.familiar import Familiar, blank_and_noise
from quadrat.run.pipeline import Pipeline
from quadrat.species.data.names import name_list
from quadrat.species.data.plants import Plants, plant_folds, read_plants
from quadrat.species.methods.examples import Examples, collect
from quadrat.species.methods.head import Array, Head, Rows, Scorer, fit_head
from quadrat.species.methods.tiles import request_for
from quadrat.species.methods.weights import Memory, Weights
from quadrat.species.metrics import score
from quadrat.species.model import SpeciesModel
from quadrat.species.priors.selection import Thresholds, compose_plots, select, tune
from quadrat.species.recipe import Recipe, load_recipe
from quadrat.species.record import ModelRecord, SpeciesLabels, Validation
from quadrat.task.options import TrainOptions
from quadrat.vision.backbone_spec import resolve_backbone
from quadrat.vision.engines import Runtime, finest


def train(data: TableSource, options: TrainOptions, runtime: Runtime) -> SpeciesModel:
    recipe = load_recipe(options.recipe, options.settings)
    plants = read_plants(data)
    folds = plant_folds(plants, options.folds, recipe.folds, recipe.seed)
    log.info(
        "%s of %d species. Validating on %s.",
        count(len(plants.photos), "photo"),
        len(plants.species),
        folds.method,
    )
    backbone = resolve_backbone(recipe.backbone, lambda shape: check_inference_fits(shape, runtime))
    # Never in integers: the head would learn their rounding errors.
    precision = finest(recipe.precision, "bf16")
    request = request_for(recipe, backbone, precision)
    examples = collect(plants, recipe, request, runtime)
    nothing = [
        result.outputs[0][:, :-1]
        for result in Pipeline([request], runtime).run_tiles(blank_and_noise(request))
    ]

    weights = Weights(
        heads=[_fit(examples, np.ones(len(examples.labels), bool), recipe)],
        thresholds=np.full(len(plants.species), 0.5),
        needs_green=examples.green & (not plants.has_background),
        memory=_remembered(examples, recipe),
        familiar=_familiar(examples, folds, nothing),
    )
    scores, labels, photos = _held_out(examples, folds, recipe, weights)
    thresholds, validation = _validated(
        scores, labels, plants.species, np.bincount(plants.labels), recipe, folds
    )
    record = ModelRecord(
        labels=SpeciesLabels(names=plants.species, taught_background=plants.has_background),
        recipe=recipe,
        backbone=backbone,
        precision=precision,
        validation=validation,
        data=TrainingData(
            description=f"{count(len(plants.photos), 'photo')} from {Path(plants.source).resolve().name}",
            unreadable=plants.unreadable,
            digests=[photo.digest[:DIGEST_LENGTH] for photo in plants.photos],
        ),
        notes=_unguarded(plants, examples),
    )
    model = SpeciesModel(
        record=record,
        weights=replace(weights, thresholds=thresholds),
        runtime=runtime,
        out_of_fold=_out_of_fold(plants, folds, scores, labels, photos),
    )
    return model.at_fastest_precision(
        [plants.photos[place] for place in np.argsort(plants.labels, kind="stable")]
    )


def _unguarded(plants: Plants, examples: Examples) -> list[str]:
    names = [name for name, green in zip(plants.species, examples.green, strict=True) if not green]
    if plants.has_background or not names:
        return []
    note = f"Bare ground may be taken for {name_list(names)}, whose photos show no green. "
    note += "Add a 'background' folder."
    log.warning("%s", note)
    return [note]


def _fit(examples: Examples, used: np.ndarray, recipe: Recipe) -> Head:
    features, classes = examples.rows[used, :-1], int(examples.labels.max()) + 1
    return fit_head(features, examples.labels[used], examples.importance[used], classes, recipe.penalty)


def _held_out(
    examples: Examples, folds: Folds, recipe: Recipe, weights: Weights
) -> tuple[Array, Labels, Labels]:
    """Each view's best window for every class, by a head that never saw its photo; its label; its photo."""
    assigned = next(iter(folds.splits.values()))[examples.photos]
    views, places = np.unique(examples.views, return_inverse=True)
    scores = np.zeros((len(views), len(weights.heads[0].bias)), np.float32)
    labels = np.full(len(views), -1)
    for fold in progress(np.unique(assigned), assigned.max() + 1, "Validating", "fold"):
        # A species with no photo outside this fold cannot be judged on it.
        scored = (assigned == fold) & np.isin(examples.labels, examples.labels[assigned != fold])
        scorer = Scorer([_fit(examples, assigned != fold, recipe)], weights.scorer(recipe).least_green)
        np.maximum.at(scores, places[scored], scorer(examples.rows[scored]))
        labels[places[scored]] = examples.labels[scored]
    if not (labels >= 0).any():
        raise QuadratError(f"No species has photos in two of the {folds.method}. Choose other groups.")
    photos = examples.photos[np.unique(examples.views, return_index=True)[1]]
    return scores[labels >= 0], labels[labels >= 0], photos[labels >= 0]


def _validated(
    scores: Array, labels: Labels, names: list[str], photos: Labels, recipe: Recipe, folds: Folds
) -> tuple[Thresholds, Validation]:
    plots, truth = compose_plots(scores[:, : len(names)], labels, len(names), recipe.seed)
    one_group = np.zeros(len(plots), np.int64)
    evidence = photos[: len(names)] * truth.any(axis=0)
    thresholds = tune(plots, truth, one_group, evidence, np.full(len(names), 0.5))
    used = thresholds if recipe.threshold == "tuned" else np.full(len(names), recipe.threshold)
    plants = labels < len(names)
    return thresholds, Validation(
        **dict(score(truth, select(plots, used, recipe.most_species), plots, names, one_group, "one group")),
        method=f"plots composed from held-out photos ({folds.method}), which also set the thresholds",
        optimistic=True,
        accuracy=float(np.mean(scores[plants, : len(names)].argmax(axis=1) == labels[plants])),
    )


def _remembered(examples: Examples, recipe: Recipe) -> Memory | None:
    if not recipe.remembered:
        return None
    # A weighted sample without replacement.
    order = np.argsort(
        np.random.default_rng(recipe.seed).exponential(size=len(examples.importance)) / examples.importance
    )
    kept = np.concatenate(
        [order[examples.labels[order] == label][: recipe.remembered] for label in np.unique(examples.labels)]
    )
    return Memory(examples.rows[kept, :-1], examples.labels[kept])


def _familiar(examples: Examples, folds: Folds, nothing: list[Rows]) -> Familiar:
    order = np.argsort(examples.photos, kind="stable")
    photos, firsts = np.unique(examples.photos[order], return_index=True)
    vectors = np.split(examples.rows[order, :-1], firsts[1:])
    return Familiar.learn(vectors, folds.groups[photos].tolist(), examples.clarities, nothing)


def _out_of_fold(plants: Plants, folds: Folds, scores: Array, labels: Labels, photos: Labels) -> pd.DataFrame:
    """Each held-out plant's likeliest species, over its views."""
    shown = labels < len(plants.species)
    means = (
        pd.DataFrame(scores[shown, : len(plants.species)], columns=plants.species)
        .groupby(photos[shown])
        .mean()
    )
    return pd.DataFrame(
        {
            "photo": [plants.entries[photo].name for photo in means.index],
            "fold": next(iter(folds.splits.values()))[means.index],
            "species": means.idxmax(axis="columns").to_numpy(),
            "score": means.max(axis="columns").to_numpy(float).round(4),
            "input_species": [plants.species[label] for label in plants.labels[means.index]],
        }
    )
