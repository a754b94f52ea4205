"""From photos of single plants to a validated model with a threshold for each species."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from quadrat.io.models.card import DIGEST_LENGTH, TrainingData
from quadrat.io.tables.table import TableSource
from quadrat.learn.folds import Folds
from quadrat.learn.memory import check_inference_fits
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar, blank_and_noise
from quadrat.run.pipeline import Pipeline
from quadrat.species.bank import read_bank
from quadrat.species.data.names import name_list
from quadrat.species.data.plants import Plants, plant_folds, read_plants
from quadrat.species.methods.examples import Examples, collect
from quadrat.species.methods.learner import Learner
from quadrat.species.methods.tiles import request_for
from quadrat.species.methods.windows import Rows
from quadrat.species.model import SpeciesModel
from quadrat.species.precision import at_fastest_precision
from quadrat.species.recipe import load_recipe
from quadrat.species.record import ModelRecord, SpeciesLabels
from quadrat.species.validation import (
    out_of_fold_table,
    validation_of,
)
from quadrat.task.options import TrainOptions
from quadrat.vision.backbone_spec import resolve_backbone
from quadrat.vision.engines import Runtime, finest


def train(data: TableSource, options: TrainOptions, runtime: Runtime) -> SpeciesModel:
    recipe = load_recipe(options.recipe, options.settings)
    plants = read_plants(data)
    folds = plant_folds(plants, options.folds, recipe.folds, recipe.seed)
    photos = count(len(plants.photos), "photo")
    log.info("%s of %d species. Validating on %s.", photos, len(plants.species), folds.method)
    backbone = resolve_backbone(recipe.backbone, lambda shape: check_inference_fits(shape, runtime))
    # Never in integers: the head would learn their rounding errors.
    request = request_for(recipe, backbone, finest(recipe.precision, "bf16"))
    examples = collect(plants, recipe, request, runtime)
    blank_features = [
        result.outputs[0][:, :-1]
        for result in Pipeline([request], runtime).run_tiles(blank_and_noise(request))
    ]

    learner = Learner(plants, examples, folds, recipe)
    weights, held_out, as_single_plants = learner.fit(read_bank(backbone))
    is_validated = held_out.photos_of_species > 0
    record = ModelRecord(
        labels=SpeciesLabels(
            names=plants.species,
            taught_background=plants.has_background,
            unvalidated=_unvalidated(plants, is_validated),
        ),
        recipe=recipe,
        backbone=backbone,
        precision=request.precision,
        validation=None,
        data=TrainingData(
            description=f"{photos} from {Path(plants.source).resolve().name}",
            unreadable=plants.unreadable,
            digests=[photo.digest[:DIGEST_LENGTH] for photo in plants.photos],
        ),
        notes=_unguarded(plants, examples),
    )
    model = SpeciesModel(
        record=record,
        weights=replace(weights, familiar=_familiar(examples, folds, blank_features)),
        runtime=runtime,
    )
    if is_validated.any():
        predictions = out_of_fold_table(as_single_plants, plants, learner.photo_folds)
        validation = validation_of(held_out, predictions, model.thresholds, plants, folds, recipe)
        model = replace(model.amended(validation=validation), out_of_fold=predictions)
    return at_fastest_precision(model, examples.pictures)


def _unvalidated(plants: Plants, is_validated: NDArray[np.bool_]) -> list[str]:
    names = [name for name, validated in zip(plants.species, is_validated, strict=True) if not validated]
    if names:
        log.warning("Learned, but with too few photos to be validated: %s.", name_list(names))
    return names


def _unguarded(plants: Plants, examples: Examples) -> list[str]:
    names = [name for name, green in zip(plants.species, examples.is_green, strict=True) if not green]
    if plants.has_background or not names:
        return []
    note = f"Bare ground may be taken for {name_list(names)}, whose photos show no green. "
    note += "Add a 'background' folder."
    log.warning("%s", note)
    return [note]


def _familiar(examples: Examples, folds: Folds, blank_features: list[Rows]) -> Familiar:
    by_photo: dict[int, list[Rows]] = {}
    for view in examples.views:
        by_photo.setdefault(view.photo, []).append(view.rows[:, :-1])
    vectors = [np.concatenate(rows) for rows in by_photo.values()]
    return Familiar.learn(vectors, folds.groups[list(by_photo)].tolist(), examples.clarities, blank_features)
