"""Each plot's visits in the order of time, and the pairs of them between which change is measured."""

import calendar
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from quadrat.errors import QuadratError
from quadrat.messages import count, log
from quadrat.run.visits import Visit

_MONTHS = [name.lower() for name in calendar.month_abbr[1:]]
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


@dataclass(frozen=True)
class PlotVisit:
    plot: str
    when: str  # the day, or else a year or a round
    day: date | None
    rows: list[int]  # places in the list of visits that it came from


@dataclass(frozen=True)
class Change:
    before: PlotVisit
    after: PlotVisit

    @property
    def columns(self) -> dict[str, str | int | None]:
        """How a row of `--format change` starts."""
        first, last = self.before.day, self.after.day
        days = (last - first).days if first and last else None
        return {"plot": self.before.plot, "from": self.before.when, "to": self.after.when, "days": days}


def plot_histories(visits: Sequence[Visit], usable: Sequence[bool]) -> dict[str, list[PlotVisit]]:
    """By plot, its visits from first to last. Rows with no plot or no time are left out."""
    rows: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, (visit, is_usable) in enumerate(zip(visits, usable, strict=True)):
        if is_usable and visit.plot_name and visit.when:
            rows[visit.plot_name, visit.when].append(row)
    histories: dict[str, list[PlotVisit]] = defaultdict(list)
    for (plot, when), places in rows.items():
        histories[plot].append(PlotVisit(plot, when, visits[places[0]].day, places))
    return {plot: sorted(history, key=_place_in_time) for plot, history in histories.items()}


def changes(visits: Sequence[Visit], usable: Sequence[bool]) -> list[Change]:
    """Each plot's successive visits."""
    histories = plot_histories(visits, usable)
    pairs = [Change(*pair) for history in histories.values() for pair in pairwise(history)]
    if not pairs:
        raise QuadratError(f"Change needs two visits to one plot, and {_what_is_missing(visits, usable)}.")
    for pair in pairs:
        _check_order(pair)
    placed = sum(len(visit.rows) for history in histories.values() for visit in history)
    if left_out := len(visits) - placed:
        log.warning("Left out of the change: %s with no plot, no date or a flag.", count(left_out, "row"))
    if single := sum(len(history) == 1 for history in histories.values()):
        log.info("No change is given for %s with one visit.", count(single, "plot"))
    return pairs


def _place_in_time(visit: PlotVisit) -> tuple[int, ...]:
    """The year, or 0; and then the month and any other numbers, as in 'May 2024' or 'round 2'."""
    if visit.day:
        return visit.day.timetuple()[:3]
    year = _YEAR.search(visit.when)
    words = re.findall(r"[a-z]+", visit.when.lower())
    months = [_MONTHS.index(word[:3]) + 1 for word in words if word[:3] in _MONTHS]
    numbers = re.findall(r"\d+", _YEAR.sub(" ", visit.when))
    return (int(year[0]) if year else 0, *months, *map(int, numbers))


def _check_order(pair: Change) -> None:
    """A gain must never be given as a loss."""
    before, after = _place_in_time(pair.before), _place_in_time(pair.after)
    if after[: len(before)] == before or bool(before[0]) != bool(after[0]):
        raise QuadratError(
            f"Plot {pair.before.plot}: it is not clear whether '{pair.before.when}' or '{pair.after.when}' "
            "came first. Give a date column."
        )


def _what_is_missing(visits: Sequence[Visit], usable: Sequence[bool]) -> str:
    if not any(usable):
        return "no photo is usable"
    if not any(visit.plot_name for visit in visits):
        return "no photo has a plot. Give a table with the columns photo, plot and date"
    if not any(visit.when for visit in visits):
        return "no photo has a date. Give a date or a year column"
    return "no plot has usable photos of two dates"
