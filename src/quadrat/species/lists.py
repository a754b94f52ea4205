"""From a survey's scores to each photo's list: the priors, and then the thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quadrat.species.data.plots import Plot
from quadrat.species.methods.windows import Array
from quadrat.species.metrics import Presence
from quadrat.species.priors import scores as priors
from quadrat.species.priors.selection import Thresholds, select
from quadrat.species.recipe import Recipe
from quadrat.species.survey import Survey


@dataclass(frozen=True)
class Lists:
    """Arrays have a row for each photo and a column for each species."""

    survey: Survey
    plots: list[Plot]
    scores: Array  # after the priors
    changed_by: NDArray[np.uint8]  # a bit for each prior
    listed: Presence
    dropped: Presence | None  # what only the priors kept off the lists, if any prior is on

    def of(self, photo: int) -> list[int]:
        """A photo's species, best first."""
        species = np.flatnonzero(self.listed[photo])
        return species[np.argsort(-self.scores[photo, species], kind="stable")].tolist()


def make_lists(
    survey: Survey, plots: list[Plot], recipe: Recipe, thresholds: Thresholds, allowed: Presence | None = None
) -> Lists:
    """`allowed` is what a checklist or occurrence records leave possible in each photo."""
    rows = survey.measured
    unaided = select(survey.scores, thresholds, recipe.most_species)
    context = context_of(survey, plots, recipe.clusters) if priors.are_on(recipe) and rows.any() else None
    adjusted = priors.adjust(
        survey.scores[rows], unaided[rows], context, None if allowed is None else allowed[rows], recipe
    )
    scores, changed_by = np.zeros_like(survey.scores), np.zeros(survey.scores.shape, np.uint8)
    scores[rows], changed_by[rows] = adjusted.scores, adjusted.changed_by
    listed = select(scores, thresholds, recipe.most_species)
    has_priors = priors.are_on(recipe) or allowed is not None
    return Lists(survey, plots, scores, changed_by, listed, unaided & ~listed if has_priors else None)


def context_of(survey: Survey, plots: Sequence[Plot], clusters: int) -> priors.Context:
    """How the measured photos belong together."""
    places = np.flatnonzero(survey.measured).tolist()
    digests = [photo.digest for place in places if (photo := survey.photos[place])]
    return priors.context_of([plots[place] for place in places], digests, survey.embeddings[places], clusters)
