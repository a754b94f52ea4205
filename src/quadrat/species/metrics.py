"""PlantCLEF's F1, and each species' precision, recall and average precision."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.io.models.recipes import Strict
from quadrat.learn.folds import Labels

Presence = NDArray[np.bool_]  # photo, species


class SpeciesScores(Strict):
    photos: int  # that truly have it
    listed: int
    precision: float | None
    recall: float | None
    f1: float
    average_precision: float | None


class Scores(Strict):
    f1: float
    precision: float | None  # over all photos and species
    recall: float | None
    macro_f1: float | None  # the mean over the species that are truly somewhere
    mean_average_precision: float | None
    photos: int
    grouped_by: str
    species: dict[str, SpeciesScores]


def f1_of(truth: Presence, listed: Presence, axis: int) -> NDArray[np.float64]:
    """1 where there is nothing to find and nothing is listed."""
    either = truth.sum(axis) + listed.sum(axis)
    return np.where(either > 0, 2 * (truth & listed).sum(axis) / np.maximum(either, 1), 1.0)


def official_f1(truth: Presence, listed: Presence, groups: Labels) -> float:
    """Per photo, then averaged within each group, then over the groups."""
    return float(pd.Series(f1_of(truth, listed, axis=1)).groupby(groups).mean().mean())


def score(
    truth: Presence,
    listed: Presence,
    scores: NDArray[np.floating] | None,
    names: list[str],
    groups: Labels,
    grouped_by: str,
) -> Scores:
    from sklearn.metrics import average_precision_score

    def share(part: int, whole: int) -> float | None:
        return float(part / whole) if whole else None

    def mean(values: list[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return float(np.mean(known)) if known else None

    hits, present, named, f1 = (truth & listed).sum(0), truth.sum(0), listed.sum(0), f1_of(truth, listed, 0)
    each = {
        names[k]: SpeciesScores(
            photos=int(present[k]),
            listed=int(named[k]),
            precision=share(hits[k], named[k]),
            recall=share(hits[k], present[k]),
            f1=float(f1[k]),
            average_precision=float(average_precision_score(truth[:, k], scores[:, k]))
            if present[k] and scores is not None
            else None,
        )
        for k in np.flatnonzero(present + named).tolist()
    }
    return Scores(
        f1=official_f1(truth, listed, groups),
        precision=share(int(hits.sum()), int(named.sum())),
        recall=share(int(hits.sum()), int(present.sum())),
        macro_f1=mean([species.f1 for species in each.values() if species.photos]),
        mean_average_precision=mean([species.average_precision for species in each.values()]),
        photos=len(truth),
        grouped_by=grouped_by,
        species=each,
    )
