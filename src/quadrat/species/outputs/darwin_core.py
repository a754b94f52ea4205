"""Species lists as Darwin Core occurrences and events, with the terms that GBIF asks for."""

import math
import re
from collections import defaultdict
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import pandas as pd

from quadrat.errors import QuadratError
from quadrat.run.copies import originals
from quadrat.run.rows import is_trusted
from quadrat.species.data.names import Flora, taxon
from quadrat.species.lists import Lists
from quadrat.version import __version__

_EVENT = [
    *("eventID", "eventDate", "locationID", "locality"),
    *("decimalLatitude", "decimalLongitude", "geodeticDatum", "samplingProtocol"),
    *("sampleSizeValue", "sampleSizeUnit"),
]
_OCCURRENCE = [
    *("occurrenceID", "basisOfRecord", "scientificName", "kingdom", "taxonRank", "occurrenceStatus", *_EVENT),
    *("identifiedBy", "identificationVerificationStatus", "identificationRemarks", "associatedMedia"),
]
_LOWER_RANKS = {"subsp": "subspecies", "var": "variety", "subvar": "subvariety", "f": "form"}


def darwin_core(lists: Lists, flora: Flora, model: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The occurrences, each with all the terms of its event; and the events, also those with none."""
    events, occurrences = [], []
    identified_by = f"Quadrat {__version__}, model {model}"
    for places in _visits(lists):
        events.append(event := _event(lists, places, identified_by))
        for species in dict.fromkeys(species for place in places for species in lists.of(place)):
            seen_in = [place for place in places if lists.listed[place, species]]
            name = flora.names[species]
            occurrence = {
                "occurrenceID": f"{event['eventID']}:{(flora.ids or flora.names)[species]}",
                "basisOfRecord": "MachineObservation",
                "scientificName": name,
                "kingdom": "Plantae",
                "taxonRank": _rank(name),
                "occurrenceStatus": "present",
                "identifiedBy": identified_by,
                "identificationVerificationStatus": "unverified",
                "identificationRemarks": f"score {lists.scores[seen_in, species].max():.3f}",
                # Folders stay out: their names are the user's private matter.
                "associatedMedia": " | ".join(lists.survey.entries[place].path.name for place in seen_in),
            }
            occurrences.append(event | occurrence)
    return pd.DataFrame(occurrences, columns=_OCCURRENCE), pd.DataFrame(events, columns=_EVENT)


def _visits(lists: Lists) -> list[list[int]]:
    """The photos of each event. A photo that failed, is unfamiliar or repeats another is in none."""
    survey, together = lists.survey, defaultdict(list)
    firsts = originals(survey.photos, [(plot.plot_name, plot.when) for plot in lists.plots])
    for place, plot in enumerate(lists.plots):
        if is_trusted(survey.statuses[place]) and firsts[place] == place:
            if not plot.year:
                raise QuadratError(
                    f"Darwin Core needs the date of every photo, and {survey.entries[place].name} has none. "
                    "Give a table with the columns photo and date."
                )
            together[(plot.plot_name, plot.when) if plot.plot_name else place].append(place)
    return list(together.values())


def _event(lists: Lists, places: list[int], identified_by: str) -> dict[str, Any]:
    plot = lists.plots[places[0]]
    position = next(filter(None, (lists.plots[place].position for place in places)), None)
    # Every survey has a plot 1, but only one has this photo. The id is the same on every run.
    pixels = min(photo.key for place in places if (photo := lists.survey.photos[place]))
    area = _area_m2(lists, places)
    return {
        "eventID": uuid5(NAMESPACE_OID, f"{pixels} {plot.plot} {plot.when}").urn,
        "eventDate": plot.day.isoformat() if plot.day else str(plot.year),
        "locationID": plot.plot_name,
        "locality": plot.farm,
        "decimalLatitude": round(position[0], 7) if position else None,
        "decimalLongitude": round(position[1], 7) if position else None,
        "geodeticDatum": "EPSG:4326" if position else "",
        "samplingProtocol": f"overhead plot photo, classified by {identified_by}",
        "sampleSizeValue": area,
        "sampleSizeUnit": "square metre" if area else "",
    }


def _area_m2(lists: Lists, places: list[int]) -> float | None:
    """Known only for one photo: several may show the same ground, or different ground."""
    framing = lists.survey.framings[places[0]]
    if len(places) > 1 or not (framing and framing.ground_cm):
        return None
    return round(math.prod(framing.ground_cm) / 100**2, 4)


def _rank(name: str) -> str:
    """Empty for a name that is not written as a scientific one."""
    words = taxon(name)
    if not re.match(r"(× ?)?[A-Z][a-z]+($|[ _](× ?)?[a-z])", name):
        return ""
    if len(words) == 1 or words[1].rstrip(".") in ("sp", "spp"):
        return "genus"
    if words[1] == "sect.":
        return "section"
    return "species" if len(words) == 2 else _LOWER_RANKS.get(words[-2], "")
