"""The report on biomass results."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from quadrat.biomass.outputs.charts import cover_over_time
from quadrat.biomass.season.budget import USUAL_TARGET, Budget
from quadrat.biomass.season.farm import GROWTH_WEEKS, farm_table, on_the_farm
from quadrat.biomass.season.paddocks import paddock_table, paddock_visits, unit_of
from quadrat.biomass.season.summary import in_polygons
from quadrat.errors import QuadratError
from quadrat.io.tables.positions import read_positions
from quadrat.io.tables.table import Table
from quadrat.messages import count
from quadrat.reports import charts
from quadrat.reports.page import Page, Section, number
from quadrat.reports.pictures import Finder, about_gallery, gallery, short_names, small
from quadrat.run.framing import framed
from quadrat.run.groups import ALL_PHOTOS, group_rows
from quadrat.run.rows import OK, is_trusted
from quadrat.run.sources import Entry
from quadrat.task.options import SummaryOptions

_COLOURS = {"green": charts.GREEN, "dead": "#c9a66b", "clover": "#8e6bbf"}
_OTHER_COLOURS = ["#3b7dd8", "#e0a800", "#d1495b", "#00798c", "#7a7a7a"]
_LABELS = {"kg_ha": "kg DM/ha", "g": "g DM"}

Facts = list[tuple[str, str]]


def page(results: Table, find: Finder, options: SummaryOptions) -> Page:
    budget, unit = Budget.of(options), unit_of(results)
    results = in_polygons(results, options.polygons)
    visits = paddock_visits(results, needs_areas=bool(budget.demand))
    latest = (
        on_the_farm(visits).sort_values("day", na_position="first", kind="stable").groupby("paddock").tail(1)
    )
    facts, season = _farm(visits, latest, unit, budget)
    facts.append((f"{visits['photos'].sum()} of {len(results.rows)}", "photos used in all"))
    sections = [
        *_paddocks(latest.sort_values("total", ascending=False), unit, budget),
        *season,
        _visits(paddock_table(visits, unit), unit),
        *_positions(results, unit),
        _photos(results, find, unit),
    ]
    return Page("Pasture report", facts, sections)


def _farm(
    visits: pd.DataFrame, latest: pd.DataFrame, unit: str, budget: Budget
) -> tuple[Facts, list[Section]]:
    """The headline figures, and the season."""
    resting_on = f"{count(len(latest), 'paddock')} and {count(latest['photos'].sum(), 'photo')}"
    plain_mean = [(number(latest["total"].mean()), f"{_LABELS[unit]}, the plain mean of {resting_on}")]
    if unit != "kg_ha":
        return plain_mean, []
    try:
        farm = farm_table(visits, budget)
    except QuadratError as error:  # the paddocks are still worth their report
        return plain_mean, [Section("The farm", str(error))]

    last = farm.iloc[-1].to_dict()
    mean = "the plain mean" if pd.isna(last["area_ha"]) else f"over {last['area_ha']:,.4g} ha"
    resting_on = f"{count(last['paddocks'], 'paddock')} and {count(last['photos'], 'photo')}"
    when = "" if pd.isna(last["date"]) else f" on {last['date']}"
    facts = [(number(last["total_kg_ha"]), f"kg DM/ha{when}, {mean} of {resting_on}")]
    if not pd.isna(last["growth_kg_ha_day"]):
        facts.append((number(last["growth_kg_ha_day"], "+z.0f"), "kg DM/ha a day since the walk before"))
    if budget.demand:
        facts.append((number(last["days_of_feed"]), f"days of feed, at {budget.demand:,.0f} kg DM a day"))
    return facts, _season(farm, paddock_table(on_the_farm(visits), unit), budget)


def _season(farm: pd.DataFrame, paddocks: pd.DataFrame, budget: Budget) -> list[Section]:
    sections = []
    if farm["date"].astype(str).str.fullmatch(r"\d{4}-\d\d-\d\d").sum() > 1:
        chart = cover_over_time(farm, paddocks, residual=budget.target and budget.residual)
        sections.append(Section("Cover over time", "The farm's mean, with its 90% interval.", chart))
    header = ["date", "kg DM/ha", "90% interval", "photos", "growth per day", f"over {GROWTH_WEEKS} weeks"]
    rows = [[*header, "days of feed"] if budget.demand else header]
    for walk in farm.to_dict("records"):
        row = [_date(walk), number(walk["total_kg_ha"]), _interval(walk, "total_kg_ha"), str(walk["photos"])]
        row += [_growth(walk, "growth_kg_ha_day"), _growth(walk, "growth_weeks_kg_ha_day")]
        if budget.demand:
            row.append(f"{number(walk['days_of_feed'])} ({_interval(walk, 'days_of_feed')})")
        rows.append(row)
    note = farm["note"].iloc[-1]
    return [*sections, Section("Walks", f"On the last walk: {note}." if note else "", table=rows)]


def _paddocks(latest: pd.DataFrame, unit: str, budget: Budget) -> list[Section]:
    names, text = latest["paddock"].tolist(), "Each paddock's latest visit, with its 90% interval."
    if latest["when"].nunique() > 1:
        is_older = latest["when"] != latest.sort_values("day", na_position="first")["when"].iloc[-1]
        dated = latest["paddock"] + " (" + latest["when"].replace("", "no date") + ")"
        names = latest["paddock"].mask(is_older, dated).tolist()
        text += " Visits before the last day carry their date."
    if target := budget.target or (USUAL_TARGET if unit == "kg_ha" else None):
        text += f" The target runs from {target[0]:,.0f} before grazing to {target[1]:,.0f} after"
        text += "." if budget.target else ", which is only an example: set your own."
    means, low, high = (latest[name].fillna(latest["total"]).to_numpy() for name in ("total", "low", "high"))
    sections = [Section("Feed wedge", text, charts.wedge(names, means, low, high, target, _LABELS[unit]))]

    shares = {
        name.removesuffix("_percent"): latest[name] for name in latest.columns if name.endswith("_percent")
    }
    if shares:
        others = cycle(_OTHER_COLOURS)
        colours = {name: _COLOURS.get(name) or next(others) for name in shares}
        chart = charts.stacked(names, shares, colours, "% of dry matter")
        sections.append(Section("Composition", chart=chart, key=colours))
    return sections


def _visits(paddocks: pd.DataFrame, unit: str) -> Section:
    rows = [["paddock", "date", _LABELS[unit], "90% interval", "photos", "growth per day"]]
    for visit in paddocks.to_dict("records"):
        photos = (
            f"{visit['photos']} ({visit['rough_photos']} rough)" if visit["rough_photos"] else visit["photos"]
        )
        growth = visit["growth_left_out"] or _growth(visit, f"growth_{unit}_day")
        total = f"total_{unit}"
        rows.append(
            [
                visit["paddock"],
                _date(visit),
                number(visit[total]),
                _interval(visit, total),
                str(photos),
                growth,
            ]
        )
    text = "Growth is since the visit before. A fall of over a tenth is taken for grazing or cutting."
    return Section("Visits", text, table=rows)


def _date(row: dict[Any, Any]) -> str:
    return "–" if pd.isna(row["date"]) else str(row["date"])


def _interval(row: dict[Any, Any], name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return "–" if pd.isna(low) else f"{number(low)}–{number(high)}"


def _growth(row: dict[Any, Any], name: str) -> str:
    growth, reach = number(row[name], "+z.0f"), row[f"{name}_high"] - row[name]
    return growth if pd.isna(reach) else f"{growth} ± {reach:.0f}"


def _positions(results: Table, unit: str) -> list[Section]:
    places = read_positions(results)
    if places is None or not (is_placed := ~np.isnan(places).any(axis=1)).any():
        return []
    totals = np.where(results.text["status"].map(is_trusted), results.numbers(f"total_{unit}"), np.nan)
    chart = charts.positions(places[is_placed, 0], places[is_placed, 1], totals[is_placed], _LABELS[unit])
    return [Section("Where the photos were taken", chart=chart)]


def _photos(results: Table, find: Finder, unit: str) -> Section:
    names, statuses = results.text["photo"].tolist(), results.text["status"].tolist()
    shown_names, visits = short_names(names), group_rows(results, by=None)
    totals, low, high = (results.optional_numbers(f"total_{unit}{end}") for end in ("", "_low", "_high"))
    listed = [
        Entry(name, find(name), listing=results, row=row)
        for name, row in zip(names, results.rows, strict=True)
    ]
    entries = framed(listed)

    def caption(row: int) -> tuple[str, str, str]:
        title = "no estimate" if np.isnan(totals[row]) else f"{number(totals[row])} {_LABELS[unit]}"
        interval = "" if np.isnan(low[row]) else f"{number(low[row])}–{number(high[row])}"
        visit = visits[row]
        place = visit.plot_name or ("" if visit.group == ALL_PHOTOS else visit.group)
        text = " · ".join(filter(None, [interval, place, visit.when, shown_names[names[row]]]))
        return title, text, "" if statuses[row] == OK else statuses[row]

    flagged_first = sorted(range(len(names)), key=lambda row: statuses[row] == OK)
    pictures = gallery(
        flagged_first, lambda row: small(entries[row].path, outline=entries[row].outline), caption
    )
    about = "Check that each outline follows its frame. " if any(entry.outline for entry in entries) else ""
    return Section("Photos", about + about_gallery(pictures, len(names)), pictures=pictures)
