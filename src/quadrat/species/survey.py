"""What a model saw in a set of plot photos, before any prior or threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.io.photos.photo import Photo
from quadrat.run.copies import originals
from quadrat.run.familiar import Familiar, quality_fault
from quadrat.run.framing import Framing
from quadrat.run.pipeline import Measured
from quadrat.run.rows import OK
from quadrat.run.sources import Entry
from quadrat.species.methods.scorer import Scorer
from quadrat.species.methods.windows import Array, Rows, Windows
from quadrat.species.priors.selection import Thresholds

_LIKELY = 0.25
_FEWEST_PLANTS = 0.002  # as a share of the photo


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
    extent: NDArray[np.float16]  # the share of windows that count as the species
    embeddings: Array  # the mean of the windows' features
    unknown_share: NDArray[np.float64] | None  # of the plants, if the model can tell

    def once_each(self, places: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of these photos count in a score: those that were measured, and are no copy of another."""
        firsts = originals([self.photos[place] for place in places])
        return self.measured[places] & (firsts == np.arange(len(places)))


@dataclass(frozen=True)
class Sighting:
    """One photo's row of a `Survey`."""

    photo: Photo | None
    framing: Framing | None
    status: str
    arrays: dict[str, Any] = field(default_factory=dict)  # by their names there; none if it failed

    @classmethod
    def of(
        cls,
        result: Measured,
        windows: Windows | None,
        scorer: Scorer,
        seen_from: Thresholds,
        familiar: Familiar | None = None,
    ) -> Sighting:
        if windows is None:
            return cls(result.photo, result.framing, str(result.problem))
        doubt = (
            familiar.doubt(windows.features, result.clarity) if familiar else quality_fault(result.clarity)
        )
        scores = scorer(windows)[:, : len(seen_from)]
        arrays = {
            "measured": True,
            "scores": scores.max(axis=0),
            "best_window": scores.argmax(axis=0),
            "extent": (scores >= seen_from).mean(axis=0),
            "embeddings": windows.features.mean(axis=0, dtype=np.float32),
        }
        if scorer.likeness:
            arrays["unknown_share"] = _unknown_share(scores, seen_from, windows.green)
        return cls(result.photo, result.framing, doubt or OK, arrays)


def take_survey(
    entries: Sequence[Entry], sightings: Iterable[Sighting], species: int, width: int, tells_unknown: bool
) -> Survey:
    """`width` is the number of a window's features."""
    shape = (len(entries), species)
    survey = Survey(
        entries=entries,
        photos=[],
        framings=[],
        statuses=[],
        measured=np.zeros(len(entries), bool),
        scores=np.zeros(shape, np.float32),
        best_window=np.zeros(shape, np.uint32),
        extent=np.zeros(shape, np.float16),
        embeddings=np.zeros((len(entries), width), np.float32),
        unknown_share=np.full(len(entries), np.nan) if tells_unknown else None,
    )
    for place, sighting in enumerate(sightings):
        survey.photos.append(sighting.photo)
        survey.framings.append(sighting.framing)
        survey.statuses.append(sighting.status)
        for name, row in sighting.arrays.items():
            getattr(survey, name)[place] = row
    return survey


def _unknown_share(scores: Array, seen_from: Thresholds, green: Rows) -> float:
    """Of the plants, which are the green pixels and whatever was named. NaN where there are none."""
    is_named = scores.sum(axis=1) >= _LIKELY  # as some species of the model, even if it is unsure which
    plants = np.where((scores >= seen_from).any(axis=1), np.maximum(green, _LIKELY), green)
    return float(plants[~is_named].sum() / plants.sum()) if plants.mean() >= _FEWEST_PLANTS else np.nan
