"""The report on cover results."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from quadrat.cover.data.classes import Legend
from quadrat.cover.outputs.history import history_sections
from quadrat.cover.outputs.maps import legend_of
from quadrat.cover.outputs.overlay import colour_key, overlaid, read_map
from quadrat.cover.outputs.results import class_names
from quadrat.cover.outputs.visits import Visits, plot_names
from quadrat.cover.trial.indices import INDICES
from quadrat.errors import PhotoError
from quadrat.io.files import PathLike
from quadrat.io.tables.table import Table
from quadrat.reports import charts
from quadrat.reports.page import Page, Section, number
from quadrat.reports.pictures import SIDE, Finder, about_gallery, gallery, short_names, small
from quadrat.run.framing import framed
from quadrat.run.groups import group_rows
from quadrat.run.rows import OK, is_measured, is_trusted
from quadrat.run.sources import Entry

_CHARTED = 40
_LARGE_UP_TO = 60  # pictures; more are shown smaller, to keep the file small


def page(results: Table, find: Finder, polygons: PathLike | None = None) -> Page:
    text = results.text.reset_index(drop=True)
    maps = [find(cell) if cell else None for cell in text.get("map", [""] * len(text))]
    legend = _legend(results, maps)
    shares = pd.DataFrame({name: results.optional_numbers(f"{name}_percent") for name in legend.names})
    labels = _labels(results)
    trusted = shares[[is_trusted(status) for status in text["status"]]]
    means = trusted.mean().nlargest(3)
    facts = [(f"{number(share, '.1f')}%", f"{name}, mean") for name, share in means.items()]
    facts.append((f"{len(trusted)} of {len(text)}", f"{labels.columns[0]}s used"))
    is_revisited = "date" in labels and labels["date"].nunique() > 1
    sections = [
        *_mosaic_sections(results, find, legend, polygons),
        *_shares_sections(trusted, labels, legend),
        *(history_sections(Visits(results), legend) if is_revisited else []),
        *_maps_sections(results, shares, labels, maps, legend, find),
        _table_section(results, shares, labels),
    ]
    return Page("Cover report", facts, sections)


def _mosaic_sections(
    results: Table, find: Finder, legend: Legend, polygons: PathLike | None
) -> list[Section]:
    if not results.find("area_m2"):
        return []
    from quadrat.cover.trial.page import trial_sections  # needs the geo extra

    return trial_sections(results, find, legend, polygons)


def _legend(results: Table, maps: Sequence[Path | None]) -> Legend:
    """A map has the classes' colours. Without one, the table has their names."""
    names = class_names(results)
    for path in filter(None, maps):
        with suppress(PhotoError):
            if (legend := legend_of(path)) and set(legend.names) == set(names):
                return legend
    return Legend.of(names)


def _labels(results: Table) -> pd.DataFrame:
    """What tells the rows apart: the picture or the polygon, and any plot and date."""
    photos, visits = list(results.text["photo"]), group_rows(results, by=None)
    names = short_names(photos)
    labels = pd.DataFrame({"picture": [names[photo] for photo in photos]})
    labels["plot"], labels["date"] = plot_names(results, visits), [visit.when for visit in visits]
    if results.find("polygon"):
        labels.insert(0, "polygon", labels.pop("plot"))
        if len(set(photos) - {""}) == 1:
            del labels["picture"]
    return labels[[labels.columns[0], *(name for name in labels.columns[1:] if labels[name].any())]]


def _shares_sections(trusted: pd.DataFrame, labels: pd.DataFrame, legend: Legend) -> list[Section]:
    if trusted.empty or ("polygon" in labels and len(trusted) > _CHARTED):  # a heat map shows those better
        return []
    charted, key = trusted.head(_CHARTED), colour_key(legend)
    names = [" · ".join(filter(None, cells)) for cells in labels.loc[charted.index].to_numpy()]
    chart = charts.stacked(names, {name: charted[name] for name in legend.names}, key, "% of the area")
    return [Section("Shares", f"The first {_CHARTED}." if len(trusted) > _CHARTED else "", chart, key=key)]


def _maps_sections(
    results: Table,
    shares: pd.DataFrame,
    labels: pd.DataFrame,
    maps: Sequence[Path | None],
    legend: Legend,
    find: Finder,
) -> list[Section]:
    """For photos, and for mosaics that failed. The others have their own section."""
    text = results.text.reset_index(drop=True)
    elsewhere = {"", *text["photo"][results.optional_numbers("area_m2") > 0]}
    rows = [row for row in text.drop_duplicates("photo").index if text["photo"][row] not in elsewhere]
    if not rows:
        return []
    rows.sort(key=lambda row: text["status"][row] == OK)
    entries = [Entry("", Path(), listing=results, row=row) for row in results.rows]
    outlines = [entry.outline for entry in framed(entries)]
    names, is_large = short_names(list(text["photo"])), len(rows) <= _LARGE_UP_TO
    side = 3 * SIDE if len(rows) < 3 else 2 * SIDE if is_large else SIDE
    lost = {row for row in rows if (path := maps[row]) and not path.is_file()}

    def draw(row: int) -> Image.Image:
        image = small(find(text["photo"][row]), side, outlines[row], find.channels)
        path = maps[row]
        return overlaid(image, read_map(path, image.size), legend) if path and row not in lost else image

    def caption(row: int) -> tuple[str, str, str]:
        words = []
        if "polygon" not in labels:
            largest = shares.iloc[row].dropna().nlargest(3)
            words = [
                *labels.loc[row].iloc[1:],
                ", ".join(f"{name} {share:.0f}%" for name, share in largest.items()),
            ]
        status = text["status"][row]
        flags = ["" if status == OK else status]
        if row in lost:
            flags.append(f"its map {maps[row]} was not found")
        elif any(maps) and not maps[row] and is_measured(status):
            flags.append("it has no map")
        return names[text["photo"][row]], " · ".join(filter(None, words)), "; ".join(filter(None, flags))

    pictures = gallery(rows, draw, caption)
    remarks = [about_gallery(pictures, len(rows))]
    if not any(maps):
        remarks.insert(0, "These results have no maps. For overlays, predict with --maps or --report.")
    section = Section(
        "Maps",
        " ".join(filter(None, remarks)),
        pictures=pictures,
        key=colour_key(legend) if any(maps) else {},
        picture_size="full" if len(rows) < 3 else "large" if is_large else "small",
    )
    return [section]


def _table_section(results: Table, shares: pd.DataFrame, labels: pd.DataFrame) -> Section:
    table = labels.copy()
    for name in shares.columns:
        lows, highs = (results.optional_numbers(f"{name}_percent_{end}") for end in ("low", "high"))
        table[f"{name} %"] = [
            number(share, ".1f") + ("" if np.isnan(low) else f" ({low:.1f}–{high:.1f})")
            for share, low, high in zip(shares[name], lows, highs, strict=True)
        ]
    is_corrected = Visits(results).is_corrected
    if is_corrected:
        table["points"] = [number(points) for points in results.optional_numbers("points")]
    if results.find("area_m2"):
        table["area m²"] = [number(area, ",.1f") for area in results.optional_numbers("area_m2")]
    for name, index in INDICES.items():
        if name in results.headers:
            table[index.label] = [number(value, ".3f") for value in results.optional_numbers(name)]
    notes = results.text["note"] if results.find("note") else [""] * len(table)
    table["status"] = [
        "; ".join(filter(None, pair)) for pair in zip(results.text["status"], notes, strict=True)
    ]
    about = "Shares are corrected by random points, with a 90% interval. A row with no points is the map's."
    return Section(
        "Table", about if is_corrected else "", table=[list(table.columns), *table.to_numpy().tolist()]
    )
