"""The column that gives a pixel's size on the ground."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import Fit, Role
from quadrat.io.tables.table import Table
from quadrat.run.framing.sizes import CM_PER

_NAMES = {"resolution", "gsd", "pixel_size", "ground_resolution", "ground_sample_distance"}


def _resolution(column: Column, _: Sequence[Column]) -> Fit:
    """A 'resolution' of 4000x3000 is the photo's size."""
    name = "_".join(column.words).removesuffix("_px").removesuffix("_pixel").removesuffix("_per")
    is_size = column.unit in CM_PER or (column.holds_numbers and not column.unit)
    return Fit.SURE if name in _NAMES and is_size else Fit.NO


RESOLUTION = Role("resolution", rule=_resolution)


def read_resolutions(table: Table) -> NDArray[np.float64]:
    """For each row, in cm; NaN where there is none."""
    if not (column := table.get(RESOLUTION)):
        return np.full(len(table.rows), np.nan)
    if column.unit not in CM_PER:
        table.doubt(column, "a pixel's size on the ground needs a unit", ["resolution_cm", "resolution_mm"])
    sizes = table.numbers(column.key, column.unit) * CM_PER[column.unit]
    table.complain_where(sizes <= 0, column.key, "it must be above 0")
    return sizes
