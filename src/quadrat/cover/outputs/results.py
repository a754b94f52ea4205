"""The rows of a cover result: one for each picture, or for each polygon."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.cover.metrics import shares
from quadrat.io.photo import Photo
from quadrat.io.polygons import Polygons
from quadrat.io.results import SHAPES
from quadrat.messages import count, log
from quadrat.run.rows import is_measured, result_table
from quadrat.run.sources import Entry

NO_DATA = "no data"


@dataclass(frozen=True)
class Finding:
    photo: Photo | None
    status: str
    areas: NDArray[np.float64] | None = None  # by class
    in_m2: bool = False  # or else in pixels
    map: str | None = None
    polygons: dict[int, tuple[NDArray[np.float64], float]] = field(default_factory=dict)  # areas, and its own


def by_picture(
    entries: Sequence[Entry], findings: Sequence[Finding], names: list[str], **more: list[float]
) -> pd.DataFrame:
    areas = np.array([np.full(len(names), np.nan) if own.areas is None else own.areas for own in findings])
    columns = dict(zip((f"{name}_percent" for name in names), shares(areas).round(3).T, strict=True))
    if any(own.in_m2 for own in findings):
        areas[[not own.in_m2 for own in findings]] = np.nan
        columns |= {"area_m2": areas.sum(axis=1).round(6)} | {
            key: np.round(own, 1) for key, own in more.items()
        }
        columns |= dict(zip((f"{name}_m2" for name in names), areas.round(6).T, strict=True))
    numbers = pd.DataFrame(columns)
    if any(own.map for own in findings):
        numbers["map"] = [own.map for own in findings]
    photos, statuses = [own.photo for own in findings], [own.status for own in findings]
    return result_table(entries, photos, statuses, numbers, lambda key: key.endswith("_percent"))


def by_polygon(
    entries: Sequence[Entry], findings: Sequence[Finding], names: list[str], polygons: Polygons
) -> pd.DataFrame:
    """A row for each mosaic and polygon that meet. A failed mosaic, or a polygon on none, keeps one."""
    cells = polygons.columns.astype(object).map(lambda value: "" if pd.isna(value) else str(value))
    fields: Any = cells.to_dict("index")
    rows: list[tuple[Entry, Finding, float, int | None]] = []
    for entry, finding in zip(entries, findings, strict=True):
        if not is_measured(finding.status):
            rows.append((entry, finding, np.nan, None))
        for number, (areas, own) in sorted(finding.polygons.items()):
            part = (
                Finding(None, finding.status, areas, finding.in_m2) if areas.any() else Finding(None, NO_DATA)
            )
            rows.append(
                (entry, replace(part, map=finding.map), min(100, 100 * areas.sum() / (own or 1)), number)
            )
    if missed := sorted(set(range(len(cells))) - {number for *_, number in rows}):
        log.warning(
            "%s of %s lie on no mosaic that was measured.", count(len(missed), "polygon"), polygons.name
        )
        nowhere = entries[0] if len(entries) == 1 else Entry("", entries[0].path)
        rows += [(nowhere, Finding(None, "outside the mosaic"), 0.0, number) for number in missed]
    if len(entries) == 1:
        rows.sort(key=lambda row: -1 if row[3] is None else row[3])
    described = [
        entry
        if number is None
        else replace(entry, columns={"polygon": str(number + 1)} | entry.columns | fields[number])
        for entry, *_, number in rows
    ]
    table = by_picture(described, [row[1] for row in rows], names, mapped_percent=[row[2] for row in rows])
    outlines = polygons.as_geojson()
    table.attrs[SHAPES] = {
        place: outlines[number] for place, (*_, number) in enumerate(rows) if number is not None
    }
    return table
