"""The columns that a task imports beyond those that every task does."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from quadrat.app.fields import Field
from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import Role
from quadrat.io.tables.table import Table


class Importer:
    """This one adds none."""

    roles: Sequence[Role] = ()

    def choices(self, fields: Sequence[Field]) -> dict[str, str]:
        """What the user can say that a column holds, with the words for each."""
        return {}

    def library_role(self, choice: str) -> str:
        return choice

    def choice_for(self, column: Column, role: str) -> str | None:
        """From the role that the library gave a column. None if the user has to say."""
        return role

    def read(
        self, table: Table, choices: Mapping[str, str], settings: Mapping[str, str]
    ) -> dict[str, list[str]]:
        """By field, a text for each row. `choices` are by header."""
        return {}


def as_texts(numbers: Iterable[float]) -> list[str]:
    return ["" if np.isnan(number) else f"{number:.6g}" for number in numbers]
