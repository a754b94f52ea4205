"""The rows of a species result: one for each photo and species."""

from typing import Any

import numpy as np
import pandas as pd

from quadrat.io.photos.photo import Photo
from quadrat.run.framing import framing_columns
from quadrat.run.rows import result_table
from quadrat.run.sources import tables_of
from quadrat.species.data.columns import PRESENCE, SPECIES, SPECIES_ID
from quadrat.species.lists import Lists
from quadrat.species.methods.tiles import PlotTiler
from quadrat.species.priors.scores import prior_names
from quadrat.species.record import SpeciesLabels
from quadrat.vision.tiling import Box

RESULT_COLUMNS = {
    "species": "str",
    "species_id": "str",
    "score": "float64",
    "raw_score": "float64",
    "prior": "str",
    "tiles_percent": "float64",
    "best_box": "str",
    "unknown_percent": "float64",
    "validated": "str",
    "dropped_by_priors": "str",
}


def long_table(lists: Lists, labels: SpeciesLabels, tiler: PlotTiler) -> pd.DataFrame:
    survey, places, rows = lists.survey, [], []
    for place in range(len(survey.entries)):
        of_photo = _rows_of(place, lists, labels, tiler)
        places += [place] * len(of_photo)
        rows += of_photo
    numbers = pd.DataFrame(rows, columns=list(RESULT_COLUMNS)).astype(RESULT_COLUMNS).round(5)
    if not labels.ids:
        del numbers["species_id"]
    if survey.unknown_share is None:
        del numbers["unknown_percent"]
    else:
        numbers["unknown_percent"] = (100 * survey.unknown_share[places]).round(1)
    if not labels.unvalidated:
        del numbers["validated"]
    if lists.dropped is None:
        del numbers["dropped_by_priors"]
    tables = tables_of(survey.entries)
    passed_labels = {
        column.key
        for table in tables
        for role in (SPECIES, SPECIES_ID, PRESENCE)
        for column in table.all(role)
    }
    return result_table(
        [survey.entries[place] for place in places],
        [survey.photos[place] for place in places],
        [survey.statuses[place] for place in places],
        pd.concat([numbers, framing_columns([survey.framings[place] for place in places])], axis="columns"),
        lambda key: key in passed_labels,
    )


def _rows_of(place: int, lists: Lists, labels: SpeciesLabels, tiler: PlotTiler) -> list[dict[str, Any]]:
    """A photo with no species keeps one row."""
    survey, photo = lists.survey, lists.survey.photos[place]
    boxes = tiler.boxes(photo.size) if photo and lists.listed[place].any() else []
    raw, changed_by = survey.scores[place], lists.changed_by[place]
    rows: list[dict[str, Any]] = [
        {
            "species": labels.names[k],
            "species_id": labels.ids[k] if labels.ids else None,
            "score": float(lists.scores[place, k]),
            "raw_score": float(raw[k]),
            "prior": prior_names(changed_by[k]) or None,
            "validated": "no" if labels.names[k] in labels.unvalidated else "yes",
            "tiles_percent": round(100 * float(survey.extent[place, k]), 2),
            "best_box": " ".join(map(str, box_in_original(boxes[survey.best_window[place, k]], photo))),
        }
        for k in lists.of(place)
    ] or [{}]
    if lists.dropped is not None and lists.dropped[place].any():
        rows[0]["dropped_by_priors"] = "; ".join(
            f"{labels.names[k]} ({raw[k]:.3f}, {prior_names(changed_by[k]) or 'outranked'})"
            for k in np.flatnonzero(lists.dropped[place])
        )
    return rows


def box_in_original(box: Box, photo: Photo | None) -> list[int]:
    """Left, top, right and bottom in the upright photo, of a box in what was measured."""
    left, top, right, bottom = box
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    if photo and photo.outline:
        corners = photo.outline.to_photo(corners).clip(0)
    return [round(edge) for edge in (*corners.min(axis=0), *corners.max(axis=0))]
