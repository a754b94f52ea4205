"""The roles of one table's columns: asked for, announced, and put to the user where they are in doubt."""

from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

from quadrat.errors import QuadratError, raise_all
from quadrat.io.tables.assignment import assign
from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import IGNORE, Fit, Role, column_option, current_options
from quadrat.messages import some

NO_FILE = "the table"  # what a DataFrame is called


class ColumnRoles:
    """A doubt stops the run only when its role is asked for, which is when it could change the answer."""

    def __init__(self, name: str, columns: Sequence[Column], roles: Sequence[Role]) -> None:
        self.name = name
        self.columns = {column.key: column for column in columns}
        self.known_roles = list(dict.fromkeys(roles))
        self._options = current_options()
        self._assignment = assign(columns, self.known_roles, self._options.choices)
        self._announced: set[tuple[str, str]] = set()

    @cached_property
    def headers(self) -> dict[str, str]:
        """By key, as typed."""
        return {key: column.header for key, column in self.columns.items()}

    @property
    def is_results(self) -> bool:
        """Whether Quadrat made the table. Results get their `model` column last, on their way out."""
        is_signed = "model" in self.columns or self.name == NO_FILE
        return list(self.columns)[:2] == ["photo", "status"] and is_signed

    def all(self, role: Role) -> list[Column]:
        """The columns that have a role. It stops the run if that is in doubt."""
        if role is not IGNORE and role not in self.known_roles:
            self.known_roles.insert(0, role)
            self._assignment = assign(list(self.columns.values()), self.known_roles, self._options.choices)
            self.announce()
        doubtful = self._assignment.doubts.get(role, [])
        if len(doubtful) > 1 and not role.many:
            headers = " and ".join(f"'{column.header}'" for column in doubtful)
            options = " or ".join(column_option(_offers(role, one)[0], one.header) for one in doubtful)
            raise QuadratError(f"{self.name}: {headers} could each be the {role.name}. Choose with {options}")
        raise_all(
            self._question(column, "its role is not certain", _offers(role, column)) for column in doubtful
        )
        return self.settled(role)

    def settled(self, role: Role) -> list[Column]:
        """The columns that have a role so far, whatever is still in doubt."""
        order = list(self.columns)
        return sorted(self._assignment.columns.get(role, []), key=lambda column: order.index(column.key))

    def get(self, role: Role) -> Column | None:
        return next(iter(self.all(role)), None)

    def need(self, role: Role) -> Column:
        if column := self.get(role):
            return column
        raise QuadratError(
            f"{self.name} has no '{role.name}' column. If it has another header, add "
            f"--column {role.name}=HEADER. Its columns are: {', '.join(self.headers.values())}."
        )

    def fit(self, column: Column) -> Fit:
        """How well a column suits the role that it has."""
        return self._assignment.fits.get(column.key, Fit.NO)

    def is_chosen(self, column: Column) -> bool:
        """Whether the user gave the column its role."""
        return column.key in self._assignment.chosen

    @property
    def roles(self) -> dict[str, str]:
        """By header, the name of each column's role, or an empty text."""
        taken = {
            column.key: column.alias or role.name
            for role, columns in self._assignment.columns.items()
            for column in columns
        }
        return {header: taken.get(key, "") for key, header in self.headers.items()}

    @property
    def doubts(self) -> dict[str, list[str]]:
        """By header, the roles between which the user has to choose."""
        return {
            column.header: [*_offers(role, column), IGNORE.name]
            for role, columns in self._assignment.doubts.items()
            for column in columns
        }

    def doubt(self, column: Column, why: str, offers: Sequence[str]) -> NoReturn:
        """Stop the run, with the options that would settle a column."""
        raise QuadratError(self._question(column, why, offers))

    def _question(self, column: Column, why: str, offers: Sequence[str]) -> str:
        options = " or ".join(column_option(role, column.header) for role in (*offers, IGNORE.name))
        return f"{self.name}, column '{column.header}': {why}. Add {options}"

    def announce(self) -> None:
        """Say what each column was taken for, unless that has been said."""
        if self.is_results and self.name == NO_FILE:
            return
        by_role: dict[str, list[str]] = {}
        for header, role in self.roles.items():
            is_own_column = self.is_results and header == role
            if (header, role) not in self._announced and not is_own_column:
                by_role.setdefault(role, []).append(f"'{header}'")
        self._announced |= set(self.roles.items())
        unused = by_role.pop("", []) + by_role.pop(IGNORE.name, [])
        if by_role:
            taken = "; ".join(f"{role} = {some(headers)}" for role, headers in by_role.items())
            rest = f" Other columns: {some(unused)}." if unused and not self.is_results else ""
            self.say(f"{taken}.{rest}")

    def say(self, message: str) -> None:
        self._options.say(f"{self.name}: {message}")


def _offers(role: Role, column: Column) -> Sequence[str]:
    return role.offers(column) if role.offers else [role.name]
