"""Fitting a model's corrections, once its members are trained and scored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadrat.biomass.corrections.bundle import Corrections
from quadrat.biomass.corrections.embeddings import EmbeddingSpace, embedding_of
from quadrat.biomass.corrections.intervals import Intervals, fit_intervals
from quadrat.biomass.corrections.meters import MeterData, MeterModel, fit_meter_model
from quadrat.biomass.corrections.rough import fit_rough_head
from quadrat.biomass.data.cuts import Cuts
from quadrat.biomass.data.readings import HEIGHT, METERS, NDVI
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import squared_distances
from quadrat.biomass.methods.member import Member
from quadrat.biomass.methods.ridge import fit_head
from quadrat.biomass.metrics import weighted_r2
from quadrat.biomass.record import MeterScore
from quadrat.biomass.validation import folds_in_turn
from quadrat.learn.folds import Folds, usable_groups
from quadrat.run.familiar import Familiar, blank_and_noise
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime

_FEWEST_READINGS = 10
_PATCH_ALPHA = 1.0  # a firm penalty, since single patches lie far from the means that it is fitted on


class _FittedMeters(NamedTuple):
    model: MeterModel
    intervals: Intervals
    score: MeterScore


def fit_corrections(
    cuts: Cuts, folds: Folds, member: Member, held_out: Masses, runtime: Runtime
) -> tuple[Corrections, list[MeterScore]]:
    """`held_out` are the estimates from photos alone: (split, cut, target)."""
    request = member.embedding_request()
    pipeline = Pipeline([request], runtime)
    results = pipeline.known(cuts.photos, "Reading photos")
    pooled = np.stack([result.outputs[0] for result in results])
    embeddings = embedding_of(pooled)
    of_blanks = [embedding_of(result.outputs[0]) for result in pipeline.run_tiles(blank_and_noise(request))]
    familiar = Familiar.learn(
        list(embeddings[:, :1]),
        usable_groups(folds.groups).tolist(),
        [result.clarity for result in results],
        [embedding[:1] for embedding in of_blanks],
    )

    space = EmbeddingSpace.fit(embeddings)
    distances = squared_distances(space.training, space.training)
    data = MeterData(cuts.readings, distances, cuts.masses, folds.groups)
    trials = [
        _fit_meters(data, meters, folds, held_out, member) for meters in ([HEIGHT], [NDVI], [HEIGHT, NDVI])
    ]
    meters = sorted(filter(None, trials), key=lambda fitted: -fitted.score.gain)

    flat = embeddings.reshape(len(embeddings), -1)
    corrections = Corrections(
        space=space if meters else replace(space, training=space.training[:0]),
        familiar=familiar,
        intervals=fit_intervals(cuts.masses, held_out, folds.groups),
        patch_head=fit_head(flat, cuts.masses[:, -1:], folds.groups, "sqrt", [_PATCH_ALPHA]),
        meters=[(fitted.model, fitted.intervals) for fitted in meters],
        rough=fit_rough_head(cuts, folds, member, pooled, held_out, runtime),
    )
    return corrections, [fitted.score for fitted in meters]


def _fit_meters(
    data: MeterData, meters: Sequence[int], folds: Folds, held_out: Masses, member: Member
) -> _FittedMeters | None:
    """A model for this set of meters, scored on the model's own folds, if enough cuts have them."""
    readings = data.readings[:, meters]
    usable = ~np.isnan(readings).any(axis=1) & ~np.isnan(data.masses[:, -1])
    fewest_to_learn_from = min(np.sum(usable & ~scored) for _, scored in folds_in_turn(folds.splits))
    if usable.sum() < _FEWEST_READINGS or fewest_to_learn_from < _FEWEST_READINGS // 2:
        return None
    if not np.ptp(readings[usable], axis=0).all():
        return None

    joint = held_out.copy()
    for split, scored in folds_in_turn(folds.splits):
        if (rows := usable & scored).any():
            model = fit_meter_model(data, meters, np.flatnonzero(usable & ~scored), held_out[split])
            joint[split, rows] = model(held_out[split, rows], data.distances[rows], data.readings[rows])
    joint, measured = member.reconcile(joint[:, usable]), data.masses[usable]
    score = MeterScore(
        readings=[METERS[meter] for meter in meters],
        cuts=int(usable.sum()),
        weighted_r2=weighted_r2(measured, joint, member.targets.r2_weights),
        photo_alone=weighted_r2(measured, held_out[:, usable], member.targets.r2_weights),
    )
    model = fit_meter_model(data, meters, np.flatnonzero(usable), held_out.mean(axis=0))
    return _FittedMeters(model, fit_intervals(measured, joint, data.groups[usable]), score)
