"""Fitting a head to labelled features: once on all of them, and once without each fold."""

import warnings
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from quadrat.learn.folds import Labels
from quadrat.run.familiar import thinned
from quadrat.species.methods.head import Head
from quadrat.species.methods.kernel import Kernel, NormalEquations
from quadrat.species.methods.windows import Array, Rows

LOGIT_SCALE = 8.0  # turns a ridge's answers, from about 0 to 1, into logits
_FEW_CLASSES = 4
_SURROUNDINGS_WEIGHT = 0.3  # beside 1 for the plants. More would hide a crop that is in every photo.
_SAME_SPECIES = 0.4  # the chance that a window around a plant shows its species


@dataclass(frozen=True)
class Labelled:
    """Arrays have a row for each example."""

    features: Rows
    labels: Labels
    importance: NDArray[np.float64]  # within its class
    folds: Labels
    classes: int

    @property
    def balanced(self) -> NDArray[np.float64]:
        """Each example's importance when every class weighs the same. They sum to 1."""
        totals = np.bincount(self.labels, self.importance)
        return self.importance / totals[self.labels] / np.count_nonzero(totals)

    def sample(self, wanted: int, seed: int) -> Labels:
        """Places of examples, drawn by their balanced importance without replacement."""
        return np.argsort(np.random.default_rng(seed).exponential(size=len(self.labels)) / self.balanced)[
            :wanted
        ]

    def only(self, kept: NDArray[np.bool_]) -> Labelled:
        return Labelled(
            self.features[kept], self.labels[kept], self.importance[kept], self.folds[kept], self.classes
        )

    def scaled_penalty(self, penalty: float) -> float:
        """More classes share the same loss, and so need a lighter penalty."""
        return penalty * min(1, _FEW_CLASSES / len(np.unique(self.labels)))


@dataclass(frozen=True)
class Fitted:
    head: Head
    held_out_logits: Array  # of each example, by a head that never saw its fold


def fit_kernel_head(
    data: Labelled,
    penalty: float,
    sharpness: float,
    remembered: int,
    seed: int,
    surroundings: Labelled | None = None,
) -> Fitted:
    """Kernel ridge regression on one-hot labels, through a sample of `remembered` examples.

    `surroundings` are windows around the plants, with their photos' labels. Each may be that species or the
    background, and counts against the others. A crop that stands around every weed is thus no sign of one.
    """
    kernel = Kernel.standardising(data.features, sharpness)
    kernel = kernel.including(data.features[data.sample(remembered, seed)])
    one_hot = LOGIT_SCALE * np.eye(data.classes, dtype=np.float32)
    parts = [(data, one_hot, data.balanced)]
    if surroundings:
        kernel = kernel.including(thinned(surroundings.features, remembered // 4))
        either = _SAME_SPECIES * one_hot + (1 - _SAME_SPECIES) * one_hot[-1]
        importance = _SURROUNDINGS_WEIGHT * surroundings.importance / surroundings.importance.sum()
        parts.append((surroundings, either, importance))

    def sums_of(fold: int) -> NormalEquations:
        sums = []
        for part, targets, importance in parts:
            rows = part.folds == fold
            sums.append(
                NormalEquations.of_features(
                    kernel, part.features[rows], targets[part.labels[rows]], importance[rows]
                )
            )
        return reduce(add, sums)

    def head_from(sums: NormalEquations) -> Head:
        return Head(
            sums.solved(kernel, data.scaled_penalty(penalty)), np.zeros(data.classes, np.float32), kernel
        )

    by_fold = {fold: sums_of(fold) for fold in np.unique(data.folds)}
    total, logits = reduce(add, by_fold.values()), np.zeros((len(data.labels), data.classes), np.float32)
    for fold, sums in by_fold.items():
        logits[data.folds == fold] = head_from(total - sums).logits(data.features[data.folds == fold])
    return Fitted(head_from(total), logits)


def fit_linear_head(data: Labelled, penalty: float) -> Fitted:
    logits = np.zeros((len(data.labels), data.classes), np.float32)
    for fold in np.unique(data.folds):
        if not (inside := data.folds == fold).all():
            logits[inside] = _logistic_regression(data.only(~inside), penalty).logits(data.features[inside])
    return Fitted(_logistic_regression(data, penalty), logits)


def _logistic_regression(data: Labelled, penalty: float) -> Head:
    """A class with no example is never chosen."""
    from sklearn.linear_model import LogisticRegression

    centred = data.features.astype(np.float32)
    mean = centred.mean(axis=0)
    centred -= mean
    spread = float(centred.std()) or 1.0
    centred /= spread
    present = np.unique(data.labels)
    weight, bias = np.zeros((len(mean), data.classes), np.float32), np.full(data.classes, -1e4, np.float32)
    bias[present] = 0
    if len(present) > 1:
        regression = LogisticRegression(C=1 / (2 * data.scaled_penalty(penalty)), max_iter=60, tol=1e-3)
        with warnings.catch_warnings(action="ignore"):  # the last digits need not converge
            regression.fit(centred, data.labels, data.balanced)
        columns = present[-len(regression.coef_) :]  # for two classes, only the second's
        weight[:, columns] = regression.coef_.T / spread
        bias[columns] = regression.intercept_ - mean @ weight[:, columns]
    return Head(weight, bias)
