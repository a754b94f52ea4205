"""`ridge`: one ridge over all views, with its penalty chosen by leaving out each training group."""

from collections.abc import Sequence

import numpy as np

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array
from quadrat.biomass.methods.linear import SPACES, Affine, Heads, alike_columns
from quadrat.biomass.recipe import RidgeRecipe, Space
from quadrat.learn.folds import Labels, usable_groups


def fit_ridge(views: Array, masses: Masses, groups: Labels, recipe: RidgeRecipe) -> Heads:
    features = views.reshape(len(views), -1)
    return [(space, fit_head(features, masses, groups, space, recipe.alphas)) for space in recipe.spaces]


def fit_head(
    features: Array, masses: Masses, groups: Labels, space: Space, alphas: Sequence[float]
) -> Affine:
    """Each target learns from the cuts that have it."""
    head = Affine(np.zeros((features.shape[1], masses.shape[1])), np.zeros(masses.shape[1]))
    for known, columns in alike_columns(masses):
        if known.any():
            part = _fit_complete(features[known], masses[known][:, columns], groups[known], space, alphas)
            head.slope[:, columns], head.intercept[columns] = part.slope, part.intercept
    return head


def feature_scaling(features: Array) -> tuple[Array, Array]:
    """A centre and a spread that give a typical row a length of 1."""
    spread = features.std(0)
    return features.mean(0), np.maximum(spread, 1e-3 * spread.mean() + 1e-12) * np.sqrt(features.shape[1])


def _fit_complete(
    features: Array, masses: Masses, groups: Labels, space: Space, alphas: Sequence[float]
) -> Affine:
    into, back = SPACES[space]
    values = into(masses)
    if len(values) < 3:
        return Affine(np.zeros((features.shape[1], values.shape[1])), values.mean(0))
    centre, spread = feature_scaling(features)
    scaled = (features - centre) / spread
    # There are far more features than cuts, so solve over the cuts.
    kernel = scaled @ scaled.T
    trials = [solve(kernel, values, usable_groups(groups), alpha) for alpha in alphas]
    errors = [np.sum((back(values - residuals) - masses) ** 2) for _, residuals in trials]
    dual, residuals = trials[np.argmin(errors)]
    slope = scaled.T @ dual / spread[:, None]
    intercept = values.mean(0) - centre @ slope
    if space != "sqrt":
        return Affine(slope, intercept)
    # The square of a mean root falls short of the mean by the residual variance: put that share back.
    shortfall = np.mean(residuals**2, axis=0) / np.maximum(masses.mean(0), 1e-9)
    gain = np.sqrt(1 + np.minimum(shortfall, 1))
    return Affine(slope * gain, intercept * gain)


def solve(kernel: Array, values: Array, groups: Labels, alpha: float) -> tuple[Array, Array]:
    """A ridge's dual coefficients, and each row's residual had its whole group been left out."""
    inverse = np.linalg.inv(kernel + alpha * np.eye(len(kernel)))
    totals = inverse.sum(0)
    inverse -= np.outer(totals, totals) / totals.sum()  # a free intercept
    dual = inverse @ values
    residuals = np.empty_like(values)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        residuals[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], dual[rows])
    return dual, residuals
