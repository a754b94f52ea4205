"""From a table of cuts to a validated model."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from quadrat.biomass.corrections.fitting import fit_corrections
from quadrat.biomass.data.cuts import Cuts, read_cuts
from quadrat.biomass.data.masses import read_masses
from quadrat.biomass.data.readings import PLATE
from quadrat.biomass.data.units import UNIT_LABELS, frame_label
from quadrat.biomass.methods.frozen import train_frozen
from quadrat.biomass.methods.member import Member, averaged, int8_prefix
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.recipe import NetworkRecipe, load_recipe
from quadrat.biomass.record import CutData, MeterScore, ModelRecord
from quadrat.biomass.validation import OutOfFold, Validation
from quadrat.io.models.card import DIGEST_LENGTH
from quadrat.io.models.model_folder import Tensors, built_in_models, prefixed, read_model
from quadrat.io.tables.table import TableSource
from quadrat.learn.folds import plan_folds
from quadrat.learn.launch import launched_rank
from quadrat.learn.precision import settle_precision
from quadrat.messages import count, log
from quadrat.run.framing.sizes import given_frame
from quadrat.task.options import TrainOptions
from quadrat.vision.engines import Runtime, finest


def train(data: TableSource, options: TrainOptions, runtime: Runtime) -> BiomassModel:
    settings = {**options.settings, "frame": options.frame} if options.frame else options.settings
    recipe = load_recipe(options.recipe, settings)
    cuts = read_cuts(read_masses(data, given_frame(recipe.frame), recipe.components), options, runtime)
    folds = plan_folds(cuts.table, cuts.rows, cuts.photos, options.folds, recipe.folds, recipe.seed)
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
    members, corrections, meters = fitted.members, None, list[MeterScore]()
    if saves:
        corrections, meters = fit_corrections(cuts, folds, members[0], fitted.held_out, runtime)
        members = _at_fastest_precision(members, cuts, validation, runtime)
    record = ModelRecord(
        labels=cuts.targets,
        units=cuts.units,
        members=[member.record for member in members],
        validation=validation,
        data=_describe(cuts),
        notes=[],
        height_columns=_height_columns(cuts, meters),
        meters=meters,
    )
    return BiomassModel(
        record=record,
        tensors=[member.tensors for member in members],
        corrections=corrections,
        runtime=runtime,
        out_of_fold=held_out.table(record.labels, record.units),
        training_log=fitted.log,
        saves=saves,
    )


def _announce(cuts: Cuts) -> None:
    frame, amount = cuts.units.frame_cm, count(len(cuts.names), "cut")
    learning = f"total = {' + '.join(cuts.targets.components)}" if cuts.targets.sums else "the total"
    log.info("%s: learning %s.", f"{amount} of {frame_label(frame)}" if frame else amount, learning)
    if not frame:
        unit = UNIT_LABELS[cuts.units.labelled_in]
        log.warning(
            "The frame's size is not given, so results are in %s only. For both units, add --frame.", unit
        )


def _describe(cuts: Cuts) -> CutData:
    totals = cuts.masses[:, -1] * cuts.units.to_reported
    return CutData(
        description=f"{count(len(cuts.names), 'cut')} from {Path(cuts.table.name).name}",
        total_range=[float(np.nanmin(totals)), float(np.nanmax(totals))],
        unreadable=cuts.left_out,
        digests=[photo.digest[:DIGEST_LENGTH] for photo in cuts.photos],
    )


def _height_columns(cuts: Cuts, meters: list[MeterScore]) -> list[str]:
    if not (cuts.height_column and any("height" in score.readings for score in meters)):
        return []
    is_competition = cuts.height_column == "height_ave_cm"  # whose heights are by a plate
    return [cuts.height_column, PLATE] if is_competition else [cuts.height_column]


def _at_fastest_precision(
    members: list[Member], cuts: Cuts, validation: Validation, runtime: Runtime
) -> list[Member]:
    """Allow the fastest arithmetic that moves no target by a tenth of its RMSE."""
    rmse = np.array([validation.targets[name].rmse for name in cuts.targets.names])
    tolerance = 0.1 * rmse / cuts.units.to_reported + 1e-6
    # Members share one graph, and int8 ranges hold only for a graph with one readout.
    wanted = finest(members[0].record.recipe.precision, "int8" if len(members) == 1 else "bf16")
    requests = [replace(request, precision=wanted) for member in members for request in member.requests()]
    by_mass = [cuts.photos[place] for place in np.argsort(cuts.masses[:, -1], kind="stable")]
    answer = partial(averaged, members, cuts.targets)
    precision, ranges = settle_precision(
        requests, answer, tolerance, by_mass, runtime, _built_in_int8_ranges()
    )
    stored: Tensors = {}
    for request in requests:
        stored |= prefixed(int8_prefix(request.tiling.size), ranges.get(request.graph.key, {}))
    return [
        replace(
            member,
            record=member.record.model_copy(update={"precision": precision}),
            tensors=member.tensors | stored,
        )
        for member in members
    ]


def _built_in_int8_ranges() -> dict[str, Tensors]:
    """By graph. A model with the graph and the ranges of `pasture` shares its converted network too."""
    if (folder := built_in_models().get("pasture")) is None:
        return {}
    (member,) = BiomassModel.restore(read_model(folder), Runtime.choose("cpu")).members
    return {request.graph.key: request.int8_ranges for request in member.requests() if request.int8_ranges}
