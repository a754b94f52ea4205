"""What a model saw in a set of plot photos, before any prior or threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quadrat.io.photo import Photo
from quadrat.run.copies import originals
from quadrat.run.familiar import Familiar, quality_fault
from quadrat.run.framing import Framing
from quadrat.run.pipeline import Measured
from quadrat.run.rows import OK
from quadrat.run.sources import Entry
from quadrat.species.methods.head import Array, Scorer
from quadrat.species.priors.selection import Thresholds


@dataclass(frozen=True)
class Survey:
    """Arrays have a row per photo, which is zero for one that failed."""

    entries: Sequence[Entry]
    photos: list[Photo | None]
    framings: list[Framing | None]
    statuses: list[str]
    measured: NDArray[np.bool_]
    scores: Array  # of each species' best window
    best_window: NDArray[np.uint32]
    extent: NDArray[np.float16]  # the share of windows that reach the species' threshold
    embeddings: Array  # the mean of the windows' features

    def once_each(self, places: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of these photos count in a score: those that were measured, and are no copy of another."""
        firsts = originals([self.photos[place] for place in places])
        return self.measured[places] & (firsts == np.arange(len(places)))


def take_survey(
    entries: Sequence[Entry],
    results: Iterable[Measured],
    scorer: Scorer,
    thresholds: Thresholds,
    familiar: Familiar | None = None,
) -> Survey:
    shape = (len(entries), len(thresholds))
    survey = Survey(
        entries=entries,
        photos=[],
        framings=[],
        statuses=[],
        measured=np.zeros(len(entries), bool),
        scores=np.zeros(shape, np.float32),
        best_window=np.zeros(shape, np.uint32),
        extent=np.zeros(shape, np.float16),
        embeddings=np.zeros((len(entries), len(scorer.heads[0].weight)), np.float32),
    )
    for place, result in enumerate(results):
        survey.photos.append(result.photo)
        survey.framings.append(result.framing)
        if result.problem:
            survey.statuses.append(result.problem)
            continue
        rows = result.outputs[0]
        doubt = familiar.doubt(rows[:, :-1], result.clarity) if familiar else quality_fault(result.clarity)
        survey.statuses.append(doubt or OK)
        windows = scorer(rows)[:, : len(thresholds)]
        survey.measured[place] = True
        survey.scores[place] = windows.max(axis=0)
        survey.best_window[place] = windows.argmax(axis=0)
        survey.extent[place] = (windows >= thresholds).mean(axis=0)
        survey.embeddings[place] = rows[:, :-1].mean(axis=0, dtype=np.float32)
    return survey
