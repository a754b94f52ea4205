"""The framing columns: written with the results, and read when a table is corrected and fed back."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError, suggest
from quadrat.io.outline import Outline
from quadrat.io.table import Table, column_key
from quadrat.run.framing.kinds import FramedEntry, Framing, Kind
from quadrat.run.sources import Entry
from quadrat.run.visits import column_of

CORNER_COLUMNS = [f"{axis}{number}" for number in range(1, 5) for axis in "xy"]
_HEIGHTS_CM = (15, 1000)
_NUMBERED = ("{axis}{n}", "{axis}_{n}", "corner{n}_{axis}", "corner_{n}_{axis}", "corner_{axis}{n}")
_NAMED = (("tl", "tr", "br", "bl"), ("top_left", "top_right", "bottom_right", "bottom_left"))
_SPELLINGS = [
    *([layout.format(axis=axis, n=n) for n in range(1, 5) for axis in "xy"] for layout in _NUMBERED),
    *([f"{name}_{axis}" for name in names for axis in "xy"] for names in _NAMED),
]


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
            columns=_other_columns(entry),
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
    corners = np.full((len(framings), len(CORNER_COLUMNS)), np.nan)
    for row, framing in enumerate(framings):
        if framing and framing.outline:
            corners[row] = np.ravel(framing.outline.corners)
    table = pd.DataFrame(corners, columns=CORNER_COLUMNS)
    kinds = [framing.kind.value if framing else None for framing in framings]
    table.insert(0, "framing", pd.Series(kinds, dtype="str"))
    heights = [framing.camera_height_cm if framing else None for framing in framings]
    return table.assign(camera_height_cm=np.array(heights, float)) if any(heights) else table


def _other_columns(entry: Entry) -> dict[str, str]:
    """The results have framing columns of their own, which an earlier run's must not stand beside."""
    replaced = ("framing", "corners", "camera_height_cm", *CORNER_COLUMNS)
    return {header: cell for header, cell in entry.columns.items() if column_key(header) not in replaced}


def _outlines(table: Table) -> list[Outline | None] | None:
    if key := table.find("corners"):
        rows = [[float(part) for part in re.findall(r"-?\d+(?:\.\d+)?", cell)] for cell in table.text[key]]
    else:
        if not (keys := next((spelling for spelling in _SPELLINGS if table.find(*spelling[4:])), None)):
            return None
        key = table.column(keys[0])
        columns = np.stack([table.numbers(table.column(name), "px") for name in keys], axis=1)
        rows = [row[~np.isnan(row)].tolist() for row in columns]
    outlines: list[Outline | None] = []
    for row, numbers in zip(table.text.index, rows, strict=True):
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
    if not (key := table.find("framing")):
        return None
    known = {kind.value: kind for kind in Kind}
    words = [" ".join(cell.lower().replace("_", " ").split()) for cell in table.text[key]]
    for row, word in zip(table.text.index, words, strict=True):
        if word and word not in known:
            table.complain(row, key, f"there is no framing '{word}'. {suggest(word, known)}")
    return [known.get(word) for word in words]


def _heights(table: Table) -> list[float | None] | None:
    if not (key := table.find("camera_height_cm")):
        return None
    heights = [None if np.isnan(height) else height for height in table.numbers(key, "cm").tolist()]
    for row, height in zip(table.text.index, heights, strict=True):
        if height is not None and (problem := _height_problem(height)):
            table.complain(row, key, problem)
    return heights


def _height_problem(height: float) -> str | None:
    lowest, highest = _HEIGHTS_CM
    if lowest <= height <= highest:
        return None
    return f"the camera's height is in cm, from {lowest} to {highest}, and cannot be {height:g}"
