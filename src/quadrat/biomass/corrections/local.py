"""A correction from a few local cuts: a Gaussian process on what the model got wrong, in root grams."""

from dataclasses import dataclass, replace

import numpy as np

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.linear import Array, alike_columns
from quadrat.learn.folds import Labels

# Variances, beside 1 for the error that similar photos share.
_EVERYWHERE, _WITH_HEIGHT, _NOISE = 0.3, 0.5, 0.3


def squared_distances(ones: Array, others: Array) -> Array:
    ones, others = ones.astype(np.float64), others.astype(np.float64)
    return (np.sum(ones**2, axis=1)[:, None] + np.sum(others**2, axis=1) - 2 * ones @ others.T).clip(0)


@dataclass(frozen=True)
class Local:
    """A row per local cut."""

    looks: Array
    heights: Array  # logarithms, by the user's own meter; NaN where there is none
    predicted: Masses  # before the correction, with the readings that the model knew
    from_photo: Masses  # and without them
    measured: Masses
    groups: Labels

    def __call__(
        self, masses: Masses, looks: Array, heights: Array, used: np.ndarray | None = None
    ) -> Masses:
        """Correct estimates by the cuts that are `used`, or by all."""
        corrected = np.empty_like(masses)
        for rows, own in [(np.isnan(heights), None), (~np.isnan(heights), heights)]:
            if rows.any():
                corrected[rows] = self._corrected(
                    masses[rows], looks[rows], None if own is None else own[rows], used
                )
        return corrected

    def for_photos_alone(self) -> "Local":
        """Readings mend much of an error, so a photo without them needs the larger correction."""
        return replace(self, predicted=self.from_photo)

    def _corrected(
        self, masses: Masses, looks: Array, heights: Array | None, used: np.ndarray | None
    ) -> Masses:
        between = (
            np.exp(-squared_distances(np.concatenate([self.looks, looks]), self.looks) / 2) + _EVERYWHERE
        )
        if heights is not None and np.sum(~np.isnan(self.heights)) > 1:
            scaled = (np.append(self.heights, heights) - np.nanmean(self.heights)) / max(
                np.nanstd(self.heights), 0.2
            )
            scaled = np.nan_to_num(scaled).clip(-3, 3)
            between += _WITH_HEIGHT * np.outer(scaled, scaled[: len(self.heights)])
        errors = np.sqrt(self.measured) - np.sqrt(self.predicted)
        if used is not None:
            errors[~used] = np.nan
        roots, cuts = np.full(masses.shape, np.nan), len(errors)
        for known, columns in alike_columns(errors):
            if known.any():
                inner = between[:cuts][np.ix_(known, known)] + _NOISE * np.eye(known.sum())
                shifts = between[cuts:, known] @ np.linalg.solve(inner, errors[np.ix_(known, columns)])
                roots[:, columns] = np.sqrt(masses[:, columns]) + shifts
        corrected = roots.clip(0) ** 2
        # A component that was never weighed keeps its share of the total.
        return np.where(
            np.isnan(corrected), masses * corrected[:, -1:] / masses[:, -1:].clip(1e-9), corrected
        )

    def left_out(self, groups: Labels) -> Masses:
        """Each cut's estimate from the cuts of the other groups."""
        estimates = np.empty_like(self.predicted)
        for group in np.unique(groups):
            own = groups == group
            estimates[own] = self(self.predicted[own], self.looks[own], self.heights[own], ~own)
        return estimates
