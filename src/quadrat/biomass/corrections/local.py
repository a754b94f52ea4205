"""Calibration by a few local cuts: a Gaussian process on the model's errors, in the root of grams."""

from dataclasses import dataclass, replace

import numpy as np

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array, like, squared_distances
from quadrat.biomass.methods.linear import alike_columns
from quadrat.learn.folds import Labels

# Variances of the parts of an error, beside 1 for the part that similar photos share.
_FARM_VARIANCE, _HEIGHT_VARIANCE, _NOISE_VARIANCE = 0.3, 0.5, 0.3


@dataclass(frozen=True)
class LocalCuts:
    """Each array has a row for each cut."""

    embeddings: Array  # standardised
    heights: Array  # logarithms, by a meter that only these cuts had; NaN where there is none
    predicted: Masses  # before calibration, with the readings that the model already knew
    from_photo: Masses  # and without them
    measured: Masses
    groups: Labels

    def for_photos_alone(self) -> LocalCuts:
        """Readings mend much of an error, so a photo without them needs the larger correction."""
        return replace(self, predicted=self.from_photo)

    def extended(self, more: LocalCuts) -> LocalCuts:
        more = replace(more, groups=more.groups + self.groups.max() + 1)
        arrays = {name: np.concatenate([array, getattr(more, name)]) for name, array in vars(self).items()}
        return LocalCuts(**arrays)

    def correct(self, masses: Masses, embeddings: Array, heights: Array) -> Masses:
        """`heights` are logarithms, and NaN for a photo that has none."""
        corrected = self.correct_by_embedding(masses, embeddings)
        rows = ~np.isnan(heights)
        if rows.any() and np.sum(~np.isnan(self.heights)) > 1:
            to_cuts = self._similarity(embeddings[rows]) + self._height_similarity(heights[rows])
            among_cuts = self._similarity(self.embeddings) + self._height_similarity(self.heights)
            corrected[rows] = self._shifted(masses[rows], to_cuts, among_cuts)
        return corrected

    def correct_by_embedding(self, masses: Masses, embeddings: Array) -> Masses:
        """Takes tensors too."""
        return self._shifted(masses, self._similarity(embeddings), self._similarity(self.embeddings))

    def left_out(self, groups: Labels) -> Masses:
        """Each cut's estimate from the cuts of the other groups."""
        estimates = np.empty_like(self.predicted)
        for group in np.unique(groups):
            rows = groups == group
            others = replace(self, measured=np.where(rows[:, None], np.nan, self.measured))
            estimates[rows] = others.correct(self.predicted[rows], self.embeddings[rows], self.heights[rows])
        return estimates

    def _similarity(self, embeddings: Array) -> Array:
        return np.e ** (-squared_distances(embeddings, self.embeddings) / 2) + _FARM_VARIANCE

    def _height_similarity(self, heights: Array) -> Array:
        centre, spread = np.nanmean(self.heights), max(float(np.nanstd(self.heights)), 0.2)
        asked, known = (np.nan_to_num((logs - centre) / spread) for logs in (heights, self.heights))
        return _HEIGHT_VARIANCE * np.outer(asked.clip(-3, 3), known.clip(-3, 3))

    def _shifted(self, masses: Masses, to_cuts: Array, among_cuts: Array) -> Masses:
        errors = np.sqrt(self.measured) - np.sqrt(self.predicted)
        dual = np.zeros(errors.shape)
        for known, columns in alike_columns(errors):
            covariance = among_cuts[np.ix_(known, known)] + _NOISE_VARIANCE * np.eye(known.sum())
            cells = np.ix_(np.flatnonzero(known), columns)
            dual[cells] = np.linalg.solve(covariance, errors[cells])
        shifted = (masses**0.5 + to_cuts @ like(masses, dual)).clip(min=0) ** 2
        # A component that was never weighed keeps its share of the total.
        same_share = masses * shifted[:, -1:] / masses[:, -1:].clip(min=1e-9)
        is_weighed = like(masses, 1.0 - np.isnan(errors).all(axis=0))
        return is_weighed * shifted + (1 - is_weighed) * same_share
