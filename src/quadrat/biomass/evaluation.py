"""Scoring predictions against measured weights."""

from typing import Literal

import numpy as np
import pandas as pd

from quadrat.biomass.data.cuts import entries_of, read_labels
from quadrat.biomass.data.masses import Weights, read_weights
from quadrat.biomass.data.targets import TOTAL
from quadrat.biomass.data.units import UNIT_LABELS, Unit, frame_label, given_frame
from quadrat.biomass.metrics import Scores, column_means, score
from quadrat.biomass.model import BiomassModel
from quadrat.errors import QuadratError
from quadrat.io.table import PHOTO_COLUMNS, TableSource, read_table
from quadrat.messages import count, log
from quadrat.run.sources import match_photos
from quadrat.task.scoring import Evaluated, seen_in_training, unscored_photos

_KEYS = (*PHOTO_COLUMNS, "sample_id")


class Evaluation(Scores, Evaluated):
    task: Literal["biomass"] = "biomass"


def evaluate(truth: TableSource, source: BiomassModel | TableSource, frame: str | None = None) -> Evaluation:
    weights = read_weights(read_table(truth, _KEYS), given_frame(frame))
    targets, measured = read_labels(weights)
    weights.table.check()
    measured, seen = measured.dropna(how="all"), None
    if isinstance(source, BiomassModel):
        source, seen = _predict(source, weights, list(measured.index))
    predictions = read_weights(read_table(source, _KEYS), weights.frame)
    predictions.table.check()

    unit, predicted = _in_common_unit(weights, predictions)
    places = match_photos(list(measured.index), list(predicted.index))
    given = predicted.reset_index(drop=True).reindex(index=places, columns=targets.names)
    estimates = targets.complete(given.to_numpy(float))
    truths = measured.to_numpy() * weights.units.factors[unit]
    if TOTAL not in set(weights.cells["name"]) and set(predicted.columns) - {"gdm", *targets.names}:
        truths[:, -1] = np.nan  # the parts that were weighed are not all that was predicted
    if unit == "g" and "kg_ha" in set(predictions.cells["unit"]):
        log.warning(
            "The frame of these cuts is not given, and is taken to be the model's. If not, use --frame."
        )
    columns = ~np.isnan(estimates + truths).all(axis=0)
    rows = ~np.isnan(estimates[:, columns]).any(axis=1)
    if not columns.any() or not rows.any():
        raise QuadratError(f"{predictions.table.name} predicts none of the weights in {weights.table.name}.")
    unscored = unscored_photos(list(measured.index), rows.tolist())
    truths, estimates = truths[rows][:, columns], estimates[rows][:, columns]
    shared = {name: targets.weights[name] for name, kept in zip(targets.names, columns, strict=True) if kept}
    return Evaluation(
        **dict(score(truths, estimates, shared)),
        photos=len(truths),
        unit=unit,
        predicting_the_mean=score(truths, np.broadcast_to(column_means(truths), truths.shape), shared),
        unscored=unscored,
        seen_in_training=seen,
    )


def _predict(model: BiomassModel, weights: Weights, names: list[str]) -> tuple[pd.DataFrame, int]:
    """The model's results under the truth's own photo names, and how many of those it was trained on."""
    entries, scalable = entries_of(weights, names), weights.frame and model.record.units.frame_cm
    frame = frame_label(weights.frame) if weights.frame and scalable else None
    # A score must not leave out the photos that the model finds hard.
    results = model.predict(entries, frame=frame, keep_unfamiliar=True)
    if "readings_used" in results:
        log.info(
            "Field readings are used for %s.", count(int((results["readings_used"] != "").sum()), "photo")
        )
    paths = [entry.path for entry in entries]
    return results, seen_in_training(model.data, paths, list(results["status"]), weights.table.name)


def _in_common_unit(truth: Weights, predictions: Weights) -> tuple[Unit, pd.DataFrame]:
    """Prefer kg/ha, which holds whatever the two frames are."""
    for unit in sorted(truth.units.factors, reverse=True):
        if not (predicted := predictions.in_unit(unit)).empty:
            return unit, predicted
    own, other = (UNIT_LABELS[weights.units.labelled_in] for weights in (truth, predictions))
    raise QuadratError(
        f"The weights are in {own} and the predictions in {other}. Give the frame's size with --frame."
    )
