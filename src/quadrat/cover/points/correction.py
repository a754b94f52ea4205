"""Shares that are corrected by random labelled points: prediction-powered inference.

The map gives a share for all of the ground, and the points measure how far off it is. Each point is
compared with what the other points say of its mapped class, so the estimate is unbiased for any map.
With a good map little is left to chance, and with a useless one it is the share of the points alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Shares = NDArray[np.float64]  # of each class, from 0 to 1

CONFIDENCE = 0.9
_PRIOR_POINTS = 1.0  # in points: a mapped class that no point has tested keeps its name
_UNSEEN_ERRORS = 0.2  # in points: the error that may hide in each mapped class, though none was seen
_POOLED_POINTS = 10  # the weight of all points' errors in the spread of one photo's


@dataclass(frozen=True)
class Sample:
    """A photo or a polygon: its shares on the map, and its random points."""

    shares: Shares
    mapped: NDArray[np.int64]  # each point's class on the map
    labels: NDArray[np.int64]
    weight: float = 1.0  # in a group


@dataclass(frozen=True)
class Estimate:
    shares: Shares
    low: Shares  # NaN where the points allow no interval
    high: Shares
    points: int


class Corrector:
    """Learns what each mapped class really is, from all the points of a run."""

    def __init__(self, samples: Sequence[Sample], classes: int) -> None:
        self._identity = np.eye(classes)
        self._counts = _PRIOR_POINTS * self._identity  # mapped class, label
        for sample in samples:
            np.add.at(self._counts, (sample.mapped, sample.labels), 1)
        self._totals = self._counts.sum(axis=1, keepdims=True)
        self._label_given_map = self._counts / self._totals

    def estimate(self, samples: Sequence[Sample]) -> Estimate:
        """For one sample, or the weighted mean of a group. With no point, it is the map's."""
        from scipy.special import stdtrit

        weights = np.array([sample.weight for sample in samples]) / sum(sample.weight for sample in samples)
        on_map = weights @ np.array([sample.shares for sample in samples])
        unknown = np.full(len(on_map), np.nan)
        is_checked = np.array([len(sample.labels) > 0 for sample in samples])
        if not is_checked.any():
            return Estimate(on_map, unknown, unknown, 0)
        checked = [sample for sample in samples if len(sample.labels)]
        measured = [self._error(sample) for sample in checked]
        errors, variances = (np.array(part) for part in zip(*measured, strict=True))
        checked_share = weights[is_checked].sum()
        weights = weights[is_checked] / checked_share
        shares = on_map @ self._label_given_map + weights @ errors
        points = sum(len(sample.labels) for sample in checked)
        variance, freedom = np.tensordot(weights**2, variances, 1), points - 1 + _POOLED_POINTS
        if not is_checked.all():  # the checked ones stand for the others, which adds their differences
            between = errors.var(axis=0, ddof=1) * (weights**2).sum() if len(checked) > 1 else unknown
            variance = checked_share * variance + (1 - checked_share) * np.maximum(between, variance)
            freedom = len(checked) - 1
        below, above = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
        possible = shares.clip(0) / shares.clip(0).sum()
        return Estimate(
            shares=possible,
            low=np.minimum(possible, (shares.clip(max=1) - below).clip(0)),
            high=np.maximum(possible, (shares.clip(0) + above).clip(max=1)),
            points=points,
        )

    def _error(self, sample: Sample) -> tuple[Shares, Shares]:
        """How far the true shares are from what the map suggests; and the variance below and above that."""
        mapped, labels = sample.mapped, self._identity[sample.labels]
        without_point = (self._counts[mapped] - labels) / (self._totals[mapped] - 1)
        # Leaving a point out also changes what the map suggests for the ground of its mapped class.
        shift = sample.shares[mapped, None] * (without_point - self._label_given_map[mapped])
        errors, points = labels - without_point + shift, len(labels)
        usual = sample.shares @ (self._label_given_map * (1 - self._label_given_map))
        spread = (points * errors.var(axis=0) + _POOLED_POINTS * usual) / (points - 1 + _POOLED_POINTS)
        # Unseen errors in a class's own ground would lower its share, and those in any other raise it.
        unseen = sample.shares * _UNSEEN_ERRORS / self._totals[:, 0]
        return errors.mean(axis=0), (spread + np.array([unseen, unseen.sum() - unseen])) / points
