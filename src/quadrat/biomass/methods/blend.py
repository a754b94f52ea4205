"""Blends: one model that averages the members of several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from quadrat.biomass.corrections.bundle import Corrections
from quadrat.biomass.corrections.intervals import Intervals, fit_intervals
from quadrat.biomass.data.targets import TOTAL, Masses, Targets
from quadrat.biomass.data.units import frame_label
from quadrat.biomass.methods.member import Member
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.record import CutData, ModelRecord
from quadrat.biomass.validation import OutOfFold, Validation, folds_in_turn
from quadrat.errors import QuadratError
from quadrat.learn.folds import Labels
from quadrat.messages import log
from quadrat.run.sources import match_photos
from quadrat.task.interface import BlendWeights
from quadrat.vision.tiling import SHAPE_TOLERANCE

Shares = NDArray[np.float64]  # of each model; they sum to 1


def blend(models: Sequence[BiomassModel], weights: BlendWeights) -> BiomassModel:
    _check_compatible(models)
    targets, units = models[0].record.labels, models[0].record.units
    if any(set(model.targets) != set(targets.names) for model in models):
        log.warning("The models have different components, so the blend gives the total only.")
        targets = Targets.of([TOTAL])
    is_fitted = isinstance(weights, str) and weights == "fit"
    tables = _aligned_out_of_fold(models, targets, same_folds=is_fitted)
    held_out: OutOfFold | None
    if is_fitted:
        shares, held_out = _fitted(tables, targets)
    else:
        shares = _given(weights, len(models))
        held_out = replace(tables[0], predicted=np.tensordot(shares, _stacked(tables), 1)) if tables else None
    log.info("Weights: %s.", ", ".join(f"{share:.3f}" for share in shares))

    # The model with the largest share lends the blend its corrections.
    members_of = [_weighted_members(model, share) for model, share in zip(models, shares, strict=True)]
    members = [member for group in members_of for member in group]
    place = int(shares.argmax())
    leader = models[place]
    same_targets = all(model.record.labels == targets for model in models)
    record = ModelRecord(
        labels=targets,
        units=units,
        members=[member.record for member in members],
        validation=_validation(held_out, models, targets, is_fitted) if held_out else None,
        data=_merged([model.record.data for model in models]),
        notes=[],
        embedding_member=sum(map(len, members_of[:place])) + leader.record.embedding_member,
        height_columns=leader.record.height_columns if same_targets else [],
        meters=leader.record.meters if same_targets else [],
    )
    corrections = _corrections(leader, held_out, targets)
    return BiomassModel(
        record=record,
        tensors=[member.tensors for member in members],
        corrections=corrections if same_targets else replace(corrections, meters=[], rough=None),
        runtime=models[0].runtime,
        out_of_fold=held_out.table(targets, units) if held_out else None,
    )


def _check_compatible(models: Sequence[BiomassModel]) -> None:
    if any(model.record.calibration for model in models):
        raise QuadratError("A calibrated model cannot be blended. Blend first, and then calibrate the blend.")
    if len(models) < 2:
        raise QuadratError("A blend needs two models or more.")
    units = [model.record.units for model in models]
    if any((other.frame_cm, other.factors) != (units[0].frame_cm, units[0].factors) for other in units):
        frames = (frame_label(u.frame_cm) if u.frame_cm else f"not given (in {u.labelled_in})" for u in units)
        raise QuadratError(f"Blended models must share a frame size. Theirs are: {', '.join(frames)}.")
    shapes = [member.preprocessing[0].shape for model in models for member in model.record.members]
    if max(shapes) / min(shapes) > SHAPE_TOLERANCE:
        raise QuadratError("Blended models must have learned from photos of one shape.")


def _given(weights: BlendWeights, models: int) -> Shares:
    if isinstance(weights, str) and weights != "equal":
        raise QuadratError(f"Weights are 'equal', 'fit' or numbers such as 2,1, not '{weights}'.")
    shares = np.ones(models) if isinstance(weights, str) else np.array(weights, float)
    if shares.shape != (models,) or shares.min() < 0 or not 0 < shares.sum() < np.inf:
        raise QuadratError(f"Give {models} weights, one per model: none negative, and not all zero.")
    return shares / shares.sum()


def _weighted_members(model: BiomassModel, share: float) -> list[Member]:
    if not share:
        return []
    whole, members = sum(member.record.weight for member in model.members), []
    for member in model.members:
        changes = {"weight": float(share * member.record.weight / whole), "labels": member.targets}
        members.append(replace(member, record=member.record.model_copy(update=changes)))
    return members


def _validation(
    held_out: OutOfFold, models: Sequence[BiomassModel], targets: Targets, is_fitted: bool
) -> Validation:
    scores = [model.validation for model in models if model.validation]
    method = " and ".join(dict.fromkeys(score.method for score in scores))
    if is_fitted:
        method += ", each scored with blend weights fitted on the other folds"
    optimistic = any(score.optimistic for score in scores)
    return held_out.validation(targets, models[0].record.units, method, optimistic)


def _corrections(leader: BiomassModel, held_out: OutOfFold | None, targets: Targets) -> Corrections:
    """The leader's, with the blend's own intervals where it has a score."""
    corrections = leader.estimator.corrections
    columns, old = [leader.targets.index(name) for name in targets.names], corrections.intervals
    intervals = Intervals(old.offset[columns], old.low[columns], old.high[columns], old.shared)
    if held_out:
        new = fit_intervals(held_out.measured, held_out.predicted, groups=None)
        widening = (new.high - new.low)[-1] / max((old.high - old.low)[-1], 1e-9)
        intervals = replace(new, shared=old.shared * widening)
    return replace(corrections, intervals=intervals)


def _aligned_out_of_fold(
    models: Sequence[BiomassModel], targets: Targets, same_folds: bool
) -> list[OutOfFold]:
    """Each model's held-out predictions, with the same photos and splits. Empty if they share none.

    Splits pair up where they divide the photos alike. Unless `same_folds`, each one's first split will do.
    """
    tables: list[OutOfFold] = []
    for model in models:
        table = model.held_out
        if not table or sorted(model.data.digests) != sorted(models[0].data.digests):
            return []
        first = tables[0] if tables else table
        rows = [row for row in match_photos(first.photos, table.photos) if row is not None]
        if len(rows) != len(first.photos):
            return []
        tables.append(table.subset(rows, [model.targets.index(name) for name in targets.names]))
        if not np.allclose(tables[-1].measured, tables[0].measured, atol=0.5, equal_nan=True):
            return []

    splits = tables[0].splits
    places = {name: [_place_of(folds, table) for table in tables] for name, folds in splits.items()}
    places = {name: found for name, found in places.items() if None not in found}
    if not places and same_folds:
        return []
    places = places or {next(iter(splits)): [0] * len(tables)}
    shared = {name: splits[name] for name in places}
    return [
        replace(table, splits=shared, predicted=table.predicted[list(its_places)])
        for table, its_places in zip(tables, zip(*places.values(), strict=True), strict=True)
    ]


def _place_of(folds: Labels, table: OutOfFold) -> int | None:
    """Which of the table's splits divides the photos as `folds` does."""
    for place, other in enumerate(table.splits.values()):
        if len(set(zip(folds, other, strict=True))) == len(set(folds)) == len(set(other)):
            return place
    return None


def _stacked(tables: Sequence[OutOfFold]) -> Masses:
    """(model, split, photo, target)."""
    return np.stack([table.predicted for table in tables])


def _fitted(tables: Sequence[OutOfFold], targets: Targets) -> tuple[Shares, OutOfFold]:
    """Shares from all folds, and predictions whose shares never saw their own fold."""
    if not tables:
        raise QuadratError(
            "Fitting the weights needs models that were trained on the same cuts with the same folds, "
            "and still have their out_of_fold.csv. Give the weights, or leave them equal."
        )
    predicted, measured = _stacked(tables), tables[0].measured
    blended = np.empty(predicted.shape[1:])
    for split, scored in folds_in_turn(tables[0].splits):
        shares = best_shares(predicted[:, split, ~scored], measured[~scored], targets)
        blended[split, scored] = np.tensordot(shares, predicted[:, split, scored], 1)
    return best_shares(predicted, measured, targets), replace(tables[0], predicted=blended)


def best_shares(predicted: Masses, measured: Masses, targets: Targets) -> Shares:
    """The non-negative shares, summing to 1, with the highest weighted R²."""
    from scipy.optimize import nnls

    errors = np.nan_to_num(predicted - measured) * np.sqrt(targets.r2_weights)
    errors = errors.reshape(len(predicted), -1).T / (np.linalg.norm(errors) + 1e-12)
    # With a row that asks for a sum of 1, the solution is a multiple of the constrained one.
    shares = nnls(np.vstack([errors, np.ones(len(predicted))]), np.append(np.zeros(len(errors)), 1))[0]
    return shares / shares.sum()


def _merged(sets: Sequence[CutData]) -> CutData:
    return CutData(
        description="; and ".join(dict.fromkeys(data.description for data in sets)),
        licence="; and ".join(dict.fromkeys(data.licence for data in sets)),
        total_range=[min(data.total_range[0] for data in sets), max(data.total_range[1] for data in sets)],
        unreadable={},
        digests=list(dict.fromkeys(digest for data in sets for digest in data.digests)),
    )
