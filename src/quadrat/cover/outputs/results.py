"""The rows of a cover result: one for each picture, or for each polygon."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from quadrat.cover.inference.finding import NO_DATA, Finding, Patch
from quadrat.cover.metrics import shares
from quadrat.cover.points.correction import Estimate
from quadrat.io.geo.polygons import Polygons
from quadrat.io.tables.results import SHAPES
from quadrat.io.tables.table import Table
from quadrat.messages import count, log
from quadrat.run.framing import framing_columns
from quadrat.run.rows import is_measured, result_table
from quadrat.run.sources import Entry


@dataclass(frozen=True)
class Row:
    entry: Entry
    finding: Finding
    patch: Patch | None  # None where there are no numbers
    polygon: int | None = None
    picture: int = 0  # its place in the run


def class_names(results: Table) -> list[str]:
    """The classes that a table of results has shares of."""
    keys = [key for key in results.headers if key.endswith("_percent")]
    shown = [key for key in keys if not key.startswith("input_") and key != "mapped_percent"]
    return [results.headers[key].removesuffix("_percent") for key in shown]


def picture_rows(entries: Sequence[Entry], findings: Sequence[Finding]) -> list[Row]:
    return [
        Row(entry, finding, finding.whole, picture=place)
        for place, (entry, finding) in enumerate(zip(entries, findings, strict=True))
    ]


def polygon_rows(entries: Sequence[Entry], findings: Sequence[Finding], polygons: Polygons) -> list[Row]:
    """A row for each mosaic and polygon that meet. A failed mosaic, or a polygon on none, keeps one."""
    rows = []
    for whole in picture_rows(entries, findings):
        if not is_measured(whole.finding.status):
            rows.append(whole)
        # The mosaic's middle is not where its polygons are.
        finding = replace(whole.finding, photo=None)
        for number, patch in sorted(finding.polygons.items()):
            if any(patch.areas):
                rows.append(replace(whole, finding=finding, patch=patch, polygon=number))
            else:
                rows.append(Row(whole.entry, replace(finding, status=NO_DATA), None, number))
    if missed := sorted(set(range(len(polygons.columns))) - {row.polygon for row in rows}):
        log.warning("%s: %s on no mosaic that was measured.", polygons.name, count(len(missed), "polygon"))
        nowhere = entries[0] if len(entries) == 1 else Entry("", entries[0].path)
        rows += [Row(nowhere, Finding("outside the mosaic"), None, number) for number in missed]
    if len(entries) == 1:
        rows.sort(key=lambda row: -1 if row.polygon is None else row.polygon)
    cells = polygons.columns.astype(object).map(lambda value: "" if pd.isna(value) else str(value))
    fields: list[Any] = cells.to_dict("records")

    def described(row: Row) -> Row:
        if row.polygon is None:
            return row
        columns = {"polygon": str(polygons.numbers[row.polygon])} | row.entry.columns | fields[row.polygon]
        return replace(row, entry=replace(row.entry, columns=columns))

    return list(map(described, rows))


def results_table(
    rows: Sequence[Row],
    names: Sequence[str],
    polygons: Polygons | None,
    estimates: Sequence[Estimate | None] | None = None,
) -> pd.DataFrame:
    """`estimates` are the rows' shares as random points correct them."""
    findings = [row.finding for row in rows]
    areas = np.array([row.patch.areas if row.patch else [np.nan] * len(names) for row in rows])
    percents = shares(areas)
    numbers = pd.DataFrame(percents.round(3), columns=[f"{name}_percent" for name in names])
    if estimates:
        on_map, numbers = numbers.add_suffix("_on_map"), estimate_columns(estimates, names)
        percents = numbers[[f"{name}_percent" for name in names]].to_numpy()
        areas = areas.sum(axis=1, keepdims=True) * percents / 100
        numbers = pd.concat([numbers, on_map], axis="columns")
    parts = [numbers]
    if any(finding.in_m2 for finding in findings):
        areas[[not finding.in_m2 for finding in findings]] = np.nan
        ground = pd.DataFrame({"area_m2": areas.sum(axis=1).round(6)})
        if polygons:
            ground["mapped_percent"] = [_mapped_percent(row) for row in rows]
        parts += [ground, pd.DataFrame(areas.round(6), columns=[f"{name}_m2" for name in names])]
    parts.append(pd.DataFrame([row.patch.indices if row.patch else {} for row in rows]))
    if any(finding.notes for finding in findings):
        parts.append(pd.DataFrame({"note": ["; ".join(finding.notes) for finding in findings]}))
    if any(finding.map for finding in findings):
        parts.append(pd.DataFrame({"map": [finding.map for finding in findings]}))
    if not all(finding.in_m2 for finding in findings) and not polygons:
        parts.append(framing_columns([finding.framing for finding in findings]))
    table = result_table(
        [row.entry for row in rows],
        [finding.photo for finding in findings],
        [finding.status for finding in findings],
        pd.concat(parts, axis="columns"),
        is_label=lambda key: key.endswith(("_percent", "_percent_low", "_percent_high", "_on_map")),
    )
    if polygons:
        outlines = polygons.as_geojson()
        table.attrs[SHAPES] = {
            place: outlines[row.polygon] for place, row in enumerate(rows) if row.polygon is not None
        }
    return table


def estimate_columns(estimates: Sequence[Estimate | None], names: Sequence[str]) -> pd.DataFrame:
    """Each class's share and its interval, and the number of points that they rest on."""
    blank = np.full((3, len(names)), np.nan)
    values = np.array([[found.shares, found.low, found.high] if found else blank for found in estimates])
    headers = [f"{name}_percent{ending}" for name in names for ending in ("", "_low", "_high")]
    table = pd.DataFrame((100 * values.transpose(0, 2, 1)).reshape(len(values), -1).round(3), columns=headers)
    return table.assign(points=[found.points if found else 0 for found in estimates])


def _mapped_percent(row: Row) -> float:
    if row.polygon is None:
        return np.nan
    return round(min(100, 100 * sum(row.patch.areas) / (row.patch.full_area or 1)), 1) if row.patch else 0.0
