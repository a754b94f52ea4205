"""Fitting the heads of a model to its examples, with the limits that held-out photos set."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.learn.folds import Folds, Labels
from quadrat.species.data.plants import Plants
from quadrat.species.methods.examples import Examples
from quadrat.species.methods.fitting import Fitted, Labelled, fit_kernel_head, fit_linear_head
from quadrat.species.methods.head import log_odds, softmax
from quadrat.species.methods.likeness import Likeness, fit_likeness
from quadrat.species.methods.scorer import CloseUps, together
from quadrat.species.methods.weights import Memory, Weights
from quadrat.species.methods.windows import Array, Rows
from quadrat.species.priors.selection import Thresholds
from quadrat.species.recipe import Recipe
from quadrat.species.validation import HeldOut, close_up_thresholds, plot_thresholds

_WINDOW_SHARPNESS, _TILE_SHARPNESS = 2.0, 1.0
_TILE_PENALTY = 4e-5
_MOST_REMEMBERED = 3072  # examples of a kernel, which bounds the time and the memory of its fit
# The limit of likeness is a low quantile of the held-out plants', less a margin for plots of another day.
_LIMIT_QUANTILE, _LIMIT_MARGIN, _HIGHEST_LIMIT = 0.05, 0.55, 0.3


class Learner:
    """Holds the examples as flat arrays: `labels` and `photos` for each view, `windows` for each window."""

    def __init__(self, plants: Plants, examples: Examples, folds: Folds, recipe: Recipe) -> None:
        self.plants, self.views, self.recipe = plants, examples.views, recipe
        self.species = len(plants.species)
        self.needs_green = examples.is_green & (not plants.has_background)
        self.photo_folds: Labels = next(iter(folds.splits.values()))
        self.photos = np.array([view.photo for view in self.views])
        self.labels = np.array([view.label for view in self.views])
        windows_a_view = [len(view.rows) for view in self.views]
        self.view_of = np.repeat(np.arange(len(self.views)), windows_a_view)  # for each window
        rows = np.concatenate([view.rows for view in self.views])
        self.green = rows[:, -1]
        self.windows = Labelled(
            features=rows[:, :-1],
            labels=self.labels[self.view_of],
            importance=np.concatenate([view.importance for view in self.views]),
            folds=self.photo_folds[self.photos[self.view_of]],
            # A kernel head can be taught a background later, so it always has that class.
            classes=self.species + 1 if recipe.head == "kernel" else int(self.labels.max()) + 1,
        )

    def fit(self, bank: Rows) -> tuple[Weights, HeldOut, HeldOut]:
        """The weights, and two sets of held-out scores: as in a plot, and as in a photo of one plant."""
        recipe, data = self.recipe, self.windows
        if recipe.head == "kernel":
            remembered = min(max(recipe.remembered, 1) * data.classes, _MOST_REMEMBERED)
            fitted = fit_kernel_head(
                data, recipe.penalty, _WINDOW_SHARPNESS, remembered, recipe.seed, self._surroundings()
            )
        else:
            fitted = fit_linear_head(data, recipe.penalty)
        scores = softmax(fitted.held_out_logits)
        held_out = self._by_view(scores).only(self._can_be_judged)
        thresholds = plot_thresholds(held_out, recipe.seed)
        close_ups, as_close_ups = self._close_ups(fitted, thresholds)
        weights = Weights(
            heads=[fitted.head],
            thresholds=thresholds,
            needs_green=self.needs_green,
            close_ups=close_ups,
            likeness=self._likeness(bank, scores) if recipe.head == "kernel" else None,
            memory=self._memory() if recipe.head == "linear" and recipe.remembered else None,
        )
        return weights, held_out, as_close_ups or held_out

    def _surroundings(self) -> Labelled | None:
        around = {
            place: view.surroundings for place, view in enumerate(self.views) if view.surroundings is not None
        }
        view_of = np.repeat(list(around), list(map(len, around.values())))
        if not len(view_of):
            return None
        return Labelled(
            features=np.concatenate(list(around.values()))[:, :-1],
            labels=self.labels[view_of],
            importance=np.ones(len(view_of)),
            folds=self.photo_folds[self.photos[view_of]],
            classes=self.windows.classes,
        )

    @property
    def _can_be_judged(self) -> NDArray[np.bool_]:
        """Of each view. A species that lies in one fold is unknown to the head that leaves it out."""
        folds = self.photo_folds[self.photos]
        in_several = [label for label in np.unique(self.labels) if len(set(folds[self.labels == label])) > 1]
        return np.isin(self.labels, in_several)

    def _by_view(self, scores: Array) -> HeldOut:
        is_green_enough = self.green[:, None] >= self.needs_green * self.recipe.least_green
        best = np.zeros((len(self.views), self.species), np.float32)
        np.maximum.at(best, self.view_of, scores[:, : self.species] * is_green_enough)
        return HeldOut(best, self.labels, self.photos)

    def _close_ups(self, windows: Fitted, thresholds: Thresholds) -> tuple[CloseUps | None, HeldOut | None]:
        """Only with a background: without one, a head would name a species for any tile."""
        fills_tile = np.array([view.tile is not None for view in self.views])
        if self.recipe.head != "kernel" or not self.plants.has_background or not fills_tile.any():
            return None, None
        tiles = Labelled(
            features=np.stack([view.tile for view in self.views if view.tile is not None]),
            labels=self.labels[fills_tile],
            importance=np.ones(fills_tile.sum()),
            folds=self.photo_folds[self.photos[fills_tile]],
            classes=self.windows.classes,
        )
        fitted = fit_kernel_head(tiles, _TILE_PENALTY, _TILE_SHARPNESS, _MOST_REMEMBERED, self.recipe.seed)
        tile_logits = np.zeros((len(self.views), tiles.classes), np.float32)
        tile_logits[fills_tile] = fitted.held_out_logits
        scores = together(windows.held_out_logits, tile_logits[self.view_of])
        held_out = self._by_view(scores).only(fills_tile & self._can_be_judged)
        offsets = log_odds(thresholds) - log_odds(close_up_thresholds(held_out))
        return CloseUps(fitted.head, offsets.astype(np.float32)), held_out

    def _likeness(self, bank: Rows, scores: Array) -> Likeness:
        likeness, held_out = fit_likeness(self.windows, bank, self.recipe.seed)
        plants = np.flatnonzero(self._can_be_judged & (self.labels < self.species))
        if not len(plants):
            return likeness
        right_score = pd.Series(scores[np.arange(len(scores)), self.windows.labels])
        best_windows = right_score.groupby(self.view_of).idxmax()[plants].to_numpy()
        low = float(np.quantile(held_out[best_windows], _LIMIT_QUANTILE))
        return replace(likeness, tuned_limit=min(low - _LIMIT_MARGIN, _HIGHEST_LIMIT))

    def _memory(self) -> Memory:
        data = self.windows
        order = data.sample(len(data.labels), self.recipe.seed)
        kept = np.concatenate(
            [order[data.labels[order] == label][: self.recipe.remembered] for label in np.unique(data.labels)]
        )
        return Memory(data.features[kept], data.labels[kept])
