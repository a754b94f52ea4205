"""Scoring species lists against known ones."""

from typing import Literal

import numpy as np

from quadrat.errors import QuadratError
from quadrat.io.table import TableSource
from quadrat.messages import count, log
from quadrat.run.sources import list_photos, match_photos
from quadrat.species.data.names import Flora, listed
from quadrat.species.data.plots import Plot, read_plots
from quadrat.species.data.truth import read_lists, widened
from quadrat.species.metrics import Scores, score
from quadrat.species.model import SpeciesModel
from quadrat.species.priors import scores as priors
from quadrat.task.scoring import Evaluated, seen_in_training, unscored_photos


class Evaluation(Scores, Evaluated):
    task: Literal["species"] = "species"
    unknown_species: list[str] | None  # to the model, and so always missed


def evaluate(truth: TableSource, source: SpeciesModel | TableSource) -> Evaluation:
    lists = read_lists(truth)
    groups, grouped_by = lists.groups()
    scores: np.ndarray | None
    unknown = seen = None
    if isinstance(source, SpeciesModel):
        flora = Flora(source.flora.names, source.flora.ids)
        present, _ = lists.presence(flora)
        if unknown := flora.names[len(source.flora.names) :]:
            log.warning(
                "The model does not know %s, which count as missed: %s",
                count(len(unknown), "name"),
                listed(unknown),
            )
        by_row = {entry.row: entry for entry in list_photos(truth)}
        entries = [by_row[row] for row in lists.first_rows]
        plots = read_plots(entries) if priors.are_on(source.record.recipe) else [Plot()] * len(entries)
        found = source.survey(entries)
        seen = seen_in_training(
            source.data, [entry.path for entry in entries], found.statuses, lists.table.name
        )
        adjusted, named = source.lists(found, plots)
        rows, scores = found.measured, adjusted.scores
    else:
        predictions, flora = read_lists(source, scored=True), Flora()
        named, scores = predictions.presence(flora)
        present, _ = lists.presence(flora)
        _check_comparable(lists.table.name, present, predictions.table.name, widened(named, flora), flora)
        places = match_photos(lists.photos, predictions.photos)
        rows, order = np.array([place is not None for place in places]), [place or 0 for place in places]
        if not rows.any():
            raise QuadratError(f"{predictions.table.name} has none of the photos in {lists.table.name}.")
        named, scores = named[order], None if np.isnan(scores).any() else scores[order]
    unscored = unscored_photos(lists.photos, rows.tolist())
    ranked = None if scores is None else widened(scores, flora)[rows]
    return Evaluation(
        **dict(
            score(present[rows], widened(named, flora)[rows], ranked, flora.names, groups[rows], grouped_by)
        ),
        unscored=unscored,
        unknown_species=unknown,
        seen_in_training=seen,
    )


def _check_comparable(truth: str, present: np.ndarray, source: str, named: np.ndarray, flora: Flora) -> None:
    by_id = np.array([name.isdigit() for name in flora.names], bool)
    kinds = [set(by_id[side.any(axis=0)]) for side in (present, named)]
    if all(kinds) and not kinds[0] & kinds[1]:
        raise QuadratError(
            f"One of {truth} and {source} has species ids, and the other names. "
            "Give the model with -m, or predictions in the long layout, which has both."
        )
