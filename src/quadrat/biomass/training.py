"""From a table of cuts to a validated model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from quadrat.biomass.corrections.field_training import fit_field
from quadrat.biomass.data.cuts import Cuts, read_cuts
from quadrat.biomass.data.masses import read_weights
from quadrat.biomass.data.meters import PLATE, height_columns
from quadrat.biomass.data.units import UNIT_LABELS, frame_label, parse_frame
from quadrat.biomass.methods.frozen import train_frozen
from quadrat.biomass.methods.member import Member, averaged
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.recipe import NetworkRecipe, load_recipe
from quadrat.biomass.record import CutData, ModelRecord
from quadrat.biomass.validation import OutOfFold, Validation
from quadrat.io.card import DIGEST_LENGTH
from quadrat.io.files import PathLike
from quadrat.io.model_folder import Tensors, built_in_models, prefixed, read_model
from quadrat.io.table import TableSource, read_table
from quadrat.learn.folds import FoldOptions, plan_folds
from quadrat.learn.launch import launched_rank
from quadrat.learn.precision import settle_precision
from quadrat.messages import count, log
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.tiling import fits_shape


def train(
    data: TableSource,
    recipe_name: PathLike | None,
    overrides: Mapping[str, Any],
    options: FoldOptions,
    runtime: Runtime,
) -> BiomassModel:
    recipe = load_recipe(recipe_name, overrides)
    frame = parse_frame(recipe.frame) if recipe.frame else None
    cuts = read_cuts(read_weights(read_table(data), frame, recipe.components))
    folds = plan_folds(cuts.table, cuts.rows, cuts.photos, options, recipe.folds, recipe.seed)
    _announce(cuts)
    log.info("Validating on %s.", folds.method)

    if isinstance(recipe, NetworkRecipe):
        from quadrat.biomass.methods.networks.training import train_networks  # imports torch

        fitted = train_networks(cuts, folds, recipe, runtime)
    else:
        fitted = train_frozen(cuts, folds, recipe, runtime)
    held_out = OutOfFold(cuts.names, folds.splits, cuts.masses, fitted.held_out)
    validation = held_out.validation(cuts.targets, cuts.units, folds.method, folds.optimistic)
    saves = not (isinstance(recipe, NetworkRecipe) and launched_rank())
    field, meters = (
        fit_field(cuts, folds, fitted.members[0], fitted.held_out, runtime) if saves else (None, [])
    )
    members = _at_fastest_precision(fitted.members, cuts, validation, runtime) if saves else fitted.members
    totals = cuts.masses[:, -1] * cuts.units.factors[cuts.units.reported]
    record = ModelRecord(
        labels=cuts.targets,
        units=cuts.units,
        members=[member.record for member in members],
        validation=validation,
        data=CutData(
            description=f"{count(len(cuts.names), 'cut')} from {Path(cuts.table.name).name}",
            total_range=[float(np.nanmin(totals)), float(np.nanmax(totals))],
            unreadable=cuts.unreadable,
            digests=[photo.digest[:DIGEST_LENGTH] for photo in cuts.photos],
        ),
        notes=[],
        height_columns=_height_columns(cuts) if any("height" in own.readings for own in meters) else [],
        meters=meters,
    )
    return BiomassModel(
        record=record,
        tensors=[member.tensors for member in members],
        field=field,
        runtime=runtime,
        out_of_fold=held_out.table(record.labels, record.units),
        training_log=fitted.log,
        saves=saves,
    )


def _height_columns(cuts: Cuts) -> list[str]:
    own = height_columns(cuts.table)[0]
    return [own, PLATE] if own == "height_ave_cm" else [own]  # the competition's heights are by a plate


def _announce(cuts: Cuts) -> None:
    frame, unit = cuts.units.frame_cm, UNIT_LABELS[cuts.units.labelled_in]
    learning = f"total = {' + '.join(cuts.targets.components)}" if cuts.targets.sums else "the total"
    log.info(
        "%s%s: learning %s.",
        count(len(cuts.names), "cut"),
        f" of {frame_label(frame)}" if frame else "",
        learning,
    )
    if not frame:
        log.warning(
            "The frame's size is not given, so results are in %s only. For both units, add --frame WxH.", unit
        )
    shape = cuts.shape
    for name, photo in zip(cuts.names, cuts.photos, strict=True):
        if not fits_shape(photo.size, shape):
            log.warning("%s has another shape than most photos: only its centre is used.", name)


def _at_fastest_precision(
    members: list[Member], cuts: Cuts, validation: Validation, runtime: Runtime
) -> list[Member]:
    """Allow the fastest arithmetic that moves no target by a tenth of its RMSE."""
    rmse = np.array([validation.targets[name].rmse for name in cuts.targets.names])
    tolerance = 0.1 * rmse / cuts.units.factors[cuts.units.reported] + 1e-6
    # Members share one graph, and int8 is calibrated for a graph with one readout.
    wanted = finest(members[0].record.recipe.precision, "int8" if len(members) == 1 else "bf16")
    readings = [replace(reading, precision=wanted) for member in members for reading in member.readings()]
    photos = [cuts.photos[place] for place in np.argsort(cuts.masses[:, -1], kind="stable")]
    answer = partial(averaged, members, cuts.targets)
    precision, calibrations = settle_precision(
        readings, answer, tolerance, photos, runtime, _shipped_calibrations()
    )
    extra: Tensors = {}
    for reading in readings:
        extra |= prefixed(f"calibration/{reading.tiling.size}", calibrations.get(reading.graph.key, {}))
    return [
        replace(
            member,
            record=member.record.model_copy(update={"precision": precision}),
            tensors=member.tensors | extra,
        )
        for member in members
    ]


def _shipped_calibrations() -> dict[str, Tensors]:
    """Those of the built-in model. A model with the same graph shares its converted network too."""
    if (folder := built_in_models().get("pasture")) is None:
        return {}
    members = BiomassModel.restore(read_model(folder), Runtime.choose("cpu")).members
    return {r.graph.key: r.int8_ranges for member in members for r in member.readings() if r.int8_ranges}
