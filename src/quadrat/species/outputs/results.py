"""The rows of a species result: one for each photo and species."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from quadrat.run.rows import result_table
from quadrat.run.sources import Entry
from quadrat.species.data.truth import PRESENCE_COLUMNS
from quadrat.species.methods.tiles import Pyramid, Sheet
from quadrat.species.metrics import Presence
from quadrat.species.outputs.layouts import Lists
from quadrat.species.priors.scores import Adjusted, named
from quadrat.species.survey import Survey

_COLUMNS = {
    "species": "str",
    "species_id": "str",
    "score": "float64",
    "raw_score": "float64",
    "prior": "str",
    "tiles_percent": "float64",
    "best_box": "str",
    "dropped_by_priors": "str",
}


def long_table(
    entries: Sequence[Entry],
    found: Survey,
    lists: Lists,
    adjusted: Adjusted,
    dropped: Presence | None,
    tiler: Pyramid | Sheet,
) -> pd.DataFrame:
    """`dropped` is what only the priors kept off the lists, if any is on."""
    flora, places, rows = lists.flora, [], []
    for place, photo in enumerate(found.photos):
        boxes = tiler.boxes(photo.size) if photo and lists.listed[place].any() else []
        raw, changed_by = found.scores[place], adjusted.changed_by[place]
        own: list[dict[str, Any]] = [
            {
                "species": flora.names[k],
                "species_id": flora.ids[k] if flora.ids else None,
                "score": float(lists.scores[place, k]),
                "raw_score": float(raw[k]),
                "prior": named(changed_by[k]) or None,
                "tiles_percent": round(100 * float(found.extent[place, k]), 1),
                "best_box": " ".join(str(round(edge)) for edge in boxes[found.best[place, k]]),
            }
            for k in lists.of(place)
        ] or [{}]
        if dropped is not None and dropped[place].any():
            own[0]["dropped_by_priors"] = "; ".join(
                f"{flora.names[k]} ({raw[k]:.3f}, {named(changed_by[k]) or 'outranked'})"
                for k in np.flatnonzero(dropped[place])
            )
        places += [place] * len(own)
        rows += own
    unused = ["species_id"] * (not flora.ids) + ["dropped_by_priors"] * (dropped is None)
    numbers = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS).drop(columns=unused).round(5)
    return result_table(
        [entries[place] for place in places],
        [found.photos[place] for place in places],
        [found.statuses[place] for place in places],
        numbers,
        lambda key: key in ("species_id", "species_ids", *PRESENCE_COLUMNS),
    )
