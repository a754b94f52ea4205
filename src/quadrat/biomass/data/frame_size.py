"""The frame's size, as a table gives it: both sides in a cell or in two columns, an area, or one side."""

import re
from collections.abc import Sequence

import numpy as np

from quadrat.biomass.data.units import frame_label
from quadrat.io.tables.cells import as_text
from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import Fit, Role
from quadrat.io.tables.table import Table
from quadrat.messages import log
from quadrat.run.framing.sizes import CM_PER, TWO_SIDES, Frame, parse_frame

_FRAMES = ("frame", "quadrat", "quad", "quadrant", "ring", "hoop")
_SIZES = ("size", "area", "side", "length", "width", "dimensions", "diameter")
_OTHER_RECTANGLES = ("photo", "image", "resolution", "plot", "paddock", "field", "spacing", "grid")
_AREA_TOLERANCE = 0.03


def _holds_sides(column: Column) -> bool:
    return column.mostly(lambda cell: TWO_SIDES.fullmatch(as_text(cell)))


def _fit(column: Column, _: Sequence[Column]) -> Fit:
    names_frame = column.has_word(*_FRAMES)
    if column.unit == "px" or column.has_word("height") or not column.values:
        return Fit.NO
    if column.has_word(*_OTHER_RECTANGLES) and not names_frame:
        return Fit.NO
    if _holds_sides(column):
        return Fit.SURE if names_frame or column.has_word("cut", "sample", *_SIZES) else Fit.DOUBTFUL
    if _is_small_area(column) or (names_frame and (column.unit in CM_PER or column.has_word(*_SIZES))):
        return Fit.SURE
    has_lengths = column.mostly(lambda cell: re.search(r"\d\s*(c?m|[x×])", as_text(cell)))
    return Fit.SURE if names_frame and has_lengths else Fit.NO


def _is_small_area(column: Column) -> bool:
    """Too small for anything but a frame."""
    is_area = column.unit == "m2" or (column.has_word("area") and column.has_word("cut", "sample", "harvest"))
    return is_area and column.mostly(lambda cell: re.fullmatch(r"[0-3]([.,]\d+)?", as_text(cell)))


FRAME = Role("frame", rule=_fit, many=True, fills_down=True)


def table_frame(table: Table, given: Frame | None, usual: Frame | None = None) -> Frame | None:
    """The one size that the option and the table agree on. `usual` will do if it has the table's area."""
    columns = table.all(FRAME)
    if table.is_results and given:
        return given  # which corrects the size that an earlier run assumed
    measures = [column for column in columns if not _holds_sides(column) and _is_measure(column)]
    frame = given
    for column in columns:
        if column not in measures:
            frame = _agreed(table, column, table.text[column.key].tolist(), frame)
    if len(measures) == 2 and all(column.unit in CM_PER for column in measures):
        lengths, widths = (table.numbers(column.key) * CM_PER[column.unit] for column in measures)
        texts = ["" if np.isnan(a + b) else f"{a:g}x{b:g} cm" for a, b in zip(lengths, widths, strict=True)]
        return _agreed(table, measures[0], texts, frame)
    for column in measures:
        _check_measure(table, column, frame or usual)
    return frame or (usual if measures else None)


def assumed_frame(usual: Frame | None) -> Frame | None:
    """The model's, for a run that names no other."""
    if usual:
        log.info("Frames are taken to be the model's, %s. For another, add --frame.", frame_label(usual))
    return usual


def _is_measure(column: Column) -> bool:
    """An area, or one side."""
    return column.mostly(lambda cell: re.fullmatch(r"[\d.,]+\s*(m2|m²)?", as_text(cell)))


def _agreed(table: Table, column: Column, texts: list[str], frame: Frame | None) -> Frame | None:
    for row, text in zip(table.text.index, texts, strict=True):
        try:
            found = parse_frame(text, column.unit if column.unit in CM_PER else "cm") if text else frame
        except ValueError as error:
            table.complain(row, column.key, str(error))
            continue
        if frame and found and found != frame:
            problem = f"{frame_label(found)} is not {frame_label(frame)}, and one run has one frame size"
            table.complain(row, column.key, problem)
        frame = frame or found
    return frame


def _check_measure(table: Table, column: Column, frame: Frame | None) -> None:
    """An area or one side does not give the frame's shape, but it must not contradict the frame."""
    values = table.numbers(column.key, "m2|m²")
    if frame:
        area, cm = frame[0] * frame[1], CM_PER.get(column.unit, 1)
        fitting = [area / 10_000, area, *([frame[0] / cm] if frame[0] == frame[1] else [])]
        if np.isclose(values[~np.isnan(values), None], fitting, rtol=_AREA_TOLERANCE).any(axis=1).all():
            return
    mismatch = f"it does not fit a {frame_label(frame)} frame" if frame else "it does not give both sides"
    table.doubt(column, f"{mismatch}. Give the frame's sides in cm, as in --frame 50x50", [])
