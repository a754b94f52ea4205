"""Calibrating a model on a few local cuts, without the photos that it learned from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from quadrat.biomass.corrections.intervals import Band
from quadrat.biomass.corrections.local import Local
from quadrat.biomass.data.cuts import Cuts, read_cuts
from quadrat.biomass.data.masses import read_weights
from quadrat.biomass.data.meters import find_height, height_columns, read_meters
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.data.units import frame_label, given_frame
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.record import Calibration
from quadrat.biomass.validation import OutOfFold
from quadrat.errors import QuadratError
from quadrat.io.card import DIGEST_LENGTH
from quadrat.io.table import TableSource, read_table
from quadrat.learn.folds import FEWEST_GROUPS, FoldOptions, plan_folds, usable_groups
from quadrat.messages import count, log
from quadrat.run.rows import CENTRE_ONLY, OK

FEWEST_CUTS = 5
_FEWEST_HEIGHTS = 5
_ODD = 3.0  # times the estimate, or that far below it


def adapt(
    data: TableSource, model: BiomassModel, settings: Mapping[str, Any], frame: str | None = None
) -> BiomassModel:
    model, record = model.with_settings(settings), model.record
    field = model.field
    assert field
    weights = read_weights(read_table(data), given_frame(frame))
    if not weights.frame and model.usual_frame:
        log.warning(
            "The frame's size is not given, and is taken to be %s. If not, use --frame.",
            frame_label(model.usual_frame),
        )
        weights = replace(weights, frame=model.usual_frame)
    cuts = read_cuts(weights, fewest=FEWEST_CUTS, every_target=False)
    frame_cm = weights.frame if record.units.frame_cm else None
    earlier = record.calibration
    if earlier and (
        again := [
            name
            for name, own in zip(cuts.names, cuts.photos, strict=True)
            if own.digest[:DIGEST_LENGTH] in earlier.digests
        ]
    ):
        raise QuadratError(
            f"The model is already calibrated on {again[0]}. "
            "Give only new cuts, or start from the first model."
        )

    seen = model.look_at(cuts.entries, frame_cm, "Reading photos")
    for name, status in zip(cuts.names, seen.statuses, strict=True):
        if status.startswith(CENTRE_ONLY):
            raise QuadratError(
                f"{name} does not have the frame's shape. Crop it, give its corners, or give --frame."
            )
        if status != OK:
            log.warning("%s was %s. It is learned from all the same: check the photo.", name, status)
    column = (earlier and earlier.height_column) or _own_height(cuts, record.height_columns)
    own_heights = read_meters(cuts.entries, [column] if column else [], ndvi=False)[:, 0]
    before = model.estimates(seen, model.read_meters(cuts.entries)[0], own_heights)
    groups = plan_folds(cuts.table, cuts.rows, cuts.photos, FoldOptions(), 2, 0).groups
    looks = field.looks.standardised(seen.looks).astype(np.float16)
    local = Local(
        looks,
        np.log(own_heights.clip(0.5)),
        before.uncorrected,
        seen.masses,
        _in_models_grams(cuts, model),
        groups,
    )
    if old := field.local:
        local = replace(local, groups=groups + old.groups.max() + 1)
        local = Local(
            *(np.concatenate(pair) for pair in zip(vars(old).values(), vars(local).values(), strict=True))
        )

    new, by_date = slice(-len(cuts.names), None), len(set(local.groups)) >= FEWEST_GROUPS
    alone = replace(local.for_photos_alone(), heights=np.full(len(local.heights), np.nan))
    left_out, left_out_alone = (
        record.labels.reconcile(own.left_out(usable_groups(local.groups)), model.reconcile)[new]
        for own in (local, alone)
    )
    measured, factor = local.measured[new], record.units.factors[record.units.reported]
    held_out = OutOfFold(cuts.names, {"left out": usable_groups(local.groups)[new]}, measured, left_out[None])
    method = f"{count(len(cuts.names), 'local cut')}, leaving out each {'date' if by_date else 'cut'} in turn"
    totals = measured[:, -1] * factor
    _question(cuts, measured[:, -1], before.masses[:, -1], field.band)
    calibration = Calibration(
        frame_cm=frame_cm,
        height_column=column,
        rmse_before=float(np.sqrt(np.nanmean((before.masses[:, -1] * factor - totals) ** 2))),
        digests=(earlier.digests if earlier else [])
        + [photo.digest[:DIGEST_LENGTH] for photo in cuts.photos],
    )
    facts = {
        "description": f"{record.data.description}; calibrated on {count(len(cuts.names), 'local cut')}",
        "total_range": [
            float(bound([*totals, *record.data.total_range])) for bound in (np.nanmin, np.nanmax)
        ],
        "unreadable": cuts.unreadable,
        "digests": list(dict.fromkeys(record.data.digests + calibration.digests)),
    }
    changes = {
        "validation": held_out.validation(record.labels, record.units, method, optimistic=not by_date),
        "calibration": calibration,
        "data": record.data.model_copy(update=facts),
    }
    # Cuts of one or two visits cannot show the error that a new visit shares, so they narrow nothing.
    band, with_readings = (field.band.refitted(measured, own, by_date) for own in (left_out_alone, left_out))
    field = replace(
        field,
        local=local,
        band=band,
        meters=[(own, with_readings) for own, _ in field.meters],
        familiar=field.familiar.including(list(seen.looks[:, :1])),
    )
    return replace(
        model,
        record=record.model_copy(update=changes),
        field=field,
        out_of_fold=held_out.table(changes.get("labels", record.labels), record.units),
        training_log=None,
    )


def _question(cuts: Cuts, measured: Masses, estimated: Masses, band: Band) -> None:
    """Point out weights that look like a slip: they are learned from all the same."""
    ratios = (measured + band.offset[-1]) / (estimated + band.offset[-1])
    usual = np.nanmedian(ratios)
    if not 1 / _ODD < usual < _ODD:
        log.warning(
            "These cuts weigh about %.2g times the estimates. Check that they are dry weights, "
            "and check their unit and the frame's size.",
            usual,
        )
    for name, ratio in zip(cuts.names, ratios / usual, strict=True):
        if ratio > _ODD or ratio < 1 / _ODD:
            log.warning("The cut of %s is far out of line with the others. Check its weight.", name)


def _own_height(cuts: Cuts, known: list[str]) -> str | None:
    """A height column by a meter that the model has not learned."""
    columns = height_columns(cuts.table)
    if not columns or find_height(cuts.table, known):
        return None
    heights = read_meters(cuts.entries, columns[:1], ndvi=False)[:, 0]
    return columns[0] if np.sum(~np.isnan(heights)) >= _FEWEST_HEIGHTS else None


def _in_models_grams(cuts: Cuts, model: BiomassModel) -> Masses:
    """Components count only if they are the model's own: 'green' without 'clover' is another thing."""
    targets, theirs = model.record.labels, model.record.units.factors
    if not (
        unit := next((unit for unit in ("kg_ha", "g") if unit in theirs and unit in cuts.units.factors), None)
    ):
        raise QuadratError("The cuts and the model have different units, and the model's frame is unknown.")
    masses = np.full((len(cuts.names), len(targets.names)), np.nan)
    same = set(cuts.targets.names) == set(targets.names)
    if not same and len(cuts.targets.names) > 1:
        log.warning("Only the totals are used: the model's components are %s.", ", ".join(targets.names[:-1]))
    for name in targets.names if same else targets.names[-1:]:
        masses[:, targets.names.index(name)] = cuts.masses[:, cuts.targets.names.index(name)]
    return masses * cuts.units.factors[unit] / theirs[unit]
