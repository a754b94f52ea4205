"""The competition's weighted R², and each target's R², RMSE and bias."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.data.units import Unit
from quadrat.io.models.recipes import Strict


class TargetScore(Strict):
    cuts: int
    r2: float | None  # None where the measured masses do not vary
    rmse: float
    bias: float  # predicted minus measured


class Score(Strict):
    weighted_r2: float | None
    targets: dict[str, TargetScore]


class Scores(Score):
    photos: int
    unit: Unit  # of RMSE and bias
    predicting_the_mean: Score


def weighted_r2(measured: Masses, predicted: Masses, weights: NDArray[np.float64]) -> float | None:
    """One R² over all (photo, target) pairs, about their one weighted mean. NaNs are left out."""
    known = np.broadcast_to(~np.isnan(measured), predicted.shape)
    truth, weight = (np.broadcast_to(values, predicted.shape)[known] for values in (measured, weights))
    if np.ptp(truth) == 0:
        return None
    spread = np.sum(weight * (truth - np.average(truth, weights=weight)) ** 2)
    return float(1 - np.sum(weight * (truth - predicted[known]) ** 2) / spread)


def score(measured: Masses, predicted: Masses, weights: Mapping[str, float]) -> Score:
    """`predicted` may have a leading axis of repeats; R² is then their mean."""
    targets = {}
    for column, name in enumerate(weights):
        truth, estimate = measured[:, [column]], predicted[..., [column]]
        if cuts := int(np.sum(~np.isnan(truth))):
            targets[name] = TargetScore(
                cuts=cuts,
                r2=weighted_r2(truth, estimate, np.ones(1)),
                rmse=float(np.sqrt(np.nanmean((estimate - truth) ** 2))),
                bias=float(np.nanmean(estimate - truth)),
            )
    return Score(
        weighted_r2=weighted_r2(measured, predicted, np.array(list(weights.values()))), targets=targets
    )


def column_means(masses: Masses) -> NDArray[np.float64]:
    """Of the known masses; 0 for a target with none."""
    return np.nansum(masses, axis=0) / np.maximum(np.sum(~np.isnan(masses), axis=0), 1)
