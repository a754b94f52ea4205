"""The report's plots over time: each class's share, richness and Shannon diversity."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import Legend
from quadrat.cover.outputs.overlay import colour_key
from quadrat.cover.outputs.visits import Visits
from quadrat.cover.trial.indices import is_plant
from quadrat.errors import QuadratError
from quadrat.reports import charts
from quadrat.reports.page import Section, number
from quadrat.run.change import PlotVisit

_TITLE = "Plots over time"
_CHARTED = 60  # visits
_PRESENT = 0.005  # the least share that counts as present, as any map has a few stray pixels


def diversity(shares: NDArray[np.float64]) -> tuple[int, float]:
    """The number of classes that are present, and Shannon's index of their shares."""
    present = shares[shares >= _PRESENT]
    parts = present / (present.sum() or 1)
    return len(present), float(parts @ np.log(1 / parts))


def history_sections(visits: Visits, legend: Legend) -> list[Section]:
    try:
        histories = visits.histories()
    except QuadratError as error:  # the rest of the report does not need to know what a plot is
        return [Section(_TITLE, str(error))]
    if not histories:
        return []
    each = [visit for history in histories.values() for visit in history]
    shares = np.array([visits.pooled(visit.rows).shares for visit in each])
    is_alive = np.array([is_plant(name) for name in visits.names])
    figures = [diversity(found[is_alive]) for found in shares]

    table = [["plot", "date", *(f"{name} %" for name in visits.names), "richness", "Shannon"]]
    for visit, found, (richness, shannon) in zip(each, shares, figures, strict=True):
        percents = [number(100 * share, ".1f") for share in found]
        table.append([visit.plot, visit.when, *percents, str(richness), f"{shannon:.2f}"])
    about = f"Richness and Shannon diversity count the classes that cover {_PRESENT:.1%} or more"
    if left_out := [name for name, alive in zip(visits.names, is_alive, strict=True) if not alive]:
        about += f", leaving out {', '.join(left_out)}"
    key = colour_key(legend)
    by_class = dict(zip(visits.names, 100 * shares[:_CHARTED].T, strict=True))
    names = [f"{visit.plot} · {visit.when}" for visit in each[:_CHARTED]]
    chart = charts.stacked(names, by_class, key, "% of the area")
    cut = f" The chart shows the first {_CHARTED} visits." if len(each) > _CHARTED else ""
    sections = [Section(_TITLE, f"{about}.{cut}", chart, table, key=key)]
    if is_alive.sum() > 1 and all(visit.day for visit in each):
        curves = _curves(each, [shannon for _, shannon in figures])
        sections.append(Section("Diversity over time", chart=charts.over_time(curves, "Shannon diversity")))
    return sections


def _curves(
    visits: Sequence[PlotVisit], values: Sequence[float]
) -> Mapping[str, tuple[list[object], list[float]]]:
    curves: dict[str, tuple[list[object], list[float]]] = {}
    for visit, value in zip(visits, values, strict=True):
        days, so_far = curves.setdefault(visit.plot, ([], []))
        days.append(visit.day)
        so_far.append(value)
    return curves
