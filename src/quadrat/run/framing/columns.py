"""The framing columns: written with the results, and read when a table is corrected and fed back."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError, suggest
from quadrat.io.photos.outline import Outline
from quadrat.io.tables.shared_roles import ALL_CORNERS, CAMERA_HEIGHT, CORNERS, FRAMING
from quadrat.io.tables.table import Table
from quadrat.run.framing.kinds import FramedEntry, Framing, Kind
from quadrat.run.framing.sizes import CM_PER
from quadrat.run.sources import Entry, tables_of
from quadrat.run.visits import column_of

_HEIGHTS_CM = (15, 1000)


def framed(
    entries: Sequence[Entry],
    *,
    cropped: bool = False,
    camera_height: float | None = None,
    frame_cm: Sequence[float] | None = None,
    needs_scale: bool = False,
) -> list[FramedEntry]:
    """The entries, with what their tables and the options say. A row's own cells come first."""
    if cropped and camera_height is not None:
        raise QuadratError("Give --cropped for crops of a frame, or --camera-height for photos without one.")
    if camera_height is not None and (problem := _height_problem(camera_height)):
        raise QuadratError(f"--camera-height: {problem}.")
    # The results have framing columns of their own, which an earlier run's must not stand beside.
    tables = tables_of(entries)
    read = {header for table in tables for header in _framing_headers(table)}
    rows = zip(
        entries,
        column_of(entries, _outlines),
        column_of(entries, _kinds),
        column_of(entries, _heights),
        strict=True,
    )
    return [
        FramedEntry(
            name=entry.name,
            path=entry.path,
            columns={header: cell for header, cell in entry.columns.items() if header not in read},
            listing=entry.listing,
            row=entry.row,
            outline=outline or entry.outline,
            stated=Kind.CROPPED if cropped and not height else kind,
            camera_height_cm=height or camera_height,
            frame_cm=frame_cm,
            needs_scale=needs_scale,
        )
        for entry, outline, kind, height in rows
    ]


def framing_columns(framings: Sequence[Framing | None]) -> pd.DataFrame:
    """`framing`, `x1` to `y4`, and any camera height that was used. None is a photo that was not read."""
    corners = np.full((len(framings), len(CORNERS)), np.nan)
    for row, framing in enumerate(framings):
        if framing and framing.outline:
            corners[row] = np.ravel(framing.outline.corners)
    table = pd.DataFrame(corners, columns=[role.name for role in CORNERS])
    kinds = [framing.kind.value if framing else None for framing in framings]
    table.insert(0, "framing", pd.Series(kinds, dtype="str"))
    heights = [framing.camera_height_cm if framing else None for framing in framings]
    return table.assign(camera_height_cm=np.array(heights, float)) if any(heights) else table


def _framing_headers(table: Table) -> list[str]:
    columns = [table.get(role) for role in (FRAMING, ALL_CORNERS, CAMERA_HEIGHT, *CORNERS)]
    return [column.header for column in columns if column]


def _outlines(table: Table) -> list[Outline | None] | None:
    if column := table.get(ALL_CORNERS):
        key = column.key
        rows = [[float(part) for part in re.findall(r"-?\d+(?:\.\d+)?", cell)] for cell in table.text[key]]
    elif any(table.get(role) for role in CORNERS[4:]):  # x1 to y2 alone are a box
        keys = [table.need(role).key for role in CORNERS]
        key = keys[0]
        numbers_by_row = np.stack([table.numbers(key, "px") for key in keys], axis=1)
        rows = [row[~np.isnan(row)].tolist() for row in numbers_by_row]
    else:
        return None
    outlines: list[Outline | None] = []
    for row, numbers in zip(table.rows, rows, strict=True):
        try:
            outlines.append(_outline(numbers))
        except ValueError as error:
            table.complain(row, key, str(error))
            outlines.append(None)
    return outlines


def _outline(numbers: list[float]) -> Outline | None:
    if len(numbers) not in (0, 8):
        raise ValueError(f"four corners need eight numbers, not {len(numbers)}")
    return Outline.of(list(zip(numbers[::2], numbers[1::2], strict=True))) if numbers else None


def _kinds(table: Table) -> list[Kind | None] | None:
    if not (column := table.get(FRAMING)):
        return None
    known = {kind.value: kind for kind in Kind}
    words = [" ".join(cell.lower().replace("_", " ").split()) for cell in table.text[column.key]]
    for row, word in zip(table.rows, words, strict=True):
        if word and word not in known:
            table.complain(row, column.key, f"there is no framing '{word}'. {suggest(word, known)}")
    return [known.get(word) for word in words]


def _heights(table: Table) -> list[float | None] | None:
    if not (column := table.get(CAMERA_HEIGHT)):
        return None
    unit = column.unit or "cm"
    in_cm = table.numbers(column.key, unit) * CM_PER.get(unit, 1)
    heights = [None if np.isnan(height) else height for height in in_cm.tolist()]
    for row, height in zip(table.rows, heights, strict=True):
        if height is not None and (problem := _height_problem(height)):
            table.complain(row, column.key, problem)
    return heights


def _height_problem(height: float) -> str | None:
    lowest, highest = _HEIGHTS_CM
    if lowest <= height <= highest:
        return None
    return f"the camera's height is in cm, from {lowest} to {highest}, and cannot be {height:g}"
