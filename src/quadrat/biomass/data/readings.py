"""Field readings in a table: a sward height, and an NDVI."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quadrat.biomass.methods.arrays import Array, Mask
from quadrat.io.tables.columns import Column, Name
from quadrat.io.tables.roles import Fit, Role
from quadrat.io.tables.table import Table
from quadrat.run.framing.sizes import CM_PER
from quadrat.run.sources import Entry
from quadrat.run.visits import column_of

METERS = ("height", "ndvi")
HEIGHT, NDVI = range(len(METERS))  # the columns of an array of readings
PLATE = "plate_height_cm"

_HEIGHT_METERS = {"plate", "rpm", "ruler"}
_OTHER_HEIGHTS = {"frame", "cutting", "cut", "camera", "cam", "phone", "lens", "image", "photo", "flight"}
_OTHER_HEIGHTS |= {"residual", "stubble", "gps", "target"}
_ABOUT_A_READING = ("date", "time", "sensor", "source", "notes", "note", "sd", "id")


def _height(column: Column, _: Sequence[Column]) -> Fit:
    if column.unit not in ("", *CM_PER) or column.has_word(*_OTHER_HEIGHTS, *_ABOUT_A_READING):
        return Fit.NO
    meter = [word for word in column.words if word != "meter"][-1:]
    return Fit.LIKELY if column.has_word("height", "ht") or _HEIGHT_METERS & set(meter) else Fit.NO


def _ndvi(column: Column, _: Sequence[Column]) -> Fit:
    return Fit.LIKELY if column.has_word("ndvi") and not column.has_word(*_ABOUT_A_READING) else Fit.NO


HEIGHT_ROLE = Role("height", rule=_height, many=True)  # a column for each kind of meter
NDVI_ROLE = Role("ndvi", ("ndvi",), _ndvi)


@dataclass(frozen=True)
class Readings:
    """A row for each photo, with NaN where there is no reading."""

    learned: Array  # photo, meter: by the meters that the model was trained with
    local_heights: Array  # by a meter that only its calibration knows

    def only_for(self, photos: Mask) -> Readings:
        learned = np.where(photos[:, None], self.learned, np.nan)
        return Readings(learned, np.where(photos, self.local_heights, np.nan))


def height_name(column: Column) -> str:
    """What a model remembers a height column by, since meters differ."""
    return column.alias or column.key


def find_height(table: Table, names: Sequence[str]) -> Column | None:
    """The column of one of these meters, in any unit."""
    meters = [Name.of(name).words for name in names]
    columns = [column for column in table.all(HEIGHT_ROLE) if column.values]
    return next(
        (column for meter in meters for column in columns if meter in (column.words, column.leaf.words)), None
    )


def centimetres(table: Table, column: Column) -> Array:
    """A column of lengths, in the unit of its header."""
    return table.numbers(column.key, column.unit or "cm") * CM_PER.get(column.unit, 1)


def read_heights(entries: Sequence[Entry], names: Sequence[str]) -> Array:
    """In cm, by one of the meters in `names`."""

    def read(table: Table) -> Array | None:
        if not (column := find_height(table, names)):
            return None
        heights = centimetres(table, column)
        table.complain_where(heights < 0, column.key, "a height cannot be negative")
        return heights

    return np.array(column_of(entries, read), float)


def read_meters(entries: Sequence[Entry], height_names: Sequence[str], with_ndvi: bool = True) -> Array:
    """(photo, meter)."""

    def read_ndvi(table: Table) -> Array | None:
        if not (with_ndvi and (column := table.get(NDVI_ROLE))):
            return None
        values = table.numbers(column.key)
        table.complain_where(np.abs(values) > 1, column.key, "an NDVI lies between -1 and 1")
        return values

    return np.stack(
        [read_heights(entries, height_names), np.array(column_of(entries, read_ndvi), float)], axis=1
    )
