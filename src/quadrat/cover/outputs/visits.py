"""Results pooled by plot and visit, and each plot's change from one visit to the next."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from quadrat.cover.outputs.results import class_names, estimate_columns
from quadrat.cover.points.correction import Estimate
from quadrat.errors import QuadratError
from quadrat.io.tables.shared_roles import PADDOCK
from quadrat.io.tables.table import Table
from quadrat.run.change import PlotVisit, changes, plot_histories
from quadrat.run.groups import ALL_PHOTOS, NO_PADDOCK, group_rows
from quadrat.run.rows import is_trusted
from quadrat.run.visits import Visit

PLOTS, CHANGE = "plots", "change"
Pooling = Callable[[Sequence[int]], Estimate]  # from the places of some rows to their mean


class Visits:
    """A table of results, seen as visits to plots. A paddock stands for a plot where none is named."""

    def __init__(self, results: Table, pooling: Pooling | None = None) -> None:
        """`pooling` is for a run that still has its points, and so can pool them exactly."""
        self.results, self.names = results, class_names(results)
        self.pooled = pooling or self._mean
        self.is_corrected = any(key.endswith("_percent_on_map") for key in results.headers)
        self.usable = [is_trusted(status) for status in results.text["status"]]

    def table(self, format: str) -> pd.DataFrame:
        if not any(self.usable):
            raise QuadratError(f"No row of {self.results.name} is usable, so there is nothing to summarise.")
        return self._change() if format == CHANGE else self._plots()

    @cached_property
    def visits(self) -> list[Visit]:
        visits = group_rows(self.results, by="plot_name")
        names = plot_names(self.results, visits)
        return [replace(visit, plot_name=name) for visit, name in zip(visits, names, strict=True)]

    def histories(self) -> dict[str, list[PlotVisit]]:
        """Of the plots that were visited more than once."""
        histories = plot_histories(self.visits, self.usable)
        return {plot: history for plot, history in histories.items() if len(history) > 1}

    def _plots(self) -> pd.DataFrame:
        members = defaultdict(list)
        for place, visit in enumerate(self.visits):
            if self.usable[place]:
                members[visit.plot_name or visit.group, visit.when].append(place)
        table = pd.DataFrame(list(members), columns=["plot", "date"])
        table["polygons" if self.results.find("polygon") else "photos"] = list(map(len, members.values()))
        shares = estimate_columns([self.pooled(rows) for rows in members.values()], self.names)
        if not self.is_corrected:
            shares = shares[[f"{name}_percent" for name in self.names]]
        return pd.concat([table, shares], axis="columns")

    def _change(self) -> pd.DataFrame:
        rows = []
        for change in changes(self.visits, self.usable):
            before, after = self.pooled(change.before.rows), self.pooled(change.after.rows)
            gain = after.shares - before.shares
            values = {"percent_from": before.shares, "percent_to": after.shares, "change": gain}
            if self.is_corrected:  # each visit has its own points, so their errors are independent
                values["change_low"] = gain - np.hypot(after.shares - after.low, before.high - before.shares)
                values["change_high"] = gain + np.hypot(after.high - after.shares, before.shares - before.low)
            numbers = {
                f"{name}_{ending}": round(100 * shares[place], 3)
                for place, name in enumerate(self.names)
                for ending, shares in values.items()
            }
            rows.append(change.columns | numbers)
        return pd.DataFrame(rows).astype({"days": "Int64"})

    def _numbers(self, ending: str) -> np.ndarray:
        """(row, class), as fractions."""
        columns = [self.results.optional_numbers(f"{name}_percent{ending}") for name in self.names]
        return np.transpose(columns) / 100

    @cached_property
    def _cells(self) -> tuple[np.ndarray, ...]:
        areas, points = self.results.optional_numbers("area_m2"), self.results.optional_numbers("points")
        return self._numbers(""), self._numbers("_low"), self._numbers("_high"), areas, points

    def _mean(self, rows: Sequence[int]) -> Estimate:
        """Photos count alike, and parts of a mosaic by their area."""
        shares, low, high, areas, points = (values[list(rows)] for values in self._cells)
        weights = np.ones(len(rows)) if np.isnan(areas).any() else areas
        weights = weights / weights.sum()
        mean = weights @ shares
        below, above = (np.sqrt(weights**2 @ (end - shares) ** 2) for end in (low, high))
        return Estimate(mean, mean - below, mean + above, int(np.nansum(points)))


def plot_names(results: Table, visits: Sequence[Visit]) -> list[str]:
    """For each row: its plot; or else its paddock, or its polygon's name or number; or nothing."""
    others = ["" if visit.group in (ALL_PHOTOS, NO_PADDOCK) else visit.group for visit in visits]
    if results.find("polygon"):
        numbers = [number and f"polygon {number}" for number in results.text["polygon"]]
        titles = results.text[key] if (key := results.find("name", "title")) else numbers
        paddocks = others if results.get(PADDOCK) else [""] * len(visits)  # not the mosaic's folder
        others = [next(filter(None, names), "") for names in zip(paddocks, titles, numbers, strict=True)]
    return [visit.plot_name or other for visit, other in zip(visits, others, strict=True)]
