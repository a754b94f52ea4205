"""All that one run of `predict` found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from quadrat.run.sources import Entry


@dataclass(frozen=True)
class Outcome:
    results: pd.DataFrame  # in the task's own layout
    entries: Sequence[Entry]
    statuses: Sequence[str]  # of each entry
    withheld: int = 0  # photos that were read, and too unfamiliar for a number
    arranged: pd.DataFrame | None = None  # in the layout that was asked for
    companions: dict[str, pd.DataFrame] = field(default_factory=dict)  # further tables of that layout

    @property
    def table(self) -> pd.DataFrame:
        return self.results if self.arranged is None else self.arranged
