"""What a model saw in a set of plot photos, before any prior or threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quadrat.io.photo import Photo
from quadrat.run.familiar import Familiar, quality_fault
from quadrat.run.pipeline import Measured
from quadrat.run.rows import OK
from quadrat.species.data.plots import Plot
from quadrat.species.methods.head import Array, Scorer
from quadrat.species.priors.scores import Context, context_of
from quadrat.species.priors.selection import Thresholds


@dataclass(frozen=True)
class Survey:
    """Arrays have a row per photo, which is zero for one that failed."""

    photos: list[Photo | None]
    statuses: list[str]
    measured: NDArray[np.bool_]
    scores: Array  # each species' best window's
    best: NDArray[np.uint32]  # which window that is
    extent: NDArray[np.float16]  # the share of windows that reach the species' threshold
    looks: Array  # mean features

    def context(self, plots: Sequence[Plot], clusters: int) -> Context:
        """Of the measured photos."""
        known = [
            (plots[place], photo) for place, photo in enumerate(self.photos) if photo and self.measured[place]
        ]
        digests = [photo.digest for _, photo in known]
        return context_of(
            [plot.completed(photo) for plot, photo in known], digests, self.looks[self.measured], clusters
        )


def survey(
    results: Iterable[Measured],
    photos: int,
    scorer: Scorer,
    thresholds: Thresholds,
    familiar: Familiar | None = None,
) -> Survey:
    shape = (photos, len(thresholds))
    found = Survey(
        [],
        [],
        np.zeros(photos, bool),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.uint32),
        np.zeros(shape, np.float16),
        np.zeros((photos, len(scorer.heads[0].weight)), np.float32),
    )
    for place, result in enumerate(results):
        found.photos.append(result.photo)
        found.statuses.append(result.problem or OK)
        if not result.problem:
            rows = result.outputs[0]
            doubt = (
                familiar.doubt(rows[:, :-1], result.clarity) if familiar else quality_fault(result.clarity)
            )
            found.statuses[place] = doubt or OK
            windows = scorer(rows)[:, : len(thresholds)]
            found.measured[place] = True
            found.scores[place] = windows.max(axis=0)
            found.best[place] = windows.argmax(axis=0)
            found.extent[place] = (windows >= thresholds).mean(axis=0)
            found.looks[place] = rows[:, :-1].mean(axis=0, dtype=np.float32)
    return found
