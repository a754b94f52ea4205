"""The report on species results."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from quadrat.io.tables.table import Table
from quadrat.reports import charts
from quadrat.reports.page import Page, Section, number
from quadrat.reports.pictures import Finder, short_names
from quadrat.run.change import PlotVisit, plot_histories
from quadrat.run.rows import OK
from quadrat.species.outputs.censuses import Sightings, read_sightings
from quadrat.species.outputs.galleries import evidence_section, photos_section

_CHARTED = 30


def page(results: Table, find: Finder) -> Page:
    sightings = read_sightings(results)
    names = short_names([entry.name for entry in sightings.entries])
    used = np.flatnonzero(sightings.trusted)
    seen = sightings.rows[sightings.rows["place"].isin(used)]
    frequency = seen["species"].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    facts = [
        (str(len(frequency)), "species"),
        (number(len(seen) / len(used) if len(used) else np.nan, ".1f"), "species per photo"),
        (f"{len(used)} of {len(sightings.entries)}", "photos used"),
    ]
    sections = []
    if len(frequency):
        top = 100 * frequency.head(_CHARTED) / len(used)
        chart = charts.stacked(top.index.tolist(), {"": top}, {"": charts.GREEN}, "% of photos")
        sections.append(
            Section("Commonest species", "Machine observations that no botanist has checked.", chart)
        )
    sections += _over_time(sightings)
    if len(frequency):
        sections.append(evidence_section(sightings, seen, frequency.index.tolist(), names, find))
    return Page(
        "Species report", facts, [*sections, _lists(sightings, names), photos_section(sightings, names, find)]
    )


def _over_time(sightings: Sightings) -> list[Section]:
    histories = plot_histories(sightings.plots, sightings.trusted)
    histories = {plot: visits for plot, visits in histories.items() if len(visits) > 1}
    if not histories:
        return []
    table = [["plot", "date", "photos", "richness", "Shannon diversity", "species"]]
    for plot, visits in histories.items():
        censuses = [sightings.census(visit.rows) for visit in visits]
        for visit, now, before in zip(visits, censuses, [censuses[0], *censuses], strict=False):
            changed = [f"+ {name}" for name in now.beyond(before)] + [
                f"− {name}" for name in before.beyond(now)
            ]
            figures = [str(len(visit.rows)), str(now.richness), f"{now.shannon:.2f}"]
            table.append([plot, visit.when, *figures, "; ".join(changed)])
    about_diversity = (
        "Shannon diversity weighs each species by its share of the photo's windows, "
        "which is not a measured cover. "
        "+ marks a species gained since the visit before, and − one lost."
    )
    return [
        Section("Plots over time", "", _history_chart(sightings, histories, "richness", "species")),
        Section(
            "Diversity over time",
            about_diversity,
            _history_chart(sightings, histories, "shannon", "Shannon diversity"),
            table,
        ),
    ]


def _history_chart(
    sightings: Sightings, histories: Mapping[str, list[PlotVisit]], measure: str, unit: str
) -> str:
    """`measure` is a property of `Census`. Visits that have no day stand in their order."""
    values = {
        plot: [getattr(sightings.census(visit.rows), measure) for visit in visits]
        for plot, visits in histories.items()
    }
    days: dict[str, list[date | None]] = {
        plot: [visit.day for visit in visits] for plot, visits in histories.items()
    }
    if all(map(all, days.values())):
        return charts.over_time({plot: (days[plot], values[plot]) for plot in histories}, unit)
    with charts.chart(3.6) as drawing:
        longest_first = sorted(histories.values(), key=len, reverse=True)
        for visits in longest_first:
            drawing.axes.plot([visit.when for visit in visits], values[visits[0].plot], "o-", markersize=4)
        drawing.axes.set_ylabel(unit)
    return drawing.source


def _lists(sightings: Sightings, names: Mapping[str, str]) -> Section:
    rows = []
    for place, (entry, plot) in enumerate(zip(sightings.entries, sightings.plots, strict=True)):
        status, unknown = sightings.statuses[place], sightings.unknown_percents[place]
        words = [f"{row['species']} ({row['score']:.2f})" for row in sightings.by_photo[place]]
        rows.append(
            {
                "photo": names[entry.name],
                "plot": plot.plot_name or plot.paddock,
                "date": plot.when,
                "richness": str(len(words)) if sightings.trusted[place] else "–",
                "unknown plants": "" if np.isnan(unknown) else f"{unknown:.0f}%",
                "species": "; ".join(words if status == OK else [status, *words]),
            }
        )
    header = [key for key in rows[0] if key == "species" or any(row[key] for row in rows)]
    return Section(
        "Lists", "With each species' score.", table=[header, *([row[key] for key in header] for row in rows)]
    )
