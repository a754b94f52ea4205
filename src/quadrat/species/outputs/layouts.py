"""Species lists in the layouts that ecologists and PlantCLEF use."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from quadrat.io.results import QUOTE_ALL
from quadrat.io.table import column_key
from quadrat.messages import count, log
from quadrat.run.rows import is_measured, is_trusted
from quadrat.run.sources import photo_id
from quadrat.species.data.names import Flora
from quadrat.species.data.plots import Plot
from quadrat.species.lists import Lists
from quadrat.task.outcome import Outcome
from quadrat.version import __version__


def arranged(outcome: Outcome, lists: Lists, flora: Flora, format: str | None) -> Outcome:
    if format == "matrix":
        return replace(outcome, arranged=matrix(lists, flora))
    if format == "submission":
        return replace(outcome, arranged=submission(lists, flora))
    if format == "darwin-core":
        occurrences, events = darwin_core(lists, flora)
        return replace(outcome, arranged=occurrences, companions={"event": events})
    if format == "darwin-core-event":
        return replace(outcome, arranged=darwin_core(lists, flora)[1])
    return outcome


def _visits(lists: Lists) -> list[list[int]]:
    """The photos of each plot and day. One that failed, or is of no known plot, stands alone."""
    together = defaultdict(list)
    for photo, plot in enumerate(lists.plots):
        known = plot.name and is_trusted(lists.survey.statuses[photo])
        together[(plot.key, plot.year, plot.visit.day) if known else photo].append(photo)
    if merged := sum(len(photos) > 1 for photos in together.values()):
        log.info("Joining the lists of %s with several photos on one day.", count(merged, "plot"))
    return list(together.values())


def submission(lists: Lists, flora: Flora) -> pd.DataFrame:
    ids = flora.ids or flora.names
    rows = [
        (photo_id(name), f"[{', '.join(ids[species] for species in lists.of(photo))}]")
        for photo, name in enumerate(lists.names)
    ]
    table = pd.DataFrame(rows, columns=["quadrat_id", "species_ids"])
    table.attrs[QUOTE_ALL] = True
    return table


def matrix(lists: Lists, flora: Flora) -> pd.DataFrame:
    """1 or 0 for each species that is listed anywhere, and empty for a photo that failed."""
    visits, species = _visits(lists), np.flatnonzero(lists.listed.any(axis=0))
    about = pd.DataFrame(
        {
            "photo": "; ".join(lists.names[photo] for photo in photos),
            "status": lists.survey.statuses[photos[0]],
            "site": (plot := lists.plots[photos[0]]).site or None,
            "plot": plot.name or None,
            "date": _when(plot) or None,
        }
        for photos in visits
    ).dropna(axis="columns", how="all")
    given = pd.DataFrame([entry.columns for entry in lists.survey.entries], index=range(len(lists.names)))
    for name in given:
        shared = [given[name][photos].unique() for photos in visits]
        if column_key(str(name)) not in (*about, "species", "score") and all(len(own) == 1 for own in shared):
            about[name] = [own[0] for own in shared]
    cells = np.array([lists.listed[photos][:, species].any(axis=0) for photos in visits], int)
    present = pd.DataFrame(cells, columns=[flora.names[k] for k in species], dtype="Int64")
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


def darwin_core(lists: Lists, flora: Flora) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Occurrences and their events. A photo that failed or is unfamiliar is no event."""
    events, occurrences = [], []
    stems = pd.Series([photo_id(name) for name in lists.names]).duplicated(keep=False)
    for photos in _visits(lists):
        first = photos[0]
        if not is_trusted(lists.survey.statuses[first]):
            continue
        plot = lists.plots[first]
        position = next((own for photo in photos if (own := lists.plots[photo].visit.position)), None)
        alone = lists.names[first] if stems[first] else photo_id(lists.names[first])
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
                flora.names[species],
                [photo for photo in photos if lists.listed[photo, species]],
            )
            occurrences.append(
                event
                | {
                    "occurrenceID": f"{event['eventID']}:{(flora.ids or flora.names)[species]}",
                    "basisOfRecord": "MachineObservation",
                    "scientificName": name,
                    "occurrenceStatus": "present",
                    "identifiedBy": f"Quadrat {__version__}",
                    "identificationVerificationStatus": "unverified",
                    "identificationRemarks": f"score {lists.scores[seen_in, species].max():.3f}",
                    "associatedMedia": " | ".join(lists.names[photo] for photo in seen_in),
                }
            )
    unique = pd.DataFrame(occurrences, columns=_OCCURRENCE).drop_duplicates("occurrenceID", ignore_index=True)
    return unique, pd.DataFrame(events, columns=_EVENT).drop_duplicates(ignore_index=True)
