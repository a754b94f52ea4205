"""Adapting a species model to a user's plots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from quadrat.errors import QuadratError
from quadrat.io.card import DIGEST_LENGTH
from quadrat.learn.precision import spread
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar, blank_and_noise, thinned
from quadrat.run.framing import framed
from quadrat.run.sources import Entry, PhotoSource, list_photos
from quadrat.species.adaptation.corrections import FEWEST_LISTS, Corrections, read_corrections
from quadrat.species.adaptation.self_training import self_train
from quadrat.species.adaptation.tuning import tuned_on_lists
from quadrat.species.data.columns import LIST_ROLES
from quadrat.species.data.plots import check_plots, read_plots
from quadrat.species.methods.head import Array, Rows
from quadrat.species.model import SpeciesModel
from quadrat.species.priors.selection import carried_over
from quadrat.species.survey import Survey
from quadrat.task.options import AdaptOptions

_REMEMBERED_PLOTS = 100


def adapt(data: PhotoSource, model: SpeciesModel, options: AdaptOptions) -> SpeciesModel:
    model = model.with_settings(options.settings)
    given = framed(
        list_photos(data, LIST_ROLES), cropped=options.cropped, camera_height=options.camera_height
    )
    entries = list({(entry.path.resolve(), entry.outline): entry for entry in given}.values())
    corrections = None if options.labels is None else read_corrections(options.labels, entries, model.flora)
    if corrections:
        check_plots(entries)
    before = model.survey(entries, "Reading plots")
    unreadable = _unreadable(before)

    digests = list(model.data.digests)
    if corrections:
        corrections = corrections.only(before.once_each(corrections.photos))
        if len(corrections.photos) < FEWEST_LISTS:
            raise QuadratError(
                f"--labels needs lists for {FEWEST_LISTS} readable photos, and has {len(corrections.photos)}."
            )
        plots = read_plots(entries, before.photos)
        retrain = partial(_self_trained, model, before)
        adapted = tuned_on_lists(model, retrain, before, plots, corrections, fixed=set(options.settings))
        corrected = (before.photos[place] for place in corrections.photos)
        digests += [photo.digest[:DIGEST_LENGTH] for photo in corrected if photo]
    else:
        adapted, _ = _self_trained(model, before, None)
        adapted = adapted.amended(validation=None)  # the old scores were of another head

    adapted = adapted.reweighted(familiar=_familiar(model, list(compress(entries, before.measured))))
    photos = [photo for photo in compress(before.photos, before.measured) if photo]
    adapted = adapted.amended(
        data=model.data.model_copy(update={"unreadable": unreadable, "digests": digests}),
        notes=[*model.record.notes, f"Adapted on {count(len(photos), 'plot photo')}."],
    )
    return replace(adapted, out_of_fold=None).at_fastest_precision(photos)


def _unreadable(survey: Survey) -> dict[str, str]:
    problems = {
        survey.entries[place].name: survey.statuses[place] for place in np.flatnonzero(~survey.measured)
    }
    for name, problem in problems.items():
        log.warning("Leaving out %s: %s", name, problem)
    if not survey.measured.any():
        raise QuadratError("None of the plot photos can be read.")
    return problems


def _familiar(model: SpeciesModel, entries: Sequence[Entry]) -> Familiar:
    """The plots become familiar. A classifier that came without its training photos knows only them."""
    results = model.read(spread(entries, _REMEMBERED_PLOTS), "Remembering plots")
    readable = [result for result in results if not result.problem]
    photos = [thinned(result.outputs[0][:, :-1]) for result in readable]
    if known := model.weights.familiar:
        return known.including(photos)
    blanks = model.pipeline.run_tiles(blank_and_noise(model.request))
    nothing = [result.outputs[0][:, :-1] for result in blanks]
    return Familiar.learn(photos, range(len(photos)), [result.clarity for result in readable], nothing)


def _self_trained(
    model: SpeciesModel, before: Survey, corrections: Corrections | None
) -> tuple[SpeciesModel, Array]:
    """The retrained model, and its scores for the plots."""
    if not model.recipe.rounds:
        return model, before.scores
    classes, species = len(model.weights.heads[0].bias), len(model.flora.names)
    known = {}
    if corrections:
        for place, present in zip(corrections.photos, corrections.present, strict=True):
            # A plant that the model does not know must not be taught as one that it does.
            if not present[species:].any():
                known[place] = np.pad(present[:species], (0, classes - species), constant_values=True)

    def plots() -> Iterator[tuple[Rows, np.ndarray | None]]:
        for place, result in enumerate(model.read(before.entries, "Labelling tiles")):
            if not result.problem:
                yield result.outputs[0], known.get(place)

    heads = self_train(model.scorer, model.weights.memory, plots, model.recipe, model.runtime.device)
    model = model.reweighted(heads=heads)
    after = model.survey(before.entries, "Scoring plots").scores
    if model.recipe.threshold == "tuned":
        rows = before.measured
        model = model.reweighted(thresholds=carried_over(model.thresholds, before.scores[rows], after[rows]))
    return model, after
