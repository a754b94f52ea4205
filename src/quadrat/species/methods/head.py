"""The linear classifier on top of the windows' features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quadrat.learn.folds import Labels

Array = NDArray[np.float32]
Rows = NDArray[np.floating]  # a window each: its features, then its share of green pixels

_SURE = 1e-6


@dataclass(frozen=True)
class Head:
    weight: Array  # feature, class
    bias: Array

    def probabilities(self, features: Rows) -> Array:
        scores = features.astype(np.float32) @ self.weight
        scores += self.bias
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores


@dataclass(frozen=True)
class Scorer:
    """Probabilities for each window: of the species, and then of the background if there is one."""

    heads: Sequence[Head]  # averaged
    least_green: Array  # for each class, the share of green pixels that a window needs
    knows_background: bool = False

    def __call__(self, rows: Rows) -> Array:
        first, *others = (head.probabilities(rows[:, :-1]) for head in self.heads)
        scores = sum(others, first) / np.float32(len(self.heads)) if others else first
        if self.least_green.any():
            scores *= rows[:, -1:] >= self.least_green
        return scores


def log_odds(probabilities: NDArray[np.floating]) -> NDArray[np.float64]:
    clipped = np.clip(np.asarray(probabilities, np.float64), _SURE, 1 - _SURE)
    return np.log(clipped / (1 - clipped))


def probability(odds: NDArray[np.floating]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-np.asarray(odds, np.float64)))


def fit_head(features: Rows, labels: Labels, importance: Rows, classes: int, penalty: float) -> Head:
    """Logistic regression in which every class weighs the same. A class with no example is never chosen."""
    from sklearn.linear_model import LogisticRegression

    centred = features.astype(np.float32)
    mean = centred.mean(axis=0)
    centred -= mean
    spread = float(centred.std()) or 1.0
    centred /= spread
    present = np.unique(labels)
    balanced = importance / np.bincount(labels, importance)[labels] / len(present)
    weight, bias = np.zeros((len(mean), classes), np.float32), np.full(classes, -1e4, np.float32)
    bias[present] = 0
    if len(present) > 1:
        # More classes share the same loss, and so need a lighter penalty.
        strength = 2 * penalty * min(1, 4 / len(present))
        with warnings.catch_warnings(action="ignore"):  # the last digits need not converge
            fitted = LogisticRegression(C=1 / strength, max_iter=60, tol=1e-3).fit(centred, labels, balanced)
        columns = present[-len(fitted.coef_) :]  # for two classes, only the second's
        weight[:, columns] = fitted.coef_.T / spread
        bias[columns] = fitted.intercept_ - mean @ weight[:, columns]
    return Head(weight, bias)
