"""Species lists in the layouts that ecologists and PlantCLEF use."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd

from quadrat.io.photos.folders import photo_id
from quadrat.io.tables.columns import column_key
from quadrat.io.tables.results import QUOTE_ALL
from quadrat.io.tables.table import read_table
from quadrat.messages import count, log
from quadrat.run.change import changes
from quadrat.run.rows import is_measured
from quadrat.species.data.names import Flora
from quadrat.species.lists import Lists
from quadrat.species.outputs.censuses import Sightings, read_sightings
from quadrat.species.outputs.darwin_core import darwin_core
from quadrat.species.outputs.results import RESULT_COLUMNS
from quadrat.task.outcome import Outcome


def arranged(outcome: Outcome, lists: Lists, flora: Flora, format: str | None, model: str) -> Outcome:
    if format is None:
        return outcome
    if format == "submission":
        return replace(outcome, arranged=submission(lists, flora))
    if layout := LAYOUTS_OF_RESULTS.get(format):
        return replace(
            outcome, arranged=layout(read_sightings(read_table(outcome.results.assign(model=model))))
        )
    occurrences, events = darwin_core(lists, flora, model)
    if format == "darwin-core":
        return replace(outcome, arranged=occurrences, companions={"event": events})
    return replace(outcome, arranged=events)


def submission(lists: Lists, flora: Flora) -> pd.DataFrame:
    ids = flora.ids or flora.names
    rows = [
        (photo_id(entry.name), f"[{', '.join(ids[species] for species in lists.of(place))}]")
        for place, entry in enumerate(lists.survey.entries)
    ]
    table = pd.DataFrame(rows, columns=["quadrat_id", "species_ids"])
    table.attrs[QUOTE_ALL] = True
    return table


def matrix(sightings: Sightings) -> pd.DataFrame:
    """A row for each plot and visit, with 1 or 0 for each species that is listed anywhere."""
    together = defaultdict(list)
    for place, plot in enumerate(sightings.plots):
        # A photo that failed, is flagged or is of no known plot stands alone.
        is_placed = plot.plot_name and sightings.trusted[place]
        together[(plot.plot_name, plot.when) if is_placed else place].append(place)
    visits = list(together.values())
    if merged := sum(len(places) > 1 for places in visits):
        log.info("Joining the lists of %s with several photos of one visit.", count(merged, "plot"))

    about = _about_visits(sightings, visits)
    censuses = [sightings.census(places) for places in visits]
    if pd.notna(unknown := [census.unknown_percent for census in censuses]).any():
        about["unknown_percent"] = pd.Series(unknown).round(1)
    species = sorted(set(sightings.rows["species"]))
    cells = [[int(name in census.shares) for name in species] for census in censuses]
    present = pd.DataFrame(cells, columns=species, dtype="Int64")
    present.loc[~about["status"].map(is_measured)] = None
    return pd.concat([about, present], axis="columns")


def _about_visits(sightings: Sightings, visits: list[list[int]]) -> pd.DataFrame:
    """Where and when each visit was, and the user's columns that are the same for all of its photos."""
    about = pd.DataFrame(
        {
            "photo": "; ".join(sightings.entries[place].name for place in places),
            "status": sightings.statuses[places[0]],
            "site": (plot := sightings.plots[places[0]]).farm or None,
            "paddock": plot.paddock or None,
            "plot": plot.plot or None,
            "date": plot.when or None,
        }
        for places in visits
    ).dropna(axis="columns", how="all")
    given = pd.DataFrame([entry.columns for entry in sightings.entries])
    for header in given.columns:
        values = [given[header][places].unique() for places in visits]
        is_users = column_key(header) not in (*about, *RESULT_COLUMNS, "model", "taken")
        if is_users and all(len(distinct) == 1 for distinct in values):
            about[header] = [distinct[0] for distinct in values]
    return about


def change(sightings: Sightings) -> pd.DataFrame:
    """A row for each plot and pair of successive visits, with the species gained and lost."""
    if len(sightings.models) > 1:
        log.warning(
            "These results come from %d models, so a change may be the model's.", len(sightings.models)
        )
    rows = []
    for pair in changes(sightings.plots, sightings.trusted):
        before, after = sightings.census(pair.before.rows), sightings.census(pair.after.rows)
        gained, lost = after.beyond(before), before.beyond(after)
        rows.append(
            pair.columns
            | {
                "gains": len(gained),
                "losses": len(lost),
                "gained": "; ".join(gained) or None,
                "lost": "; ".join(lost) or None,
                "richness_before": before.richness,
                "richness_after": after.richness,
                "shannon_before": round(before.shannon, 3),
                "shannon_after": round(after.shannon, 3),
                "photos_before": len(pair.before.rows),
                "photos_after": len(pair.after.rows),
            }
        )
    return pd.DataFrame(rows).astype({"days": "Int64", "gained": "str", "lost": "str"})


LAYOUTS_OF_RESULTS = {"matrix": matrix, "change": change}  # these need no photo, so `summarise` has them too
