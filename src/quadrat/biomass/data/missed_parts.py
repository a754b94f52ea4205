"""Where the total is the sum of the parts, a part that is passed over makes every total too low."""

import re
from collections.abc import Sequence

from quadrat.biomass.data import words
from quadrat.biomass.data.columns import MASS, Kind, MassHeader
from quadrat.io.tables.cells import as_text, is_blank
from quadrat.io.tables.columns import Column
from quadrat.io.tables.table import Table


def check_no_part_is_missed(table: Table, parts: Sequence[Column]) -> None:
    """Stop at a column that could be one more of `parts`, whatever its header says."""
    keys = list(table.columns)
    places = [keys.index(part.key) for part in parts if part.key in keys]
    if not places:  # the long form, whose parts are rows
        return
    unit = parts[0].unit or "g"
    for place, column in enumerate(table.columns.values()):
        if not column.holds_numbers or column.unit or table.roles[column.header]:
            continue
        is_among = min(places) < place < max(places)
        if is_among or (place == max(places) + 1 and _seems_weighed(column)):
            table.doubt(column, "it stands with the parts, but has no unit", [f"{column.key}_{unit}"])
    for column in table.all(MASS):
        if column.unit == unit and _varies(column) and _is_unexplained_figure(column, table):
            table.doubt(column, "it may or may not be a part of the cut", [f"{column.name.text}_part_{unit}"])


def _varies(column: Column) -> bool:
    """From cut to cut, as a mass does and a sowing rate does not."""
    return 2 * len(column.values) > sum(not is_blank(cell) for cell in column.cells)


def _seems_weighed(column: Column) -> bool:
    has_decimals = column.mostly(lambda cell: re.fullmatch(r"\d+[.,]\d+", as_text(cell)))
    return (
        has_decimals and _varies(column) and not column.has_word(*words.OTHER_MEASURES, *words.OTHER_SHARES)
    )


def _is_unexplained_figure(column: Column, table: Table) -> bool:
    """'Sown (kg/ha)' may be the sown species, and 'Grass low (g)' the lower layer of the sward."""
    columns = list(table.columns.values())
    header = MassHeader.of(column, columns)
    if not header or header.kind != Kind.OTHER or column.has_word(*words.ESTIMATES):
        return False
    return not any(other.words == column.words[:-1] for other in columns)  # whose interval or error it is
