"""Scoring species lists against known ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from quadrat.errors import QuadratError
from quadrat.io.table import TableSource
from quadrat.messages import count, log
from quadrat.run.sources import list_photos, match_photos
from quadrat.species.data.names import Flora, name_list
from quadrat.species.data.truth import SpeciesLists, read_lists, widened
from quadrat.species.methods.head import Array
from quadrat.species.metrics import Presence, Scores, score
from quadrat.species.model import SpeciesModel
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
    unknown_species: list[str] | None = None
    seen_in_training: int | None = None


def evaluate(table: TableSource, source: SpeciesModel | TableSource, options: EvaluateOptions) -> Evaluation:
    truth = read_lists(table)
    groups, grouped_by = truth.groups()
    if isinstance(source, SpeciesModel):
        compared = _with_model(truth, table, source, options)
    else:
        options.check("a table of predictions", accepted=())
        compared = _with_table(truth, read_lists(source, scored=True))
    rows, flora = compared.is_scored, compared.flora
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
        unscored=unscored_photos(truth.photos, rows.tolist()),
        unknown_species=compared.unknown_species,
        seen_in_training=compared.seen_in_training,
    )


def _with_model(
    truth: SpeciesLists, table: TableSource, model: SpeciesModel, options: EvaluateOptions
) -> _Comparison:
    flora = Flora(model.flora.names, model.flora.ids)
    present, _ = truth.presence(flora)
    if unknown := flora.names[len(model.flora.names) :]:
        names = count(len(unknown), "name")
        log.warning("The model does not know %s, which count as missed: %s", names, name_list(unknown))
    by_row = {entry.row: entry for entry in list_photos(table)}
    entries = [by_row[row] for row in truth.first_rows]
    lists = model.list_species(entries, options.checklist, options.occurrences)
    paths = [entry.path for entry in entries]
    seen = seen_in_training(model.data, paths, lists.survey.statuses, truth.table.name)
    return _Comparison(flora, present, lists.listed, lists.scores, lists.survey.measured, unknown, seen)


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
    return _Comparison(
        flora, present, listed[order], None if np.isnan(scores).any() else scores[order], is_scored
    )
