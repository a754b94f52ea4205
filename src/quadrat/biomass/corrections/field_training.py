"""Fitting a model's field parts, once its members are trained and scored."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from quadrat.biomass.corrections.field import Field, Looks
from quadrat.biomass.corrections.intervals import Band, fit_band
from quadrat.biomass.corrections.local import squared_distances
from quadrat.biomass.data.cuts import Cuts
from quadrat.biomass.data.meters import FEWEST_READINGS, METERS, MeterModel, fit_meters
from quadrat.biomass.data.targets import Masses, Reconcile
from quadrat.biomass.methods.linear import Array
from quadrat.biomass.methods.member import Member, looks_of
from quadrat.biomass.methods.ridge import fit_in_space
from quadrat.biomass.metrics import weighted_r2
from quadrat.biomass.record import MeterScore
from quadrat.learn.folds import Folds, usable_groups
from quadrat.run.familiar import Familiar, blank_and_noise
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime

_MAP_ALPHA = 1.0  # a firm penalty, since single patches lie far from the means that it is fitted on


def fit_field(
    cuts: Cuts, folds: Folds, member: Member, held_out: Masses, runtime: Runtime
) -> tuple[Field, list[MeterScore]]:
    reading = member.embedding_request()
    pipeline = Pipeline([reading], runtime)
    results = pipeline.known(cuts.photos, "Reading photos")
    looks = np.stack([looks_of(result.outputs[0]) for result in results])
    nothing = [looks_of(result.outputs[0])[:1] for result in pipeline.run_tiles(blank_and_noise(reading))]
    clarities, flat = [result.clarity for result in results], looks.reshape(len(looks), -1)
    spread = flat.std(axis=0)
    scaling = Looks(
        flat.mean(axis=0), np.maximum(spread, 1e-3 * spread.mean() + 1e-12) * np.sqrt(flat.shape[1]), flat[:0]
    )
    standard = scaling.standardised(looks).astype(np.float16)

    found = sorted(
        _meters(cuts, folds, squared_distances(standard, standard), held_out, member.record.recipe.reconcile),
        key=lambda own: (own[2].photo_alone or 0) - (own[2].weighted_r2 or 0),
    )
    weighed = ~np.isnan(cuts.masses[:, -1])
    field = Field(
        replace(scaling, training=standard if found else standard[:0]),
        Familiar.learn(list(looks[:, :1]), usable_groups(folds.groups).tolist(), clarities, nothing),
        fit_band(cuts.masses, held_out, folds.groups),
        fit_in_space(flat[weighed], cuts.masses[weighed, -1:], folds.groups[weighed], "sqrt", [_MAP_ALPHA]),
        [(model, band) for model, band, _ in found],
    )
    return field, [score for *_, score in found]


def _meters(
    cuts: Cuts, folds: Folds, distances: Array, held_out: Masses, reconcile: Reconcile
) -> Iterator[tuple[MeterModel, Band, MeterScore]]:
    """A model for each set of readings that enough cuts have, scored on the model's own folds."""
    for used in ([True, False], [False, True], [True, True]):
        has = ~np.isnan(cuts.readings[:, used]).any(axis=1) & ~np.isnan(cuts.masses[:, -1])
        outside = min(np.sum(has & (own != fold)) for own in folds.splits.values() for fold in np.unique(own))
        if (
            has.sum() < FEWEST_READINGS
            or outside < FEWEST_READINGS // 2
            or not np.ptp(cuts.readings[has][:, used], axis=0).all()
        ):
            continue
        joint = held_out.copy()
        for own, from_photo, assigned in zip(joint, held_out, folds.splits.values(), strict=True):
            for fold in np.unique(assigned[has]):
                kept, scored = np.flatnonzero(has & (assigned != fold)), has & (assigned == fold)
                model = fit_meters(
                    used, kept, cuts.readings, distances, cuts.masses, from_photo, folds.groups
                )
                own[scored] = model(from_photo[scored], distances[scored], cuts.readings[scored])
        joint, measured = cuts.targets.reconcile(joint[:, has], reconcile), cuts.masses[has]
        yield (
            fit_meters(
                used,
                np.flatnonzero(has),
                cuts.readings,
                distances,
                cuts.masses,
                held_out.mean(axis=0),
                folds.groups,
            ),
            fit_band(measured, joint, folds.groups[has]),
            MeterScore(
                readings=np.array(METERS)[used].tolist(),
                cuts=int(has.sum()),
                weighted_r2=weighted_r2(measured, joint, cuts.targets.weight_row),
                photo_alone=weighted_r2(measured, held_out[:, has], cuts.targets.weight_row),
            ),
        )
