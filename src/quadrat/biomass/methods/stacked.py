"""`stacked-ridge`: a ridge per view, then a ridge per target over the views' out-of-fold predictions.

Both levels are linear, so each stack is folded into a single affine map.
"""

import numpy as np
from sklearn.linear_model import Ridge

from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array
from quadrat.biomass.methods.linear import SPACES, Affine, Heads, alike_columns
from quadrat.biomass.recipe import StackedRecipe
from quadrat.learn.folds import Labels, assign_folds, usable_groups


def fit_stacked(views: Array, masses: Masses, groups: Labels, recipe: StackedRecipe) -> Heads:
    # All spaces go through as columns of one fit: they share the scaling and the solve.
    values = np.hstack([SPACES[space][0](masses) for space in recipe.spaces])
    heads: Heads = []
    for fold_count in recipe.stack_folds:
        slope, intercept = np.zeros((views[0].size, values.shape[1])), np.zeros(values.shape[1])
        for known, columns in alike_columns(values):
            if known.sum() >= 2:
                kept_whole = usable_groups(groups[known]) if recipe.stack_by_group else np.arange(known.sum())
                folds = assign_folds(kept_whole, fold_count, recipe.seed)
                stack = _stack(views[known], values[known][:, columns], folds, recipe)
                slope[:, columns], intercept[columns] = stack.slope, stack.intercept
        columns_by_space = np.split(np.arange(len(intercept)), len(recipe.spaces))
        for space, columns in zip(recipe.spaces, columns_by_space, strict=True):
            heads.append((space, Affine(slope[:, columns], intercept[columns])))
    return heads


def _stack(views: Array, values: Array, folds: Labels, recipe: StackedRecipe) -> Affine:
    _, view_count, width = views.shape
    targets, fold_count = values.shape[1], folds.max() + 1
    held_out = np.empty((len(views), view_count, targets))
    slope, intercept = np.zeros((view_count, width, targets)), np.zeros((view_count, targets))
    for view, fold in np.ndindex(view_count, fold_count):
        head = _view_ridge(views[folds != fold, view], values[folds != fold], recipe.view_alpha)
        held_out[folds == fold, view] = head(views[folds == fold, view])
        slope[view] += head.slope / fold_count
        intercept[view] += head.intercept / fold_count
    stackers = [Ridge(recipe.stack_alpha).fit(held_out[..., t], values[:, t]) for t in range(targets)]
    shares = np.array([stacker.coef_ for stacker in stackers]).T  # view, target
    offsets = np.array([stacker.intercept_ for stacker in stackers])
    return Affine((slope * shares[:, None]).reshape(-1, targets), (intercept * shares).sum(0) + offsets)


def _view_ridge(features: Array, values: Array, alpha: float) -> Affine:
    # RobustScaler's arithmetic; the class itself loops over the columns in Python.
    low, centre, high = np.percentile(features, [25, 50, 75], axis=0)
    spread = np.where(high - low > 1e-12, high - low, 1.0)
    ridge = Ridge(alpha).fit((features - centre) / spread, values)
    slope = np.atleast_2d(ridge.coef_).T / spread[:, None]
    return Affine(slope, ridge.intercept_ - centre @ slope)
