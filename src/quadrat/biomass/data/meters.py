"""Field readings: a sward height or an NDVI, joined with the photo by a kernel ridge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.linear import Array, alike_columns
from quadrat.biomass.methods.ridge import solve
from quadrat.io.table import Table
from quadrat.learn.folds import Labels, usable_groups
from quadrat.run.sources import Entry
from quadrat.run.visits import column_of

METERS = ("height", "ndvi")  # the columns of a table of readings
FEWEST_READINGS = 10
PLATE = "plate_height_cm"

_ALPHAS, _NDVI_WEIGHTS = (0.03, 0.1, 0.3), (0.01, 0.1)
_LEAST_MIX = 0.1
_LEEWAY = 1.2  # how far beyond the training heights a reading may lie without a flag
_OTHER_HEIGHTS = {"frame", "cutting", "cut", "camera", "image", "photo", "px", "residual", "flight"}
_ABOUT_A_READING = {"date", "time", "sensor", "source", "notes", "note", "sd", "id"}
_TO_CM = {"mm": 0.1, "m": 100.0, "in": 2.54}


def height_columns(table: Table) -> list[str]:
    return [
        key
        for key in table.headers
        if ("height" in key.split("_") and not _OTHER_HEIGHTS & set(key.split("_")))
        or re.fullmatch(r"(\w+_)?(plate|rpm|ruler)(_meter)?(_[cm]m)?", key)
    ]


def meter_of(key: str) -> str:
    """A height column's name without its unit."""
    return re.sub(r"_(cm|mm|m|in)$", "", key)


def find_height(table: Table, known: Sequence[str]) -> str | None:
    """The column of one of these meters, in any stated unit."""
    meters = {meter_of(key) for key in known}
    in_other_units = (key for key in table.headers if key != meter_of(key) and meter_of(key) in meters)
    return table.find(*known) or next(in_other_units, None)


def read_meters(entries: Sequence[Entry], heights: Sequence[str], ndvi: bool = True) -> Array:
    """(photo, meter), NaN where there is no reading. `heights` are the columns that the model can use."""

    def read(table: Table) -> Array:
        values = np.full((len(table.text), len(METERS)), np.nan)
        if key := find_height(table, heights):
            values[:, 0] = table.numbers(key, "cm") * _TO_CM.get(key.rpartition("_")[2], 1)
            for row in table.text.index[values[:, 0] < 0]:
                table.complain(row, key, "a height cannot be negative")
        if ndvi and (key := next(filter(_is_ndvi, table.headers), None)):
            values[:, 1] = table.numbers(key)
            for row in table.text.index[np.abs(values[:, 1]) > 1]:
                table.complain(row, key, "an NDVI lies between -1 and 1")
        return values

    rows = column_of(entries, read)
    return np.array([np.full(len(METERS), np.nan) if row is None else row for row in rows])


def _is_ndvi(key: str) -> bool:
    return "ndvi" in key.split("_") and not _ABOUT_A_READING & set(key.split("_"))


def transformed(readings: Array) -> Array:
    return np.stack([np.log(readings[:, 0].clip(0.5)), readings[:, 1]], axis=1)


def _kernel(distances: Array, ones: Array, others: Array, weights: Array) -> Array:
    """`distances` are squared, between photos' looks. The readings are standardised, and 0 where unused."""
    return 2 * np.exp(-distances / 4 - (ones[:, :1] - others[:, 0]) ** 2 / 30) + (ones * weights) @ others.T


@dataclass(frozen=True)
class MeterModel:
    """For rows with one set of readings."""

    weights: Array  # of each meter in the kernel; 0 for one that is not used
    centre: Array
    spread: Array
    cuts: Labels  # which of the model's training cuts it learned from
    readings: Array  # theirs, standardised
    dual: Array
    intercept: Array
    offset: Array  # grams, added before the logarithm
    mix: Array  # its share of the answer, beside the photo's own

    def applies(self, readings: Array) -> np.ndarray:
        return np.isnan(readings[:, self.weights > 0]).sum(axis=1) == 0

    def beyond(self, readings: Array) -> str | None:
        ends = np.stack([self.readings.min(axis=0), self.readings.max(axis=0)]) * self.spread + self.centre
        heights, ndvis = np.exp(ends[:, 0]), ends[:, 1]
        if self.weights[0] and not heights[0] / _LEEWAY <= max(readings[0], 0.5) <= heights[1] * _LEEWAY:
            return f"the model learned heights from {heights[0]:.3g} to {heights[1]:.3g} cm"
        if self.weights[1] and not ndvis[0] - 0.1 <= readings[1] <= ndvis[1] + 0.1:
            return f"the model learned NDVI from {ndvis[0]:.2f} to {ndvis[1]:.2f}"
        return None

    def __call__(self, masses: Masses, distances: Array, readings: Array) -> Masses:
        own = np.nan_to_num((transformed(readings) - self.centre) / self.spread) * (self.weights > 0)
        own = own.clip(self.readings.min(axis=0) - 1, self.readings.max(axis=0) + 1)  # a slip of the pen
        logs = _kernel(distances[:, self.cuts], own, self.readings, self.weights) @ self.dual + self.intercept
        joint = np.exp(logs) - self.offset
        return np.where(np.isnan(joint), masses, self.mix * joint.clip(0) + (1 - self.mix) * masses)


def fit_meters(
    used: Sequence[bool],
    cuts: Labels,
    readings: Array,
    distances: Array,
    masses: Masses,
    from_photo: Masses,
    groups: Labels,
) -> MeterModel:
    """Learn from the rows `cuts` of these arrays. `from_photo` are held-out estimates without readings."""
    values = np.where(used, transformed(readings[cuts]), 0)
    centre, spread = values.mean(axis=0), values.std(axis=0).clip(1e-6)
    values, masses, between = (values - centre) / spread, masses[cuts], distances[np.ix_(cuts, cuts)]
    offset = 0.07 * np.nanmean(masses[:, -1]) + 1e-6
    logs, trials = np.log(masses + offset), []
    for alpha, ndvi in product(_ALPHAS, _NDVI_WEIGHTS if used[1] else [0]):
        weights = np.array([0.3 * used[0], ndvi])
        kernel = _kernel(between, values, values, weights)
        dual, intercept, left_out = (
            np.zeros(logs.shape),
            np.full(logs.shape[1], np.nan),
            np.full(logs.shape, np.nan),
        )
        for known, columns in alike_columns(masses):
            if known.sum() > 2:
                part, own = (np.flatnonzero(known)[:, None], columns), kernel[np.ix_(known, known)]
                dual[part], residuals = solve(own, logs[part], usable_groups(groups[cuts][known]), alpha)
                intercept[columns] = np.mean(logs[part] - own @ dual[part], axis=0)
                left_out[part] = np.exp(logs[part] - residuals) - offset
        trials.append((np.nansum((left_out - masses) ** 2), weights, dual, intercept, left_out))
    _, weights, dual, intercept, left_out = min(trials, key=lambda trial: trial[0])
    gain, wanted = left_out - from_photo[cuts], masses - from_photo[cuts]
    mix = np.clip(np.nansum(gain * wanted) / (np.nansum(gain**2) + 1e-12), _LEAST_MIX, 1)
    return MeterModel(weights, centre, spread, cuts, values, dual, intercept, np.array(offset), np.array(mix))
