"""Blends: one model that averages the members of several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from quadrat.biomass.corrections.field import Field
from quadrat.biomass.corrections.intervals import Band, fit_band
from quadrat.biomass.data.targets import TOTAL, Masses, Targets
from quadrat.biomass.data.units import frame_label
from quadrat.biomass.methods.member import MemberRecord
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.record import CutData, ModelRecord
from quadrat.biomass.validation import OutOfFold
from quadrat.errors import QuadratError
from quadrat.learn.folds import Labels
from quadrat.messages import log
from quadrat.task.interface import BlendWeights
from quadrat.vision.tiling import SHAPE_TOLERANCE

Shares = NDArray[np.float64]


def blend(models: Sequence[BiomassModel], weights: BlendWeights) -> BiomassModel:
    _check_compatible(models)
    first = models[0].record
    targets = first.labels
    if any(set(model.record.labels.names) != set(targets.names) for model in models):
        log.warning("The models have different components, so the blend gives the total only.")
        targets = Targets.of([TOTAL])
    shared = _shared_out_of_fold(models, targets, same_folds=weights == "fit")
    if weights == "fit":
        if not shared:
            raise QuadratError(
                "Fitting the weights needs models that were trained on the same cuts with the same folds, "
                "and still have their out_of_fold.csv. Give the weights, or leave them equal."
            )
        shares, predicted = _fitted(*shared, targets)
    else:
        shares = _given(weights, len(models))
        predicted = np.tensordot(shares, shared[1], 1) if shared else np.empty(0)

    held_out = validation = None
    if shared:
        held_out = replace(shared[0], predicted=predicted)
        scores = [model.validation for model in models if model.validation]
        method = " and ".join(dict.fromkeys(score.method for score in scores))
        method += ", each scored with blend weights fitted on the other folds" * (weights == "fit")
        validation = held_out.validation(
            targets, first.units, method, any(score.optimistic for score in scores)
        )
    same_targets = all(model.record.labels == targets for model in models)
    members, tensors = list[MemberRecord](), []
    leader, looking = models[int(shares.argmax())], 0
    for model, share in zip(models, shares, strict=True):
        looking = len(members) + model.record.looking_member if model is leader and not looking else looking
        whole = sum(member.record.weight for member in model.members)
        for member in model.members if share > 0 else []:
            update = {"weight": float(share * member.record.weight / whole), "labels": member.targets}
            members.append(member.record.model_copy(update=update))
            tensors.append(member.tensors)
    record = ModelRecord(
        labels=targets,
        units=first.units,
        members=members,
        validation=validation,
        data=_merged([model.record.data for model in models]),
        notes=[],
        looking_member=looking,
        **(leader.record.model_dump(include={"height_columns", "meters"}) if same_targets else {}),
    )
    log.info("Weights: %s.", ", ".join(f"{share:.3f}" for share in shares))
    return BiomassModel(
        record=record,
        tensors=tensors,
        runtime=models[0].runtime,
        out_of_fold=held_out.table(targets, record.units) if held_out else None,
        field=_field(leader, held_out, targets, same_targets),
    )


def _field(
    leader: BiomassModel, held_out: OutOfFold | None, targets: Targets, same_targets: bool
) -> Field | None:
    """That of the model with the most weight. Its intervals are the blend's own where that has a score."""
    if not (field := leader.field):
        return None
    columns, old = [leader.record.labels.names.index(name) for name in targets.names], field.band
    band = Band(old.offset[columns], old.low[columns], old.high[columns], old.shared)
    if held_out:
        new = fit_band(held_out.measured, held_out.predicted, None)
        band = replace(
            new, shared=old.shared * (new.high - new.low)[-1] / max((old.high - old.low)[-1], 1e-9)
        )
    return replace(field, band=band, meters=field.meters if same_targets else [])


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


def _shared_out_of_fold(
    models: Sequence[BiomassModel], targets: Targets, same_folds: bool
) -> tuple[OutOfFold, Masses] | None:
    """The first model's table, and every model's predictions for it: (model, split, photo, target).

    Splits pair up where they divide the photos alike. Unless `same_folds`, first splits will do.
    """
    digests = models[0].record.data.digests
    tables = []
    for model in models:
        own, table = model.record.data.digests, model.held_out
        if not table or sorted(own) != sorted(digests) or len(table.photos) != len(own):
            return None
        places = {digest: place for place, digest in enumerate(own)}
        rows = [places[digest] for digest in digests]
        columns = [model.record.labels.names.index(name) for name in targets.names]
        splits = {name: folds[rows] for name, folds in table.splits.items()}
        photos = [table.photos[row] for row in rows]
        tables.append(
            OutOfFold(
                photos, splits, table.measured[rows][:, columns], table.predicted[:, rows][..., columns]
            )
        )
    first = tables[0]
    if not all(np.allclose(table.measured, first.measured, atol=0.5, equal_nan=True) for table in tables):
        return None
    pairs = {name: [_place_of(folds, table) for table in tables] for name, folds in first.splits.items()}
    pairs = {name: places for name, places in pairs.items() if None not in places}
    if not pairs and same_folds:
        return None
    pairs = pairs or {next(iter(first.splits)): [0] * len(tables)}
    predicted = [[table.predicted[places[n]] for places in pairs.values()] for n, table in enumerate(tables)]
    return replace(first, splits={name: first.splits[name] for name in pairs}), np.array(predicted)


def _place_of(folds: Labels, table: OutOfFold) -> int | None:
    for place, other in enumerate(table.splits.values()):
        if len(set(zip(folds, other, strict=True))) == len(set(folds)) == len(set(other)):
            return place
    return None


def _fitted(table: OutOfFold, predicted: Masses, targets: Targets) -> tuple[Shares, Masses]:
    """Weights from all folds, and predictions whose weights never saw their own fold."""
    blended = np.empty(predicted.shape[1:])
    for split, folds in enumerate(table.splits.values()):
        for fold in np.unique(folds):
            scored = folds == fold
            shares = best_shares(predicted[:, split, ~scored], table.measured[~scored], targets)
            blended[split, scored] = np.tensordot(shares, predicted[:, split, scored], 1)
    return best_shares(predicted, table.measured, targets), blended


def best_shares(predicted: Masses, measured: Masses, targets: Targets) -> Shares:
    """The non-negative weights, summing to 1, with the highest weighted R²."""
    from scipy.optimize import nnls

    errors = (np.nan_to_num(predicted - measured) * np.sqrt(targets.weight_row)).reshape(len(predicted), -1).T
    errors /= np.linalg.norm(errors) + 1e-12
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
