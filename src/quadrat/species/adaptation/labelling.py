"""Labelling the surest windows of plots, steered by their corrected lists where there are any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quadrat.learn.folds import Labels
from quadrat.species.methods.head import Head
from quadrat.species.methods.scorer import Scorer
from quadrat.species.methods.windows import Array, Rows, Windows
from quadrat.species.recipe import SelfTraining

Present = NDArray[np.bool_]  # the classes that are truly in a plot
PlotWindows = Iterable[tuple[Windows, Present | None]]

_MOST_PER_PLOT = 128
_LEAST_LISTED = 0.3


@dataclass(frozen=True)
class LabelledWindows:
    """Arrays have a row for each window."""

    features: Rows
    labels: Labels
    is_correction: NDArray[np.bool_]  # the head had another answer
    is_confirmed: NDArray[np.bool_]  # a person has said that its class is there

    @classmethod
    def joined(cls, parts: Sequence[LabelledWindows]) -> LabelledWindows:
        return cls(
            *(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True))
        )

    @classmethod
    def confirmed(cls, features: Rows, labels: Labels) -> LabelledWindows:
        return cls(features, labels, np.ones(len(labels), bool), np.ones(len(labels), bool))


def label_windows(
    scorer: Scorer, plots: PlotWindows, settings: SelfTraining, rng: np.random.Generator
) -> LabelledWindows:
    # A list outranks the guard against unknown plants, which may be what missed the species.
    unguarded = replace(scorer, likeness=None, close_ups=None)
    parts = []
    for windows, present in plots:
        scores = scorer(windows) if present is None else unguarded(windows)
        guesses = scores.argmax(axis=1)
        if present is None:
            labels, is_sure = guesses, _is_sure(scores, settings)
        else:
            labels, is_sure = _by_list(scores, present, scorer.knows_background, settings)
        is_correction, kept = labels != guesses, np.flatnonzero(is_sure)
        if len(kept) > _MOST_PER_PLOT:  # rare classes and corrected mistakes first
            chances = 1 / np.bincount(labels[kept])[labels[kept]] + is_correction[kept]
            kept = rng.choice(kept, _MOST_PER_PLOT, replace=False, p=chances / chances.sum())
        is_confirmed = np.full(len(kept), present is not None)
        parts.append(
            LabelledWindows(
                windows.features[kept].astype(np.float16), labels[kept], is_correction[kept], is_confirmed
            )
        )
    return LabelledWindows.joined(parts)


def _is_sure(scores: Array, settings: SelfTraining) -> NDArray[np.bool_]:
    second, top = np.partition(scores, -2, axis=1)[:, -2:].T
    return (top > settings.top_above) & (second < settings.second_below)


def _by_list(
    scores: Array, present: Present, knows_background: bool, settings: SelfTraining
) -> tuple[Labels, NDArray[np.bool_]]:
    """Each species that is there is at least in its best window, and no other is anywhere."""
    allowed = scores * present
    # With no background to fall back on, a window unlike all listed species is none of them.
    allowed /= allowed.sum(axis=1, keepdims=True).clip(1e-30 if knows_background else _LEAST_LISTED)
    labels, is_sure = allowed.argmax(axis=1), _is_sure(allowed, settings)
    if knows_background:
        is_sure |= ~present[scores.argmax(axis=1)] & allowed.any(axis=1)
    listed = np.flatnonzero(present[: len(present) - knows_background])
    best_windows = scores[:, listed].argmax(axis=0)
    labels[best_windows], is_sure[best_windows] = listed, True
    return labels, is_sure


def mistaken_tiles(head: Head, plots: PlotWindows) -> list[LabelledWindows]:
    """The whole tiles for which `head` names a species that is not there."""
    examples = []
    for windows, present in plots:
        if present is not None and windows.tiles is not None:
            scores = head.probabilities(windows.tiles)
            if (is_wrong := ~present[scores.argmax(axis=1)]).any():
                examples.append(
                    LabelledWindows.confirmed(
                        windows.tiles[is_wrong], (scores * present)[is_wrong].argmax(axis=1)
                    )
                )
    return examples
