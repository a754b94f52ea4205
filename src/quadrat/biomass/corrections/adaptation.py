"""Calibrating a model on a few local cuts, without the photos that it learned from."""

from dataclasses import replace

import numpy as np

from quadrat.biomass.corrections.local import LocalCuts
from quadrat.biomass.corrections.meters import log_heights
from quadrat.biomass.data.cuts import Cuts, possible_heights, read_cuts
from quadrat.biomass.data.frame_size import assumed_frame
from quadrat.biomass.data.masses import MassTable, read_masses
from quadrat.biomass.data.readings import HEIGHT_ROLE, find_height, height_name, read_heights
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.estimator import Observations
from quadrat.biomass.methods.arrays import Array
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.predicting import read_readings
from quadrat.biomass.record import Calibration, CutData, ModelRecord
from quadrat.biomass.validation import OutOfFold
from quadrat.errors import QuadratError
from quadrat.io.models.card import DIGEST_LENGTH
from quadrat.io.tables.roles import column_option
from quadrat.io.tables.table import TableSource
from quadrat.learn.folds import FEWEST_GROUPS, FoldOptions, plan_folds, usable_groups
from quadrat.messages import count, log
from quadrat.run.framing.sizes import given_frame
from quadrat.run.rows import OK, is_measured
from quadrat.task.options import AdaptOptions

FEWEST_CUTS = 5
_FEWEST_HEIGHTS = 5
_ODD_FARM, _ODD_CUT = 3.0, 6.0  # times the estimates, or that far below them: for all cuts, and for one more


def adapt(data: TableSource, model: BiomassModel, options: AdaptOptions) -> BiomassModel:
    model = model.with_settings(options.settings)
    record, estimator = model.record, model.estimator
    corrections, factor = estimator.corrections, record.units.to_reported
    given, cuts = _read(data, model, options)
    frame = cuts.units.frame_cm if record.units.frame_cm else None
    observed = estimator.observe(cuts.entries, frame, "Reading photos")
    _check_photos(cuts, observed)

    height_column = _local_height_column(cuts, record)
    heights = possible_heights(
        cuts.entries, read_heights(cuts.entries, [height_column] if height_column else [])
    )
    before = estimator.correct(observed, read_readings(cuts.entries, record))
    measured = _in_models_grams(cuts, record)
    offset = corrections.intervals.offset[-1]  # so that light cuts make no wild ratios
    _check_plausible(given, cuts.names, (measured[:, -1] + offset) / (before.masses[:, -1] + offset))
    local = LocalCuts(
        embeddings=corrections.space.standardised(observed.embeddings).astype(np.float16),
        heights=log_heights(heights),
        predicted=before.uncalibrated,
        from_photo=observed.masses,
        measured=measured,
        groups=plan_folds(cuts.table, cuts.rows, cuts.photos, FoldOptions(), 2, 0).groups,
    )
    local = corrections.local.extended(local) if corrections.local else local

    # The new cuts are scored, each by the cuts of other dates: with their readings, and without.
    new, groups = slice(-len(cuts.names), None), usable_groups(local.groups)
    without_readings = replace(local.for_photos_alone(), heights=np.full(len(groups), np.nan))
    after, after_alone = (
        estimator.reconcile(kind.left_out(groups))[new] for kind in (local, without_readings)
    )
    held_out = OutOfFold(cuts.names, {"left out": groups[new]}, measured, after[None])
    by_date = len(set(local.groups)) >= FEWEST_GROUPS
    method = f"{count(len(cuts.names), 'local cut')}, leaving out each {'date' if by_date else 'cut'} in turn"

    # Cuts of one or two visits cannot show the error that a new visit shares, so they narrow nothing.
    with_readings = corrections.intervals.refitted(measured, after, may_narrow=by_date)
    corrections = replace(
        corrections,
        local=local,
        intervals=corrections.intervals.refitted(measured, after_alone, may_narrow=by_date),
        meters=[(meter_model, with_readings) for meter_model, _ in corrections.meters],
        familiar=corrections.familiar.including(list(observed.embeddings[:, :1])),
    )
    totals, totals_before = measured[:, -1] * factor, before.masses[:, -1] * factor
    calibration = Calibration(
        frame_cm=frame,
        height_column=height_column,
        rmse_before=float(np.sqrt(np.nanmean((totals_before - totals) ** 2))),
        digests=[*(record.calibration.digests if record.calibration else []), *_digests(cuts)],
        totals_before=dict(zip(cuts.names, totals_before.round(1).tolist(), strict=True)),
    )
    changes = {
        "validation": held_out.validation(record.labels, record.units, method, optimistic=not by_date),
        "calibration": calibration,
        "data": _with_local_cuts(record.data, cuts, totals),
    }
    return replace(
        model,
        record=record.model_copy(update=changes),
        corrections=corrections,
        out_of_fold=held_out.table(record.labels, record.units),
        training_log=None,
    )


def _read(data: TableSource, model: BiomassModel, options: AdaptOptions) -> tuple[MassTable, Cuts]:
    given = read_masses(data, given_frame(options.frame), usual=model.usual_frame)
    given = replace(given, frame=given.frame or assumed_frame(model.usual_frame))
    cuts = read_cuts(given, options, model.runtime, fewest=FEWEST_CUTS, every_target=False)
    earlier = model.record.calibration.digests if model.record.calibration else []
    for name, digest in zip(cuts.names, _digests(cuts), strict=True):
        if digest in earlier:
            raise QuadratError(
                f"The model is already calibrated on {name}. "
                "Give only new cuts, or start from the first model."
            )
    return given, cuts


def _digests(cuts: Cuts) -> list[str]:
    return [photo.digest[:DIGEST_LENGTH] for photo in cuts.photos]


def _check_photos(cuts: Cuts, observed: Observations) -> None:
    for name, status, is_rough in zip(cuts.names, observed.statuses, observed.is_rough, strict=True):
        if is_rough or not is_measured(status):
            raise QuadratError(f"{name} cannot be learned from ({status}).")
        if status != OK:
            log.warning("%s was %s. It is learned from all the same: check the photo.", name, status)


def _local_height_column(cuts: Cuts, record: ModelRecord) -> str | None:
    """A column of heights by a meter that the model was not trained with."""
    if record.local_height_columns:
        return record.local_height_columns[0]
    learned = find_height(cuts.table, record.height_columns)
    for column in cuts.table.all(HEIGHT_ROLE):
        name = height_name(column)
        if column is not learned and np.sum(read_heights(cuts.entries, [name]) > 0) >= _FEWEST_HEIGHTS:
            return name
    return None


def _in_models_grams(cuts: Cuts, record: ModelRecord) -> Masses:
    """Components count only if they are the model's: 'green' without 'clover' is another thing."""
    names, factors = record.labels.names, record.units.factors
    shared_units = [unit for unit in factors if unit in cuts.units.factors]
    if not shared_units:
        raise QuadratError("The cuts and the model have different units, and the model's frame is unknown.")
    has_same_parts = set(cuts.targets.names) == set(names)
    if not has_same_parts and len(cuts.targets.names) > 1:
        log.info(
            "Only the totals are used, as the model's components are %s.", ", ".join(record.labels.components)
        )
    masses = np.full((len(cuts.names), len(names)), np.nan)
    for name in names if has_same_parts else names[-1:]:
        masses[:, names.index(name)] = cuts.masses[:, cuts.targets.names.index(name)]
    unit = shared_units[-1]  # kg/ha if it can be, which holds whatever the two frames are
    return masses * cuts.units.factors[unit] / factors[unit]


def _check_plausible(given: MassTable, names: list[str], ratios: Array) -> None:
    """Stop for cuts that are more likely a slip than a farm's own way, unless the user vouches for them."""
    if any(mass.is_settled for mass in given.columns):
        return
    usual = np.nanmedian(ratios)
    problems = [
        f"The cut of {name} (row {given.photos[name]}) is far out of line with the others. Check its weight."
        for name, ratio in zip(names, ratios / usual, strict=True)
        if ratio > _ODD_CUT or ratio < 1 / _ODD_CUT
    ]
    if not 1 / _ODD_FARM < usual < _ODD_FARM:
        problems.append(
            f"These cuts weigh about {usual:.2g} times the estimates. Check that they are dry weights "
            "of the whole cut, and check their unit and the frame's size."
        )
    if not problems:
        return
    mass = given.columns[-1]
    if mass.column.key not in given.table.headers:  # the long form, which has no column to vouch for
        log.warning(" ".join(problems))
        return
    option = column_option(
        mass.offer(f"{mass.name}_{'fresh' if mass.header.is_fresh else 'dry'}"), mass.column.header
    )
    raise QuadratError(f"{given.table.name}: {' '.join(problems)} If all is right, add {option}")


def _with_local_cuts(data: CutData, cuts: Cuts, totals: Masses) -> CutData:
    all_totals = [*totals, *data.total_range]
    changes = {
        "description": f"{data.description}; calibrated on {count(len(cuts.names), 'local cut')}",
        "total_range": [float(np.nanmin(all_totals)), float(np.nanmax(all_totals))],
        "unreadable": cuts.left_out,
        "digests": list(dict.fromkeys(data.digests + _digests(cuts))),
    }
    return data.model_copy(update=changes)
