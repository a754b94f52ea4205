"""Adapting a species model to a user's plots: self-training, and tuning on any corrected lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from quadrat.errors import QuadratError
from quadrat.io.card import DIGEST_LENGTH
from quadrat.io.table import TableSource
from quadrat.learn.folds import Labels, assign_folds, usable_groups
from quadrat.learn.precision import spread
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar, blank_and_noise, thinned
from quadrat.run.sources import NAME_COLUMNS, Entry, PhotoSource, list_photos, match_photos
from quadrat.species.data.names import Flora, listed
from quadrat.species.data.plots import Plot, read_plots
from quadrat.species.data.truth import read_lists, widened
from quadrat.species.methods.head import Array, Head, Rows
from quadrat.species.methods.self_training import self_train
from quadrat.species.metrics import Presence, official_f1, score
from quadrat.species.model import SpeciesModel
from quadrat.species.priors import scores as priors
from quadrat.species.priors.selection import Thresholds, carried_over, select, tune
from quadrat.species.record import Validation
from quadrat.species.survey import Survey, survey

FEWEST_LISTS = 6
_FOLDS = 3
_REMEMBERED_PLOTS = 100
_PUBLISHED = {"consensus_boost": 10.0, "year_boost": 3.0, "cluster_prior": 3.0}
_WORTH_A_PRIOR = 0.005  # in F1


@dataclass(frozen=True)
class _Corrections:
    """Of the photos that have a corrected list."""

    photos: Labels  # their places among all
    present: Presence  # with further columns for names that the model lacks
    flora: Flora
    groups: Labels
    grouped_by: str

    def only(self, kept: np.ndarray) -> "_Corrections":
        return replace(self, photos=self.photos[kept], present=self.present[kept], groups=self.groups[kept])


def adapt(
    data: PhotoSource, model: SpeciesModel, settings: Mapping[str, Any], labels: TableSource | None = None
) -> SpeciesModel:
    model = model.with_settings(settings)
    entries = list({entry.path.resolve(): entry for entry in list_photos(data)}.values())
    corrections = None if labels is None else _read_corrections(labels, entries, model)
    plots = read_plots(entries) if corrections else []
    before = model.survey(entries, "Reading plots")
    unreadable = {
        e.name: status
        for e, status, ok in zip(entries, before.statuses, before.measured, strict=True)
        if not ok
    }
    for name, problem in unreadable.items():
        log.warning("Leaving out %s: %s", name, problem)
    if not before.measured.any():
        raise QuadratError("None of the plot photos can be read.")

    notes = [f"Adapted on {count(int(before.measured.sum()), 'plot photo')}."]
    if corrections:
        corrections = corrections.only(before.measured[corrections.photos])
        if len(corrections.photos) < FEWEST_LISTS:
            raise QuadratError(
                f"--labels needs lists for {FEWEST_LISTS} readable photos, and has {len(corrections.photos)}."
            )
        adapted = _with_corrections(model, entries, plots, before, corrections, fixed=set(settings))
    else:
        adapted, _ = _self_trained(model, entries, before, None)
        adapted = _amended(adapted, validation=None)  # the old scores were of another head
    adapted = replace(
        adapted,
        weights=replace(adapted.weights, familiar=_familiar(model, list(compress(entries, before.measured)))),
        out_of_fold=None,
    )
    photos = [photo for photo, ok in zip(before.photos, before.measured, strict=True) if photo and ok]
    taught = [
        photo for place in (corrections.photos if corrections else []) if (photo := before.photos[place])
    ]
    digests = model.data.digests + [photo.digest[:DIGEST_LENGTH] for photo in taught]
    data_record = model.data.model_copy(update={"unreadable": unreadable, "digests": digests})
    return _amended(adapted, data=data_record, notes=model.record.notes + notes).at_fastest_precision(photos)


def _familiar(model: SpeciesModel, entries: Sequence[Entry]) -> Familiar:
    """The plots become familiar. A classifier that came without its training photos knows only them."""
    results = [
        own for own in model.read(spread(entries, _REMEMBERED_PLOTS), "Remembering plots") if not own.problem
    ]
    photos = [thinned(result.outputs[0][:, :-1]) for result in results]
    if known := model.weights.familiar:
        return known.including(photos)
    nothing = [own.outputs[0][:, :-1] for own in model.pipeline.run_tiles(blank_and_noise(model.request))]
    return Familiar.learn(photos, range(len(photos)), [result.clarity for result in results], nothing)


def _amended(model: SpeciesModel, **changes: Any) -> SpeciesModel:
    return replace(model, record=model.record.model_copy(update=changes))


def _read_corrections(labels: TableSource, entries: Sequence[Entry], model: SpeciesModel) -> _Corrections:
    lists, flora = read_lists(labels), Flora(model.flora.names, model.flora.ids)
    present, _ = lists.presence(flora)
    if unknown := flora.names[len(model.flora.names) :]:
        log.warning(
            "The model cannot learn %s that it does not know: %s",
            count(len(unknown), "name"),
            listed(unknown),
        )
    places = match_photos(lists.photos, [entry.path.resolve().as_posix() for entry in entries])
    for row, place in zip(lists.first_rows, places, strict=True):
        if place is None:
            lists.table.complain(
                row,
                str(lists.table.find(*NAME_COLUMNS)),
                "this is not one of the plot photos, or could be several",
            )
    lists.table.check()
    return _Corrections(np.array(places, np.int64), present, flora, *lists.groups())


def _self_trained(
    model: SpeciesModel, entries: Sequence[Entry], before: Survey, corrections: _Corrections | None
) -> tuple[SpeciesModel, Array]:
    """The retrained model, and its scores for the plots."""
    if not model.record.recipe.rounds:
        return model, before.scores
    classes, species = len(model.weights.heads[0].bias), len(model.flora.names)
    known = {}
    for place, present in zip(corrections.photos, corrections.present, strict=True) if corrections else ():
        # A plant that the model does not know must not be taught as one that it does.
        if not present[species:].any():
            known[place] = np.pad(present[:species], (0, classes - species), constant_values=True)

    def plots() -> Iterator[tuple[Rows, np.ndarray | None]]:
        for place, result in enumerate(model.read(entries, "Labelling tiles")):
            if not result.problem:
                yield result.outputs[0], known.get(place)

    heads: list[Head] = self_train(
        model.scorer, model.weights.memory, plots, model.record.recipe, model.runtime.device
    )
    weights = replace(model.weights, heads=heads)
    after = survey(
        model.read(entries, "Scoring plots"),
        len(entries),
        weights.scorer(model.record.recipe),
        weights.thresholds,
    ).scores
    if model.record.recipe.threshold == "tuned":
        rows = before.measured
        weights = replace(
            weights, thresholds=carried_over(weights.thresholds, before.scores[rows], after[rows])
        )
    return replace(model, weights=weights), after


def _with_corrections(
    model: SpeciesModel,
    entries: Sequence[Entry],
    plots: Sequence[Plot],
    before: Survey,
    truth: _Corrections,
    fixed: set[str],
) -> SpeciesModel:
    """Thresholds and priors are chosen, and scored, on plots whose lists the head did not learn."""
    species, recipe = len(model.flora.names), model.record.recipe
    by_plot = np.unique(
        [str(plots[p].key) if plots[p].name else str(p) for p in truth.photos], return_inverse=True
    )[1]
    folds = assign_folds(
        usable_groups(truth.groups if len(set(truth.groups)) >= _FOLDS else by_plot), _FOLDS, recipe.seed
    )
    adapted, scores = _self_trained(model, entries, before, truth)
    held_out = scores.copy()
    for fold in np.unique(folds):
        photos = truth.photos[folds == fold]
        held_out[photos] = _self_trained(model, entries, before, truth.only(folds != fold))[1][photos]

    def thresholds(scores: Array, used: np.ndarray) -> Thresholds:
        if "threshold" in fixed and recipe.threshold != "tuned":
            return model.thresholds
        present = truth.present[used, :species]
        evidence = np.minimum(present.sum(axis=0), (~present).sum(axis=0))
        return tune(scores[used], present, truth.groups[used], evidence, model.thresholds)

    def trial(candidate: SpeciesModel) -> tuple[float, Array, Presence]:
        scores = candidate.lists(replace(before, scores=held_out), plots)[0].scores[truth.photos]
        named = np.zeros(scores.shape, bool)
        for fold in np.unique(folds):
            named[folds == fold] = select(
                scores[folds == fold], thresholds(scores, folds != fold), recipe.most_species
            )
        return official_f1(truth.present, widened(named, truth.flora), truth.groups), scores, named

    best = trial(adapted)
    for key, value in _PUBLISHED.items():
        if key not in fixed:
            candidate = adapted.with_settings({key: 0.0 if getattr(recipe, key) else value})
            if (tried := trial(candidate))[0] > best[0] + _WORTH_A_PRIOR:
                log.info(
                    "Setting %s to %g raises F1 from %.3f to %.3f.",
                    key,
                    getattr(candidate.record.recipe, key),
                    best[0],
                    tried[0],
                )
                adapted, best = candidate, tried
    _, scores, named = best
    first = widened(model.lists(before, plots)[1][truth.photos], truth.flora)
    result = score(
        truth.present,
        widened(named, truth.flora),
        widened(scores, truth.flora),
        truth.flora.names,
        truth.groups,
        truth.grouped_by,
    )
    validation = Validation(
        **dict(result),
        method=f"corrected lists, in {folds.max() + 1} folds"
        + ", which also chose the priors" * priors.are_on(adapted.record.recipe),
        f1_before=official_f1(truth.present, first, truth.groups),
    )
    weights = replace(adapted.weights, thresholds=thresholds(scores, np.ones(len(folds), bool)))
    return _amended(replace(adapted, weights=weights), validation=validation).with_settings(
        {"threshold": "tuned"}
    )
