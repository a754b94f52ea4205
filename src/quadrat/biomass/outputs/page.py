"""The report on biomass results."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from quadrat.biomass.frames import outlined
from quadrat.biomass.outputs.summary import NO_PADDOCK, summarise, unit_of, visits_of
from quadrat.errors import QuadratError
from quadrat.io.table import Table
from quadrat.reports import charts
from quadrat.reports.page import Page, Section, number
from quadrat.reports.pictures import Finder, about_gallery, gallery, small
from quadrat.run.rows import OK, is_trusted
from quadrat.run.sources import Entry
from quadrat.run.visits import read_positions

USUAL_TARGET = (2800.0, 1500.0)  # kg DM/ha before and after grazing
_COLOURS = {"green": charts.GREEN, "dead": "#c9a66b", "clover": "#8e6bbf"}
_OTHER_COLOURS = ["#3b7dd8", "#e0a800", "#d1495b", "#00798c", "#7a7a7a"]


def page(results: Table, find: Finder, target: Sequence[float] | None) -> Page:
    unit = unit_of(results)
    total, label = f"total_{unit}", "kg DM/ha" if unit == "kg_ha" else "g DM"
    visits = summarise(results)
    latest = visits.dropna(subset=total).sort_values("date", na_position="first").groupby("paddock").tail(1)
    if len(latest) > 1:
        latest = latest[latest["paddock"] != NO_PADDOCK]
    latest = latest.sort_values(total, ascending=False)
    totals, trusted = results.numbers(total), results.text["status"].map(is_trusted).to_numpy(bool)
    facts = [
        (number(latest[total].mean()), f"{label}, mean of paddocks"),
        (str(len(latest)), "paddock" if len(latest) == 1 else "paddocks"),
        (f"{trusted.sum()} of {len(trusted)}", "photos used"),
    ]
    sections = [*_paddocks(latest, total, label, target), _visits(visits, unit, label)]
    places = read_positions(results)
    if places is not None and (placed := ~np.isnan(places).any(axis=1)).any():
        chart = charts.positions(
            places[placed, 0], places[placed, 1], np.where(trusted, totals, np.nan)[placed], label
        )
        sections.append(Section("Where the photos were taken", chart=chart))
    return Page("Pasture report", facts, [*sections, _photos(results, find, total, label)])


def _paddocks(latest: pd.DataFrame, total: str, label: str, target: Sequence[float] | None) -> list[Section]:
    if latest.empty:
        return []
    names, text = latest["paddock"].tolist(), "Each paddock's latest visit, with its 90% interval."
    if latest["date"].nunique() > 1:
        older = latest["date"] < latest["date"].dropna().max()
        names = latest["paddock"].mask(older, latest["paddock"] + " (" + latest["date"] + ")").tolist()
        text += " Visits before the last day carry their date."
    if ends := target or (USUAL_TARGET if total.endswith("_ha") else None):
        text += f" The target runs from {ends[0]:,.0f} before grazing to {ends[-1]:,.0f} after"
        text += "." if target else ", which is only an example: set your own."
    means, low, high = (
        latest[f"{total}{end}"].fillna(latest[total]).to_numpy() for end in ("", "_low", "_high")
    )
    sections = [
        Section(
            "Feed wedge", text, charts.wedge(names, means, low, high, ends and [ends[0], ends[-1]], label)
        )
    ]
    if shares := {
        key.removesuffix("_percent"): latest[key] for key in map(str, latest) if key.endswith("_percent")
    }:
        colours = {
            name: _COLOURS.get(name, _OTHER_COLOURS[n % len(_OTHER_COLOURS)]) for n, name in enumerate(shares)
        }
        sections.append(
            Section(
                "Composition", chart=charts.stacked(names, shares, colours, "% of dry matter"), key=colours
            )
        )
    return sections


def _visits(visits: pd.DataFrame, unit: str, label: str) -> Section:
    total, growth = f"total_{unit}", f"growth_{unit}_day"
    rows = [["paddock", "date", label, "90% interval", "photos", "growth per day"]]
    for own in visits.to_dict("records"):
        spread = own[f"{growth}_high"] - own[growth]
        rows.append(
            [
                own["paddock"],
                "–" if pd.isna(own["date"]) else own["date"],
                number(own[total]),
                "–"
                if pd.isna(own[f"{total}_low"])
                else f"{number(own[f'{total}_low'])}–{number(own[f'{total}_high'])}",
                str(own["photos"]),
                number(own[growth], "+z.0f") + ("" if pd.isna(spread) else f" ± {spread:.0f}"),
            ]
        )
    return Section(
        "Visits", "Growth is the change since the visit before, so grazing makes it negative.", table=rows
    )


def _photos(results: Table, find: Finder, total: str, label: str) -> Section:
    names, statuses, paddocks = (
        results.text["photo"].tolist(),
        results.text["status"].tolist(),
        visits_of(results)["paddock"],
    )
    means, low, high = (
        results.numbers(key) if results.find(key) else np.full(len(names), np.nan)
        for key in (total, f"{total}_low", f"{total}_high")
    )
    entries = outlined(
        [
            Entry(name, find(name), listing=results, row=row)
            for name, row in zip(names, results.text.index, strict=True)
        ],
        None,
    )

    def caption(row: int) -> tuple[str, str, str]:
        title = "no estimate" if np.isnan(means[row]) else f"{number(means[row])} {label}"
        interval = "" if np.isnan(low[row]) else f"{number(low[row])}–{number(high[row])} · "
        return (
            title,
            f"{interval}{paddocks[row]} · {PureWindowsPath(names[row]).name}",
            statuses[row] * (statuses[row] != OK),
        )

    order = sorted(range(len(names)), key=lambda row: statuses[row] == OK)
    pictures = gallery(order, lambda row: small(entries[row].path, outline=entries[row].outline), caption)
    return Section("Photos", about_gallery(pictures, len(order)), pictures=pictures)


def parse_target(text: str | None) -> list[float] | None:
    if not text:
        return None
    ends = re.split(r"[\s,;-]+", re.sub(r"(?<=\b\d),(?=\d{3}\b)", "", str(text)).strip())
    if len(ends) > 2 or not all(map(str.isdigit, ends)):
        raise QuadratError(
            f"'{text}' is not a target. Give kg/ha before and after grazing, such as 2800,1500."
        )
    return sorted(map(float, ends), reverse=True)
