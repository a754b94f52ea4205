"""A kernel ridge that joins a photo with field readings: a sward height, an NDVI, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from quadrat.biomass.data.readings import HEIGHT, METERS, NDVI
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array, Mask
from quadrat.biomass.methods.linear import alike_columns
from quadrat.biomass.methods.ridge import solve
from quadrat.learn.folds import Labels, usable_groups

_ALPHAS = (0.03, 0.1, 0.3)
_HEIGHT_STRENGTH, _NDVI_STRENGTHS = 0.3, (0.01, 0.1)
_LEAST_MIX = 0.1
_LOWEST_CM = 0.5  # so that every height has a logarithm
_HEIGHT_LEEWAY, _NDVI_LEEWAY = 1.2, 0.1  # beyond the training cuts, without a flag: a factor, and a step
_IMPOSSIBLE = 3.0  # times the tallest cut, or that far below the shortest


def height_fault(height_cm: float, known_logs: Array) -> str:
    """Why a height cannot be true, beside those of some cuts; or nothing."""
    if np.isnan(height_cm) or np.isnan(known_logs).all():
        return ""
    low, high = np.exp([np.nanmin(known_logs), np.nanmax(known_logs)])
    if low / _IMPOSSIBLE <= height_cm <= high * _IMPOSSIBLE:
        return ""
    return f"{describe_reading(HEIGHT, height_cm)} is not used, as the cuts had {low:.3g} to {high:.3g} cm"


def log_heights(heights_cm: Array) -> Array:
    return np.log(heights_cm.clip(_LOWEST_CM))


def _transformed(readings: Array) -> Array:
    return np.stack([log_heights(readings[:, HEIGHT]), readings[:, NDVI]], axis=1)


def _kernel(distances: Array, asked: Array, known: Array, strengths: Array) -> Array:
    """`distances` are squared, between embeddings. The readings are standardised, and 0 where unused."""
    height_gaps = asked[:, [HEIGHT]] - known[:, HEIGHT]
    return 2 * np.exp(-distances / 4 - height_gaps**2 / 30) + (asked * strengths) @ known.T


@dataclass(frozen=True)
class MeterModel:
    """For the photos that have one set of readings. Readings are (photo, meter), with NaN for none."""

    strengths: Array  # of each meter in the kernel; 0 for one that is not used
    centre: Array
    spread: Array
    cuts: Labels  # which of the model's training cuts it learned from
    readings: Array  # theirs, standardised
    dual: Array
    intercept: Array
    offset: Array  # grams, added before the logarithm
    mix: Array  # its share of the answer, beside the photo's

    @property
    def uses(self) -> Mask:
        return self.strengths > 0

    def applies(self, readings: Array) -> Mask:
        return np.isnan(readings[:, self.uses]).sum(axis=1) == 0

    def known(self, meter: int) -> Array:
        """The training cuts' readings: NDVI, or the logarithms of heights."""
        return self.readings[:, meter] * self.spread[meter] + self.centre[meter]

    def range_doubt(self, readings: Array) -> str:
        """Of one photo's readings: the first that lies beyond those of the training cuts."""
        if self.uses[HEIGHT]:
            low, high = np.exp([self.known(HEIGHT).min(), self.known(HEIGHT).max()])
            if not low / _HEIGHT_LEEWAY <= readings[HEIGHT] <= high * _HEIGHT_LEEWAY:
                return f"the model learned heights from {low:.3g} to {high:.3g} cm"
        low, high = self.known(NDVI).min(), self.known(NDVI).max()
        if self.uses[NDVI] and not low - _NDVI_LEEWAY <= readings[NDVI] <= high + _NDVI_LEEWAY:
            return f"the model learned NDVI from {low:.2f} to {high:.2f}"
        return ""

    def __call__(self, masses: Masses, distances: Array, readings: Array) -> Masses:
        """`masses` are from the photos alone, and `distances` lead to all the training cuts."""
        asked = np.nan_to_num((_transformed(readings) - self.centre) / self.spread) * self.uses
        asked = asked.clip(self.readings.min(axis=0) - 1, self.readings.max(axis=0) + 1)
        kernel = _kernel(distances[:, self.cuts], asked, self.readings, self.strengths)
        joint = np.exp(kernel @ self.dual + self.intercept) - self.offset
        return np.where(np.isnan(joint), masses, self.mix * joint.clip(0) + (1 - self.mix) * masses)


def describe_reading(meter: int, reading: float) -> str:
    return f"the height of {reading:g} cm" if meter == HEIGHT else f"the NDVI of {reading:g}"


@dataclass(frozen=True)
class MeterData:
    """All the training cuts, a row each."""

    readings: Array
    distances: Array  # squared, between their embeddings
    masses: Masses
    groups: Labels


def fit_meter_model(data: MeterData, meters: Sequence[int], cuts: Labels, from_photo: Masses) -> MeterModel:
    """Learn from the rows `cuts`. `from_photo` are every cut's held-out estimates without readings."""
    uses = np.isin(np.arange(len(METERS)), meters)
    values = np.where(uses, _transformed(data.readings[cuts]), 0)
    centre, spread = values.mean(axis=0), values.std(axis=0).clip(1e-6)
    values = (values - centre) / spread
    masses, distances = data.masses[cuts], data.distances[np.ix_(cuts, cuts)]
    offset = 0.07 * np.nanmean(masses[:, -1]) + 1e-6

    trials = []
    for alpha, ndvi_strength in product(_ALPHAS, _NDVI_STRENGTHS if uses[NDVI] else [0]):
        strengths = np.array([_HEIGHT_STRENGTH, ndvi_strength]) * uses
        kernel = _kernel(distances, values, values, strengths)
        dual, intercept, logs = _kernel_ridge(kernel, np.log(masses + offset), data.groups[cuts], alpha)
        trials.append((np.exp(logs) - offset, strengths, dual, intercept))
    left_out, strengths, dual, intercept = min(trials, key=lambda trial: np.nansum((trial[0] - masses) ** 2))

    # By least squares: how far to move from the photo's estimate towards the joint one.
    step, wanted = left_out - from_photo[cuts], masses - from_photo[cuts]
    mix = np.clip(np.nansum(step * wanted) / (np.nansum(step**2) + 1e-12), _LEAST_MIX, 1)
    return MeterModel(
        strengths=strengths,
        centre=centre,
        spread=spread,
        cuts=cuts,
        readings=values,
        dual=dual,
        intercept=intercept,
        offset=np.array(offset),
        mix=np.array(mix),
    )


def _kernel_ridge(kernel: Array, values: Array, groups: Labels, alpha: float) -> tuple[Array, Array, Array]:
    """Its dual coefficients and intercept, and each row's estimate had its group been left out."""
    dual, left_out = np.zeros(values.shape), np.full(values.shape, np.nan)
    intercept = np.full(values.shape[1], np.nan)
    for known, columns in alike_columns(values):
        if known.sum() > 2:
            part, among_known = (np.flatnonzero(known)[:, None], columns), kernel[known][:, known]
            dual[part], residuals = solve(among_known, values[part], usable_groups(groups[known]), alpha)
            intercept[columns] = np.mean(values[part] - among_known @ dual[part], axis=0)
            left_out[part] = values[part] - residuals
    return dual, intercept, left_out
