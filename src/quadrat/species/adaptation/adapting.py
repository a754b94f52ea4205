"""Adapting a species model to a user's plots."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from quadrat.errors import QuadratError
from quadrat.io.models.card import DIGEST_LENGTH
from quadrat.io.tables.table import TableSource
from quadrat.learn.precision import spread
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar, blank_and_noise, thinned
from quadrat.run.sources import Entry, list_photos
from quadrat.species.adaptation.boxes import trained_on_boxes, with_new_species
from quadrat.species.adaptation.corrections import (
    FEWEST_LISTS,
    Corrections,
    read_boxes,
    read_corrections,
    read_labels,
)
from quadrat.species.adaptation.labelling import PlotWindows
from quadrat.species.adaptation.self_training import self_train
from quadrat.species.adaptation.tuning import tuned_on_lists
from quadrat.species.data.columns import LIST_ROLES
from quadrat.species.data.plots import check_plots, plot_photos, read_plots
from quadrat.species.methods.windows import Array
from quadrat.species.model import SpeciesModel
from quadrat.species.precision import at_fastest_precision, sample_tiles
from quadrat.species.priors.selection import carried_over
from quadrat.species.survey import Survey
from quadrat.task.options import AdaptOptions

_REMEMBERED_PLOTS = 100


def adapt(data: Sequence[TableSource], model: SpeciesModel, options: AdaptOptions) -> SpeciesModel:
    model = model.with_settings(options.settings)
    listed = list_photos([entry for source in data for entry in list_photos(source, LIST_ROLES)])
    given = plot_photos(listed, options)
    entries = list({(entry.path.resolve(), entry.outline): entry for entry in given}.values())
    boxes, corrections = [], None
    if options.labels is not None:
        labels = read_labels(options.labels)
        boxes = read_boxes(labels, entries)
        model = with_new_species(model, boxes) if boxes else model
        corrections = read_corrections(labels, entries, model.flora, boxes)
        check_plots(entries)
    before = model.survey(entries, "Reading plots")
    unreadable = _unreadable(before)
    corrections = corrections and corrections.only(before.once_each(corrections.photos))

    adapted = trained_on_boxes(model, boxes, entries) if boxes else model
    if corrections and len(corrections.photos) >= FEWEST_LISTS:
        plots, retrain = read_plots(entries, before.photos, by=None), partial(_self_trained, adapted, before)
        adapted = tuned_on_lists(
            model, retrain, before, plots, corrections, set(options.settings), bool(boxes)
        )
    elif corrections:
        log.info(
            "With lists for %d photos, adapting would also tune the thresholds and give a score.",
            FEWEST_LISTS,
        )
        adapted = _self_trained(adapted, before, corrections)[0].amended(validation=None)
    else:
        # The old scores were of another head.
        adapted = (adapted if boxes else _without_labels(adapted, before)).amended(validation=None)

    labelled = {box.photo for box in boxes} | set(corrections.photos if corrections else ())
    digests = [photo.digest[:DIGEST_LENGTH] for place in sorted(labelled) if (photo := before.photos[place])]
    photos = [photo for photo in compress(before.photos, before.measured) if photo]
    adapted = adapted.reweighted(familiar=_familiar(model, list(compress(entries, before.measured)))).amended(
        data=model.data.model_copy(
            update={"unreadable": unreadable, "digests": model.data.digests + digests}
        ),
        notes=[*model.record.notes, f"Adapted on {count(len(photos), 'plot photo')}."],
    )
    adapted = replace(adapted, out_of_fold=None)
    # A kernel head's precision was settled in training, on pictures of all its species.
    return (
        adapted
        if model.recipe.head == "kernel"
        else at_fastest_precision(adapted, sample_tiles(model, photos))
    )


def _unreadable(survey: Survey) -> dict[str, str]:
    failed = np.flatnonzero(~survey.measured).tolist()
    problems = {survey.entries[place].name: survey.statuses[place] for place in failed}
    for name, problem in problems.items():
        log.warning("Leaving out %s: %s", name, problem)
    if not survey.measured.any():
        raise QuadratError("None of the plot photos can be read.")
    return problems


def _familiar(model: SpeciesModel, entries: Sequence[Entry]) -> Familiar:
    """The plots become familiar. A classifier that came without its training photos knows only them."""
    photos, clarities = [], []
    for result, windows in model.read(spread(entries, _REMEMBERED_PLOTS), "Remembering plots"):
        if windows:
            photos.append(thinned(windows.features))
            clarities.append(result.clarity)
    if known := model.weights.familiar:
        return known.including(photos)
    blanks = model.pipeline.run_tiles(blank_and_noise(model.request))
    return Familiar.learn(
        photos, range(len(photos)), clarities, [result.outputs[0][:, :-1] for result in blanks]
    )


def _without_labels(model: SpeciesModel, before: Survey) -> SpeciesModel:
    """Self-training makes a head surer, which is no reason to list more."""
    adapted, after = _self_trained(model, before, None)
    if model.recipe.threshold != "tuned":
        return adapted
    rows = before.measured
    return adapted.reweighted(thresholds=carried_over(model.thresholds, before.scores[rows], after[rows]))


def _self_trained(
    model: SpeciesModel, before: Survey, corrections: Corrections | None
) -> tuple[SpeciesModel, Array]:
    """The retrained model, and its scores for the plots."""
    classes, species = len(model.weights.heads[0].bias), len(model.flora.names)
    known = {}
    if corrections:
        for place, present in zip(corrections.photos, corrections.present, strict=True):
            # A plant that the model does not know must not be taught as one that it does.
            if not present[species:].any():
                known[place] = np.pad(present[:species], (0, classes - species), constant_values=True)

    def plots() -> PlotWindows:
        for place, (_, windows) in enumerate(model.read(before.entries, "Labelling tiles")):
            if windows:
                yield windows, known.get(place)

    adapted = replace(model, weights=self_train(model.weights, plots, model.recipe, model.runtime.device))
    return adapted, adapted.survey(before.entries, "Scoring plots").scores
