"""The latitude and longitude of a table's rows."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from quadrat.io.tables.cells import is_blank, parse_degrees
from quadrat.io.tables.shared_roles import GEOPOINT, LATITUDE, LONGITUDE, POSITION
from quadrat.io.tables.table import Table


def read_positions(table: Table) -> NDArray[np.float64] | None:
    """Latitude and longitude of each row, NaN where blank; or None for a table without them."""
    latitude, longitude = table.get(LATITUDE), table.get(LONGITUDE)
    if latitude and longitude:
        angles = [
            table.parse(column.key, partial(parse_degrees, sides=sides), np.nan)
            for column, sides in ((latitude, "NS"), (longitude, "EW"))
        ]
        positions = np.array(angles, float).T
    elif both := table.get(POSITION):
        positions = np.array(table.parse(both.key, _both_angles, (np.nan, np.nan)))
    else:
        return None
    positions[(positions == 0).all(axis=1)] = np.nan  # what a receiver writes before it has a fix
    return positions


def _both_angles(text: str) -> tuple[float, float]:
    if is_blank(text):
        return np.nan, np.nan
    if not (match := GEOPOINT.fullmatch(text)):
        raise ValueError(f"'{text}' is not a latitude and a longitude")
    return parse_degrees(match[1], "NS"), parse_degrees(match[2], "EW")
