"""90% intervals, from the errors on groups held out whole. Errors grow with the root of the mass."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array
from quadrat.biomass.metrics import column_means
from quadrat.learn.folds import FEWEST_GROUPS, Labels

COVERAGE = 0.9
NORMAL_REACH = 1.645  # standard deviations to each end of such an interval
_OFFSET = 0.1  # of the mean mass, so that an estimate of 0 has an interval too
_ENOUGH_CUTS = 20  # to read the interval's ends off their errors
_PRIOR_CUTS = 5  # how many local cuts the model's old spread is worth
_USUAL_SHARED_SHARE = 0.5  # assumed where there are too few visits to tell


@dataclass(frozen=True)
class Intervals:
    """Arrays have a value for each target, in units of `scale`."""

    offset: Array
    low: Array
    high: Array
    shared: Array  # the standard deviation of the part of the total's error that one visit's photos share

    def scale(self, masses: Masses) -> Masses:
        return np.sqrt(masses + self.offset)

    def spread(self, masses: Masses, scale_errors: Array) -> tuple[Masses, Masses, Array]:
        """The low and the high ends, and the standard deviation that a visit's totals share.

        `scale_errors` are each photo's further standard deviation, as a share of its masses. A visit's photos
        are taken from one height, so they share that too.
        """
        scale, of_scale = self.scale(masses), scale_errors[:, None] * masses
        below, above = (np.hypot(end * scale, NORMAL_REACH * of_scale) for end in (self.low, self.high))
        return (masses - below).clip(0), masses + above, np.hypot(self.shared * scale[:, -1], of_scale[:, -1])

    def refitted(self, measured: Masses, predicted: Masses, may_narrow: bool) -> Intervals:
        """Widened or narrowed to the errors of a few local cuts. Targets without any follow the total."""
        old_sd = (self.high - self.low) / 2 / NORMAL_REACH
        errors = (measured - predicted) / self.scale(predicted) / old_sd.clip(1e-9)
        cuts = np.sum(~np.isnan(errors), axis=0)
        ratio = np.sqrt((np.nansum(errors**2, axis=0) + _PRIOR_CUTS) / (cuts + _PRIOR_CUTS))
        ratio = np.where(cuts > 0, ratio, max(1, ratio[-1]))
        if not may_narrow:
            ratio = ratio.clip(min=1)
        return replace(self, low=self.low * ratio, high=self.high * ratio, shared=self.shared * ratio[-1])


def fit_intervals(measured: Masses, predicted: Masses, groups: Labels | None) -> Intervals:
    """`predicted` is (repeat, photo, target)."""
    offset = _OFFSET * column_means(measured) + 1e-6
    errors = (measured - predicted) / np.sqrt(predicted + offset)
    known = ~np.isnan(measured)
    low, high = np.array([_ends(errors[:, rows, target]) for target, rows in enumerate(known.T)]).T
    of_total = errors[:, known[:, -1], -1]
    share = _USUAL_SHARED_SHARE
    if groups is not None:
        share = float(np.mean([_shared_share(repeat, groups[known[:, -1]]) for repeat in of_total]))
    return Intervals(offset, low.clip(max=0), high.clip(min=0), np.sqrt(share * np.mean(of_total**2)))


def _ends(errors: Array) -> Array:
    """Of the interval for errors that are (repeat, cut)."""
    tail, cuts = (1 - COVERAGE) / 2, errors.shape[1]
    if not cuts:
        return np.zeros(2)
    if cuts >= _ENOUGH_CUTS:
        return np.quantile(errors, [tail, 1 - tail], axis=1, method="weibull").mean(axis=1)
    from scipy.special import stdtrit

    return stdtrit(cuts, [tail, 1 - tail]) * np.sqrt(np.mean(errors**2))


def _shared_share(errors: Array, groups: Labels) -> float:
    """The share of the mean square error that lies between visits, not within them."""
    visits = len(set(groups))
    if visits < FEWEST_GROUPS or len(errors) < visits + FEWEST_GROUPS:
        return _USUAL_SHARED_SHARE
    visit_means = pd.Series(errors).groupby(groups).transform("mean")
    within = np.sum((errors - visit_means) ** 2) / (len(errors) - visits)
    return float(np.clip(1 - within / max(np.mean(errors**2), 1e-12), 0.1, 1))
