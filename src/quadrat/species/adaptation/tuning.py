"""Choosing thresholds and priors on corrected lists, and scoring the result."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quadrat.learn.folds import Labels, assign_folds, codes, usable_groups
from quadrat.messages import log
from quadrat.species.adaptation.corrections import Corrections
from quadrat.species.data.plots import Plot
from quadrat.species.data.truth import widened
from quadrat.species.lists import make_lists
from quadrat.species.methods.windows import Array
from quadrat.species.metrics import Presence, official_f1, score
from quadrat.species.model import SpeciesModel
from quadrat.species.priors.selection import Thresholds, select, tune
from quadrat.species.record import Validation
from quadrat.species.survey import Survey

# Gives the model that learned from these lists, and its scores for all the plots.
Retrain = Callable[[Corrections], tuple[SpeciesModel, Array]]

_FOLDS = 3
_PUBLISHED_PRIORS = {"consensus_boost": 10.0, "year_boost": 3.0, "cluster_prior": 3.0}
_WORTH_A_PRIOR = 0.005  # in F1


@dataclass(frozen=True)
class _Trial:
    """A model's held-out scores and lists for the corrected photos."""

    model: SpeciesModel
    scores: Array
    listed: Presence
    f1: float


def tuned_on_lists(
    original: SpeciesModel,
    retrain: Retrain,
    before: Survey,
    plots: list[Plot],
    truth: Corrections,
    fixed: Collection[str],
    has_boxes: bool,
) -> SpeciesModel:
    """Each plot is judged by a head that did not learn its list. The user chose the `fixed` settings."""
    folds = _folds(truth, plots, original.recipe.seed)
    adapted, scores = retrain(truth)
    held_out = replace(before, scores=scores.copy())
    for fold in np.unique(folds):
        photos = truth.photos[folds == fold]
        held_out.scores[photos] = retrain(truth.only(folds != fold))[1][photos]

    def thresholds(scores: Array, used: NDArray[np.bool_]) -> Thresholds:
        if "threshold" in fixed and original.recipe.threshold != "tuned":
            return adapted.thresholds
        present = truth.present[used, : scores.shape[1]]
        evidence = np.minimum(present.sum(axis=0), (~present).sum(axis=0))
        return tune(scores[used], present, truth.groups[used], evidence, original.thresholds)

    def tried(model: SpeciesModel) -> _Trial:
        scores = make_lists(held_out, plots, model.recipe, model.thresholds).scores[truth.photos]
        listed = np.zeros(scores.shape, bool)
        for fold in np.unique(folds):
            inside = folds == fold
            listed[inside] = select(scores[inside], thresholds(scores, ~inside), model.recipe.most_species)
        return _Trial(model, scores, listed, _f1(truth, listed))

    best = tried(adapted)
    for setting, published in _PUBLISHED_PRIORS.items():
        if setting in fixed:
            continue
        value = 0.0 if getattr(original.recipe, setting) else published
        trial = tried(best.model.with_settings({setting: value}))
        if trial.f1 > best.f1 + _WORTH_A_PRIOR:
            log.info("Setting %s to %g raises F1 from %.3f to %.3f.", setting, value, best.f1, trial.f1)
            best = trial

    listed_before = make_lists(before, plots, original.recipe, original.thresholds).listed[truth.photos]
    model = best.model.reweighted(thresholds=thresholds(best.scores, np.ones(len(folds), bool)))
    model = model.amended(validation=_validation(best, truth, folds, _f1(truth, listed_before), has_boxes))
    return model.with_settings({"threshold": "tuned"})


def _folds(truth: Corrections, plots: list[Plot], seed: int) -> Labels:
    """By transect if there are enough of them, and else by plot."""
    by_plot = codes([plots[photo].plot_name or photo for photo in truth.photos])
    groups = truth.groups if len(set(truth.groups)) >= _FOLDS else by_plot
    return assign_folds(usable_groups(groups), _FOLDS, seed)


def _f1(truth: Corrections, listed: Presence) -> float:
    return official_f1(truth.present, widened(listed, truth.flora), truth.groups)


def _validation(
    trial: _Trial, truth: Corrections, folds: Labels, f1_before: float, has_boxes: bool
) -> Validation:
    scores = score(
        truth=truth.present,
        listed=widened(trial.listed, truth.flora),
        scores=widened(trial.scores, truth.flora),
        names=truth.flora.names,
        groups=truth.groups,
        grouped_by=truth.grouped_by,
    )
    method = f"corrected lists, in {folds.max() + 1} folds"
    if trial.model.pools_photos:
        method += ", which also chose the priors"
    # With fewer transects than folds, a plot's neighbours helped to train its head. Boxes did in any case.
    optimistic = has_boxes or trial.model.pools_photos or len(set(truth.groups)) < _FOLDS
    return Validation(**dict(scores), method=method, optimistic=optimistic, f1_before=f1_before)
