"""Scoring species lists against known ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from quadrat.errors import QuadratError
from quadrat.io.tables.table import TableSource
from quadrat.messages import count, log
from quadrat.run.rows import COPY
from quadrat.run.sources import entries_of, match_photos
from quadrat.species.data.names import Flora, name_list
from quadrat.species.data.plots import plot_photos
from quadrat.species.data.truth import SpeciesLists, read_list_table, read_lists, widened
from quadrat.species.methods.windows import Array
from quadrat.species.metrics import Presence, Scores, score
from quadrat.species.model import SpeciesModel
from quadrat.species.precision import checked_on_first_use
from quadrat.task.options import EvaluateOptions
from quadrat.task.scoring import Evaluated, seen_in_training, unscored_photos


class Evaluation(Scores, Evaluated):
    task: Literal["species"] = "species"
    unknown_species: list[str] | None  # to the model, and so always missed


@dataclass(frozen=True)
class _Comparison:
    """Arrays have a row for each photo of the truth."""

    flora: Flora  # all the names on either side
    present: Presence
    listed: Presence
    scores: Array | None
    is_scored: NDArray[np.bool_]
    is_copy: NDArray[np.bool_]  # of another photo, and so no further evidence
    unknown_species: list[str] | None = None
    seen_in_training: int | None = None


def evaluate(lists: TableSource, source: SpeciesModel | TableSource, options: EvaluateOptions) -> Evaluation:
    truth = read_lists(read_list_table(lists))
    groups, grouped_by = truth.groups()
    if isinstance(source, SpeciesModel):
        compared = _with_model(truth, source, options)
    else:
        options.check("a table of predictions", accepted=())
        compared = _with_table(truth, read_lists(read_list_table(source), scored=True))
    rows, flora = compared.is_scored & ~compared.is_copy, compared.flora
    scores = score(
        truth=compared.present[rows],
        listed=widened(compared.listed, flora)[rows],
        scores=None if compared.scores is None else widened(compared.scores, flora)[rows],
        names=flora.names,
        groups=groups[rows],
        grouped_by=grouped_by,
    )
    return Evaluation(
        **dict(scores),
        unscored=unscored_photos(truth.photos, compared.is_scored.tolist()),
        unknown_species=compared.unknown_species,
        seen_in_training=compared.seen_in_training,
    )


def _with_model(truth: SpeciesLists, model: SpeciesModel, options: EvaluateOptions) -> _Comparison:
    flora = Flora(model.flora.names, model.flora.ids)
    present, _ = truth.presence(flora)
    if unknown := flora.names[len(model.flora.names) :]:
        names = count(len(unknown), "name")
        log.warning("The model does not know %s, which count as missed: %s", names, name_list(unknown))
    by_row = {entry.row: entry for entry in entries_of(truth.table)}
    firsts = [by_row[row] for row in truth.first_rows]
    entries = plot_photos(firsts, options)
    lists = checked_on_first_use(model, entries).list_species(entries, options.checklist, options.occurrences)
    paths = [entry.path for entry in entries]
    seen = seen_in_training(model.data, paths, lists.survey.statuses, truth.table.name)
    return _Comparison(
        flora=flora,
        present=present,
        listed=lists.listed,
        scores=lists.scores,
        is_scored=lists.survey.measured,
        is_copy=~lists.survey.once_each(np.arange(len(entries))),
        unknown_species=unknown,
        seen_in_training=seen,
    )


def _with_table(truth: SpeciesLists, predictions: SpeciesLists) -> _Comparison:
    flora = Flora()
    listed, scores = predictions.presence(flora)
    present, _ = truth.presence(flora)
    is_id = np.array([name.isdigit() for name in flora.names], bool)
    true_kinds, listed_kinds = (set(is_id[side.any(axis=0)]) for side in (present, widened(listed, flora)))
    if true_kinds and listed_kinds and not true_kinds & listed_kinds:
        raise QuadratError(
            f"One of {truth.table.name} and {predictions.table.name} has species ids, and the other names. "
            "Give the model with -m, or predictions in the long layout, which has both."
        )
    places = match_photos(truth.photos, predictions.photos)
    is_scored = np.array([place is not None for place in places])
    if not is_scored.any():
        raise QuadratError(f"{predictions.table.name} has none of the photos in {truth.table.name}.")
    order = [place or 0 for place in places]
    rows = predictions.table.text.loc[predictions.first_rows]
    is_copy = np.array([status.startswith(f"{COPY}:") for status in rows.get("status", [""] * len(rows))])
    return _Comparison(
        flora=flora,
        present=present,
        listed=listed[order],
        scores=None if np.isnan(scores).any() else scores[order],
        is_scored=is_scored,
        is_copy=is_copy[order],
    )
