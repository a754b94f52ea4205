"""The one place where columns get their roles: first as the user chose, then each role's best fit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from quadrat.io.tables.cells import as_text
from quadrat.io.tables.columns import Column, column_key
from quadrat.io.tables.roles import IGNORE, Choice, Fit, Role


@dataclass
class Assignment:
    columns: dict[Role, list[Column]] = field(default_factory=lambda: defaultdict(list))
    doubts: dict[Role, list[Column]] = field(default_factory=dict)  # the columns that might have the role
    fits: dict[str, Fit] = field(default_factory=dict)  # by key, of every column that has a role
    chosen: set[str] = field(default_factory=set)  # the keys that the user settled

    def give(self, role: Role, column: Column, fit: Fit) -> None:
        self.columns[role].append(column)
        self.fits[column.key] = fit

    def is_open(self, role: Role) -> bool:
        return role.many or not (self.columns[role] or role in self.doubts)


def assign(columns: Sequence[Column], roles: Sequence[Role], choices: Sequence[Choice]) -> Assignment:
    """Where two roles fit a column equally well, the earlier in `roles` has it."""
    assignment = Assignment()
    for choice in reversed(choices):
        _follow(choice, columns, roles, assignment)
    aliases = {column.alias for chosen in assignment.columns.values() for column in chosen}
    # Quadrat's results put input_ before the labels that pass through, so that nothing takes them up again.
    free = [
        column
        for column in columns
        if column.key not in assignment.chosen | aliases and not column.key.startswith("input_")
    ]
    fits = {(role, column): _fit(role, column, columns) for role in roles for column in free}
    for level in (Fit.SURE, Fit.LIKELY, Fit.WEAK, Fit.DOUBTFUL):
        for role in filter(assignment.is_open, roles):
            rivals = [
                column for column in free if fits[role, column] == level and column.key not in assignment.fits
            ]
            if rivals and not role.many:
                best = min(map(role.rank, rivals))
                rivals = _distinct([column for column in rivals if role.rank(column) == best])
            if rivals and (level == Fit.DOUBTFUL or (len(rivals) > 1 and not role.many)):
                assignment.doubts[role] = rivals
            else:
                for column in rivals:
                    assignment.give(role, column, level)
    return assignment


def _fit(role: Role, column: Column, columns: Sequence[Column]) -> Fit:
    fit = role.fit(column, columns)
    if column.values:
        return fit
    # An empty column changes no answer, and gives way to a filled one.
    return Fit.NO if fit == Fit.DOUBTFUL else fit if role.many else min(fit, Fit.WEAK)


def _follow(choice: Choice, columns: Sequence[Column], roles: Sequence[Role], assignment: Assignment) -> None:
    column = next((column for column in columns if column.key == column_key(choice.header)), None)
    if column is None:
        choice.headers_seen += [column.header for column in columns]
        return
    role = next((role for role in (*roles, IGNORE) if column_key(role.name) == choice.role), None)
    if role is None:
        column = replace(column, alias=choice.role)
        role = _role_of_alias(column, columns, roles)
    if role is None:
        choice.roles_seen += [role.name for role in (*roles, IGNORE)]
        return
    choice.used = True
    if column.key not in assignment.chosen and assignment.is_open(role):
        assignment.give(role, column, Fit.SURE)
        assignment.chosen.add(column.key)


def _role_of_alias(column: Column, columns: Sequence[Column], roles: Sequence[Role]) -> Role | None:
    """In `--column clover_g=Sub`, clover_g is no role's name, but it is a header that a role knows."""

    def fit(role: Role) -> Fit:
        # A role that any header would fit on these values says nothing for this one.
        return role.fit(column if role.many else replace(column, cells=()), columns)

    best = max(roles, key=fit, default=None)
    return best if best and fit(best) > Fit.DOUBTFUL else None


def _distinct(columns: Sequence[Column]) -> list[Column]:
    """Columns that say the same, such as two stamps of one day, are no rivals."""
    by_content: dict[tuple[str, ...], Column] = {}
    for column in [column for column in columns if column.values] or columns[:1]:
        length = len("2025-01-31") if column.holds_dates else None
        by_content.setdefault(tuple(as_text(cell)[:length] for cell in column.cells), column)
    return list(by_content.values())
