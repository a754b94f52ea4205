"""The corrected lists that `adapt --labels` is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quadrat.io.shared_roles import PHOTO
from quadrat.io.table import TableSource
from quadrat.learn.folds import Labels
from quadrat.messages import count, log
from quadrat.run.sources import Entry, match_photos
from quadrat.species.data.names import Flora, name_list
from quadrat.species.data.truth import read_list_table, read_lists
from quadrat.species.metrics import Presence

FEWEST_LISTS = 6


@dataclass(frozen=True)
class Corrections:
    """Arrays have a row for each photo with a corrected list."""

    photos: Labels  # their places among all the plot photos
    present: Presence  # with further columns for names that the model lacks
    flora: Flora
    groups: Labels
    grouped_by: str

    def only(self, kept: NDArray[np.bool_]) -> "Corrections":
        return replace(self, photos=self.photos[kept], present=self.present[kept], groups=self.groups[kept])


def read_corrections(labels: TableSource, entries: Sequence[Entry], known: Flora) -> Corrections:
    lists, flora = read_lists(read_list_table(labels)), Flora(known.names, known.ids)
    present, _ = lists.presence(flora)
    if unknown := flora.names[len(known.names) :]:
        names = count(len(unknown), "name")
        log.warning("The model cannot learn %s that it does not know: %s", names, name_list(unknown))
    places = match_photos(lists.photos, [entry.path.resolve().as_posix() for entry in entries])
    column = lists.table.need(PHOTO).key
    for row, place in zip(lists.first_rows, places, strict=True):
        if place is None:
            lists.table.complain(row, column, "this is not one of the plot photos, or could be several")
    lists.table.check()
    return Corrections(np.array(places, np.int64), present, flora, *lists.groups())
