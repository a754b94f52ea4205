"""Scoring predictions against weighed cuts."""

from typing import Literal

import numpy as np
import pandas as pd

from quadrat.biomass.data.cuts import entries_of
from quadrat.biomass.data.labels import read_labels
from quadrat.biomass.data.masses import MassTable, read_masses, read_predictions
from quadrat.biomass.data.targets import TOTAL
from quadrat.biomass.data.units import UNIT_LABELS, Unit, frame_label
from quadrat.biomass.metrics import Scores, column_means, score
from quadrat.biomass.model import BiomassModel
from quadrat.errors import QuadratError
from quadrat.io.files import digest_of
from quadrat.io.tables.table import TableSource
from quadrat.messages import count, log
from quadrat.run.framing.sizes import given_frame
from quadrat.run.rows import COPY, ROUGH
from quadrat.run.sources import match_photos
from quadrat.task.options import EvaluateOptions, PredictOptions
from quadrat.task.scoring import Evaluated, seen_in_training, unscored_photos


class Evaluation(Scores, Evaluated):
    task: Literal["biomass"] = "biomass"
    rough: int = 0  # of the photos that were scored, those of unknown scale


def evaluate(truth: TableSource, source: BiomassModel | TableSource, options: EvaluateOptions) -> Evaluation:
    usual_frame = source.usual_frame if isinstance(source, BiomassModel) else None
    cuts = read_masses(truth, given_frame(options.frame), usual=usual_frame)
    targets, measured = read_labels(cuts)
    cuts.table.check()
    measured, seen = measured.dropna(how="all"), None
    if isinstance(source, BiomassModel):
        measured = _without_copies(cuts, measured)
        source, seen = _predict(source, cuts, list(measured.index), options)
    elif options.cropped or options.camera_height:
        raise QuadratError("--cropped and --camera-height are for a model to use, not for predictions.")
    predictions = read_predictions(source, cuts.frame)
    predictions.table.check()

    unit, predicted = _in_common_unit(cuts, predictions)
    places = match_photos(list(measured.index), list(predicted.index))
    matched = predicted.reset_index(drop=True).reindex(index=places, columns=targets.names)
    statuses = _statuses(predictions).reindex(places).fillna("")
    estimates = targets.complete(matched.to_numpy(float))
    truths = measured.to_numpy() * cuts.units.factors[unit]
    if TOTAL not in set(cuts.cells["name"]) and set(predicted.columns) - {"gdm", *targets.names}:
        truths[:, -1] = np.nan  # the parts that were weighed are not all that was predicted

    columns = ~np.isnan(estimates + truths).all(axis=0)
    rows = np.isnan(estimates[:, columns]).sum(axis=1) == 0
    if not columns.any() or not rows.any():
        raise QuadratError(f"{predictions.table.name} predicts none of the weights in {cuts.table.name}.")
    unscored = unscored_photos(list(measured.index), rows.tolist())
    rows &= ~statuses.str.startswith(f"{COPY}:").to_numpy()
    truths, estimates = truths[rows][:, columns], estimates[rows][:, columns]
    weights = {name: targets.weights[name] for name, kept in zip(targets.names, columns, strict=True) if kept}
    return Evaluation(
        **dict(score(truths, estimates, weights)),
        photos=len(truths),
        unit=unit,
        predicting_the_mean=score(truths, np.broadcast_to(column_means(truths), truths.shape), weights),
        unscored=unscored,
        seen_in_training=seen,
        rough=int(statuses[rows].str.startswith(f"{ROUGH}:").sum()),
    )


def _without_copies(cuts: MassTable, measured: pd.DataFrame) -> pd.DataFrame:
    paths = [entry.path for entry in entries_of(cuts, list(measured.index))]
    is_copy = pd.Index([digest_of(path) if path.is_file() else path for path in paths]).duplicated()
    if is_copy.any():
        log.info("Leaving out %s identical to an earlier one.", count(int(is_copy.sum()), "photo"))
    return measured[~is_copy]


def _predict(
    model: BiomassModel, cuts: MassTable, names: list[str], options: EvaluateOptions
) -> tuple[pd.DataFrame, int]:
    """The model's results under the truth's photo names, and how many of those it was trained on."""
    entries = entries_of(cuts, names)
    predicting = PredictOptions(
        frame=frame_label(cuts.frame) if cuts.frame and model.usual_frame else None,
        cropped=options.cropped,
        camera_height=options.camera_height,
        keep_unfamiliar=True,  # a score must not leave out the photos that the model finds hard
    )
    results = model.measure_entries(entries, predicting).results.assign(model=model.label)
    if "readings_used" in results:
        with_readings = int((results["readings_used"] != "").sum())
        log.info("Field readings are used for %s.", count(with_readings, "photo"))
    paths = [entry.path for entry in entries]
    return results, seen_in_training(model.data, paths, list(results["status"]), cuts.table.name)


def _statuses(predictions: MassTable) -> pd.Series[str]:
    """Of each photo in turn; empty where the predictions are not Quadrat's."""
    table, rows = predictions.table, predictions.photos.tolist()
    return pd.Series(table.text["status"][rows].tolist() if table.is_results else [""] * len(rows))


def _in_common_unit(truth: MassTable, predictions: MassTable) -> tuple[Unit, pd.DataFrame]:
    """Prefer kg/ha, which holds whatever the two frames are."""
    for unit in sorted(truth.units.factors, reverse=True):
        if not (predicted := predictions.in_unit(unit)).empty:
            return unit, predicted
    weighed_in, predicted_in = (UNIT_LABELS[masses.units.labelled_in] for masses in (truth, predictions))
    raise QuadratError(
        f"The weights are in {weighed_in} and the predictions in {predicted_in}. "
        "Give the frame's size with --frame."
    )
