"""From scores to lists, and the thresholds that do it best."""

import numpy as np
from numpy.typing import NDArray

from quadrat.learn.folds import Labels
from quadrat.species.methods.head import log_odds, probability
from quadrat.species.methods.windows import Array
from quadrat.species.metrics import Presence, f1_of, official_f1

Thresholds = NDArray[np.float64]

_STEPS = np.linspace(-6, 12, 91)  # in log odds
_NEAR_BEST = 0.005
_COMPOSED_PLOTS = 2000
_MOST_IN_A_PLOT = 5
_BARE_PARTS = 12
UNTUNED = 0.5  # the threshold of a species that no held-out photo has tested
SHRINKAGE_PHOTOS = 5  # with so many photos, a species' threshold lies halfway to the common one


def select(scores: Array, thresholds: Thresholds, most: int) -> Presence:
    listed = (scores >= thresholds) & (scores > 0)
    for photo in np.flatnonzero(listed.sum(axis=1) > most):
        listed[photo, np.argsort(-scores[photo] * listed[photo], kind="stable")[most:]] = False
    return listed


def _middle_of_best(steps: NDArray[np.float64], f1s: NDArray[np.float64]) -> float:
    """The middle of the steps that are about as good as the best, which is steadier than the best alone."""
    return float(np.median(steps[f1s >= f1s.max() - _NEAR_BEST]))


def tune(scores: Array, truth: Presence, groups: Labels, evidence: Labels, start: Thresholds) -> Thresholds:
    """Move all thresholds together for the best F1, and then each as far as its `evidence` allows.

    `evidence` is how many photos tell each species' presence from its absence.
    """
    centred = log_odds(start) - np.mean(log_odds(start))
    # Species that no step could list, and that are nowhere, cannot change a score.
    used = truth.any(axis=0) | (log_odds(scores.max(axis=0)) - centred >= _STEPS[0])
    odds, wanted = (log_odds(scores[:, used]) - centred[used]).astype(np.float32), truth[:, used]
    common = _middle_of_best(_STEPS, np.array([official_f1(wanted, odds >= step, groups) for step in _STEPS]))
    shifts = np.full(len(start), common)
    for column, species in enumerate(np.flatnonzero(used)):
        if evidence[species]:
            f1s = f1_of(wanted[:, column, None], odds[:, column, None] >= _STEPS, axis=0)
            weight = evidence[species] / (evidence[species] + SHRINKAGE_PHOTOS)
            shifts[species] += weight * (_middle_of_best(_STEPS, f1s) - common)
    return probability(centred + shifts)


def compose_plots(scores: Array, labels: Labels, seed: int) -> tuple[Array, Presence]:
    """Scores and truth of made-up plots, each of a few species' held-out photos and some background.

    A plot's score is its best window's, so it follows from the photos' scores without a network.
    """
    rng, species = np.random.default_rng(seed), scores.shape[1]
    members = [np.flatnonzero(labels == label) for label in range(species + 1)]
    known = [label for label in range(species) if len(members[label])]
    chance = min(0.4, _MOST_IN_A_PLOT / max(len(known), 1))
    plots = np.zeros((_COMPOSED_PLOTS, species), np.float32)
    truth = np.zeros(plots.shape, bool)
    truth[:, known] = rng.random((_COMPOSED_PLOTS, len(known))) < chance
    for plot, present in zip(plots, truth, strict=True):
        parts = [rng.choice(members[label], rng.choice([1, 2, 4, 8])) for label in np.flatnonzero(present)]
        if len(members[species]):
            parts.append(rng.choice(members[species], _BARE_PARTS))
        if parts:
            plot[:] = scores[np.concatenate(parts)].max(axis=0)
    return plots, truth


def carried_over(thresholds: Thresholds, before: Array, after: Array) -> Thresholds:
    """Thresholds for a retrained head that list each species in as many of these plots as before."""
    old, new = log_odds(np.sort(before, axis=0)), log_odds(np.sort(after, axis=0))
    limits = log_odds(thresholds)
    shifts = [np.interp(limit, was, now - was) for limit, was, now in zip(limits, old.T, new.T, strict=True)]
    return probability(limits + shifts)
