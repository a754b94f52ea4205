"""Several tables as one, such as each week's results."""

from collections.abc import Sequence

from quadrat.io.tables.cells import Cell
from quadrat.io.tables.columns import Column
from quadrat.io.tables.headers import Body
from quadrat.io.tables.shared_roles import DATE, TAKEN
from quadrat.io.tables.table import Table


def join_tables(tables: Sequence[Table]) -> Table:
    """Their rows in turn, numbered afresh. Columns with one key, or one role, become one column."""
    if len(tables) == 1:
        return tables[0]
    total = sum(len(table.rows) for table in tables)
    headers: dict[str, str] = {}
    cells: dict[str, list[Cell]] = {}
    key_of_role: dict[str, str] = {}
    start = 0
    for table in tables:
        roles = {column.key: role for role in table.known_roles for column in table.settled(role)}
        for key, column in table.columns.items():
            role, values = roles.get(key), list(column.cells)
            if role in (DATE, TAKEN):  # each file has its own order of day and month
                values = list(table.moments(key))
            if role and len(table.settled(role)) == 1 and key_of_role.get(role.name) not in table.columns:
                key = key_of_role.setdefault(role.name, key)
            headers.setdefault(key, column.header)
            cells.setdefault(key, [None] * total)[start : start + len(values)] = values
        table.check()
        start += len(table.rows)
    body = Body(list(range(2, total + 2)), [Column(key, headers[key], tuple(cells[key])) for key in headers])
    name = " + ".join(table.name for table in tables)
    return Table(name, tables[0].folder, body, tables[0].known_roles)
