"""90% intervals, from the residuals of groups held out whole. Errors grow with the root of the mass."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.linear import Array
from quadrat.biomass.metrics import column_means
from quadrat.learn.folds import FEWEST_GROUPS, Labels

COVERAGE = 0.9
NORMAL_REACH = 1.645  # standard deviations to each end of such an interval
_OFFSET = 0.1  # of the mean mass, so that an estimate of 0 has an interval too
_ENOUGH = 20  # residuals, to read the interval's ends off them
_TRUST = 5  # cuts that the old spread is worth, beside local ones


@dataclass(frozen=True)
class Band:
    """Arrays are by target, in units of `scale`."""

    offset: Array
    low: Array
    high: Array
    shared: Array  # the standard deviation of the part of the total's error that one visit's photos share

    def scale(self, masses: Masses) -> Masses:
        return np.sqrt(masses + self.offset)

    def around(self, masses: Masses) -> tuple[Masses, Masses]:
        return (masses + self.low * self.scale(masses)).clip(0), masses + self.high * self.scale(masses)

    def visit_sd(self, masses: Masses) -> Masses:
        return self.shared * self.scale(masses)[..., -1]

    def refitted(self, measured: Masses, predicted: Masses, may_narrow: bool) -> "Band":
        """Widened or narrowed to the errors of a few local cuts. Targets without any follow the total."""
        errors, old = (
            (measured - predicted) / self.scale(predicted),
            (self.high - self.low) / 2 / NORMAL_REACH,
        )
        cuts = np.sum(~np.isnan(errors), axis=0)
        ratio = np.sqrt((np.nansum(errors**2, axis=0) / old.clip(1e-9) ** 2 + _TRUST) / (cuts + _TRUST))
        ratio = np.where(cuts > 0, ratio, max(1, ratio[-1])).clip(0 if may_narrow else 1)
        return replace(self, low=self.low * ratio, high=self.high * ratio, shared=self.shared * ratio[-1])


def fit_band(measured: Masses, predicted: Masses, groups: Labels | None) -> Band:
    """`predicted` is (repeat, photo, target)."""
    offset = _OFFSET * column_means(measured) + 1e-6
    errors = (measured - predicted) / np.sqrt(predicted + offset)
    ends = np.array([_ends(errors[:, ~np.isnan(own), k]) for k, own in enumerate(measured.T)])
    known = ~np.isnan(measured[:, -1])
    totals = errors[:, known, -1]
    share = np.mean([_shared_share(own, groups[known]) for own in totals]) if groups is not None else 0.5
    return Band(offset, ends[:, 0].clip(max=0), ends[:, 1].clip(0), np.sqrt(share * np.mean(totals**2)))


def _ends(errors: Array) -> Array:
    tail, cuts = (1 - COVERAGE) / 2, errors.shape[1]
    if not cuts:
        return np.zeros(2)
    if cuts >= _ENOUGH:
        return np.quantile(errors, [tail, 1 - tail], axis=1, method="weibull").mean(axis=1)
    from scipy.stats import t

    return t.ppf([tail, 1 - tail], cuts) * np.sqrt(np.mean(errors**2))


def _shared_share(errors: Array, groups: Labels) -> float:
    """Of the mean square error. Half is assumed where the visits cannot tell."""
    visits = len(set(groups))
    if visits < FEWEST_GROUPS or len(errors) < visits + FEWEST_GROUPS:
        return 0.5
    within = np.sum((errors - pd.Series(errors).groupby(groups).transform("mean")) ** 2) / (
        len(errors) - visits
    )
    return float(np.clip(1 - within / max(np.mean(errors**2), 1e-12), 0.1, 1))
