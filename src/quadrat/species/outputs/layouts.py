"""Species lists in the layouts that ecologists and PlantCLEF use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.io.results import QUOTE_ALL
from quadrat.io.table import column_key
from quadrat.messages import count, log
from quadrat.run.rows import is_measured, is_trusted
from quadrat.run.sources import photo_id
from quadrat.species.data.names import Flora
from quadrat.species.data.plots import Plot
from quadrat.species.methods.head import Array
from quadrat.species.metrics import Presence
from quadrat.version import __version__


@dataclass(frozen=True)
class Lists:
    photos: list[str]
    statuses: list[str]
    plots: Sequence[Plot]
    scores: Array
    listed: Presence
    flora: Flora

    def of(self, photo: int) -> list[int]:
        """A photo's species, best first."""
        species = np.flatnonzero(self.listed[photo])
        return species[np.argsort(-self.scores[photo, species], kind="stable")].tolist()

    def visits(self) -> list[list[int]]:
        """The photos of each plot and day. One that failed, or is of no known plot, stands alone."""
        together = defaultdict(list)
        for photo, plot in enumerate(self.plots):
            known = plot.name and is_trusted(self.statuses[photo])
            together[(plot.key, plot.year, plot.visit.day) if known else photo].append(photo)
        if merged := sum(len(photos) > 1 for photos in together.values()):
            log.info("Joining the lists of %s with several photos on one day.", count(merged, "plot"))
        return list(together.values())


def submission(lists: Lists) -> pd.DataFrame:
    ids = lists.flora.ids or lists.flora.names
    rows = [
        (photo_id(name), f"[{', '.join(ids[species] for species in lists.of(photo))}]")
        for photo, name in enumerate(lists.photos)
    ]
    table = pd.DataFrame(rows, columns=["quadrat_id", "species_ids"])
    table.attrs[QUOTE_ALL] = True
    return table


def matrix(lists: Lists, columns: Sequence[dict[str, str]]) -> pd.DataFrame:
    """1 or 0 for each species that is listed anywhere, and empty for a photo that failed."""
    visits, species = lists.visits(), np.flatnonzero(lists.listed.any(axis=0))
    about = pd.DataFrame(
        {
            "photo": "; ".join(lists.photos[photo] for photo in photos),
            "status": lists.statuses[photos[0]],
            "site": (plot := lists.plots[photos[0]]).site or None,
            "plot": plot.name or None,
            "date": _when(plot) or None,
        }
        for photos in visits
    ).dropna(axis="columns", how="all")
    given = pd.DataFrame(columns, index=range(len(columns)))
    for name in given:
        shared = [given[name][photos].unique() for photos in visits]
        if column_key(str(name)) not in (*about, "species", "score") and all(len(own) == 1 for own in shared):
            about[name] = [own[0] for own in shared]
    cells = np.array([lists.listed[photos][:, species].any(axis=0) for photos in visits], int)
    present = pd.DataFrame(cells, columns=[lists.flora.names[k] for k in species], dtype="Int64")
    present.loc[~about["status"].map(is_measured)] = None
    return pd.concat([about, present.sort_index(axis="columns")], axis="columns")


def _when(plot: Plot) -> str:
    return plot.visit.day.isoformat() if plot.visit.day else str(plot.year or "")


_EVENT = [
    *("eventID", "eventDate", "locationID", "locality"),
    *("decimalLatitude", "decimalLongitude", "geodeticDatum", "samplingProtocol"),
]
_OCCURRENCE = [
    *("occurrenceID", "eventID", "basisOfRecord", "scientificName", "occurrenceStatus", "eventDate"),
    *("decimalLatitude", "decimalLongitude", "geodeticDatum", "identifiedBy"),
    *("identificationVerificationStatus", "identificationRemarks", "associatedMedia"),
]


def darwin_core(lists: Lists) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Occurrences and their events. A photo that failed or is unfamiliar is no event."""
    events, occurrences = [], []
    stems = pd.Series([photo_id(name) for name in lists.photos]).duplicated(keep=False)
    for photos in lists.visits():
        first = photos[0]
        if not is_trusted(lists.statuses[first]):
            continue
        plot = lists.plots[first]
        position = next((own for photo in photos if (own := lists.plots[photo].visit.position)), None)
        alone = lists.photos[first] if stems[first] else photo_id(lists.photos[first])
        site = "" if plot.name.startswith(f"{plot.site}-") else plot.site
        event = {
            "eventID": ":".join(filter(None, [site, plot.name, _when(plot)])) if plot.name else alone,
            "eventDate": _when(plot),
            "locationID": plot.name,
            "locality": plot.site,
            "decimalLatitude": round(position[0], 7) if position else None,
            "decimalLongitude": round(position[1], 7) if position else None,
            "geodeticDatum": "EPSG:4326" if position else "",
            "samplingProtocol": "overhead plot photo, classified by machine",
        }
        events.append(event)
        for species in dict.fromkeys(species for photo in photos for species in lists.of(photo)):
            name, seen_in = (
                lists.flora.names[species],
                [photo for photo in photos if lists.listed[photo, species]],
            )
            occurrences.append(
                event
                | {
                    "occurrenceID": f"{event['eventID']}:{(lists.flora.ids or lists.flora.names)[species]}",
                    "basisOfRecord": "MachineObservation",
                    "scientificName": name,
                    "occurrenceStatus": "present",
                    "identifiedBy": f"Quadrat {__version__}",
                    "identificationVerificationStatus": "unverified",
                    "identificationRemarks": f"score {lists.scores[seen_in, species].max():.3f}",
                    "associatedMedia": " | ".join(lists.photos[photo] for photo in seen_in),
                }
            )
    unique = pd.DataFrame(occurrences, columns=_OCCURRENCE).drop_duplicates("occurrenceID", ignore_index=True)
    return unique, pd.DataFrame(events, columns=_EVENT).drop_duplicates(ignore_index=True)
