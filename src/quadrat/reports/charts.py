"""Charts as SVG, sized to be legible on a phone."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

GREEN, ORANGE = "#4c9a52", "#c2570c"
_STYLE: Any = {
    "font.size": 11,
    "text.parse_math": False,  # users' names stay text
    "svg.fonttype": "none",  # so that the browser's fonts show every script
    "svg.hashsalt": "",  # the same results give the same file
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_LABEL_WIDTH, _LABEL_LINES = 26, 4  # in characters, and lines
_MOST_IN_LEGEND = 10


class Chart:
    def __init__(self, height: float) -> None:
        self.figure = Figure((5.4, height), layout="constrained")
        self.axes = self.figure.add_subplot()
        self.source = ""


@contextmanager
def chart(height: float = 4.0) -> Iterator[Chart]:
    """Draw on its `axes` inside the block. Afterwards its `source` is a data URI."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # of glyphs that it lacks
        yield (drawing := Chart(height))
        drawing.figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    drawing.source = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def named_rows(axes: Any, names: Sequence[str]) -> np.ndarray:
    """Label a row for each name. Long names wrap, and the figure grows to hold them."""
    labels = [_wrapped(name) for name in names]
    extra_lines = max(map(len, labels), default=1) - 1
    axes.figure.set_figheight(axes.figure.get_figheight() + 0.17 * extra_lines * len(names))
    axes.set_yticks(range(len(names)), ["\n".join(lines) for lines in labels])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    return np.arange(len(names))


def _wrapped(name: str) -> list[str]:
    lines = textwrap.wrap("".join(filter(str.isprintable, name)), _LABEL_WIDTH) or [""]
    if len(lines) <= _LABEL_LINES:
        return lines
    return [lines[0], "…", *lines[2 - _LABEL_LINES :]]  # names differ most at their ends


def over_time(
    series: Mapping[str, tuple[Any, Any]], unit: str, colours: Mapping[str, str] | None = None
) -> str:
    """Each series is its dates and its values."""
    with chart(3.6) as drawing:
        lines = [
            drawing.axes.plot(*points, "o-", markersize=4, color=(colours or {}).get(name))[0]
            for name, points in series.items()
        ]
        drawing.axes.set_ylabel(unit)
        date_axis(drawing.axes)
        if 1 < len(series) <= _MOST_IN_LEGEND:
            labels = ["\n".join(_wrapped(name)) for name in series]
            drawing.figure.legend(lines, labels, loc="outside lower center", ncols=2, fontsize=9)
    return drawing.source


def date_axis(axes: Any) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=6)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def wedge(
    names: Sequence[str], means: Any, low: Any, high: Any, target: Sequence[float] | None, unit: str
) -> str:
    with chart(1.3 + 0.32 * len(names)) as drawing:
        rows = named_rows(drawing.axes, names)
        drawing.axes.barh(
            rows, means, color=GREEN, xerr=[means - low, high - means], ecolor="#243", capsize=3
        )
        if target:
            ends = [0, len(names) - 1] if len(names) > 1 else [-0.5, 0.5]
            drawing.axes.plot(target, ends, "--", color=ORANGE, linewidth=2, label="target")
            drawing.figure.legend(loc="outside upper right")
        drawing.axes.set_xlabel(unit)
    return drawing.source


def stacked(names: Sequence[str], shares: Mapping[str, Any], colours: Mapping[str, str], unit: str) -> str:
    with chart(0.9 + 0.3 * len(names)) as drawing:
        rows, left = named_rows(drawing.axes, names), np.zeros(len(names))
        for name, values in shares.items():
            drawing.axes.barh(rows, np.nan_to_num(values), left=left, color=colours[name])
            left = left + np.nan_to_num(values)
        drawing.axes.set_xlabel(unit)
    return drawing.source


def positions(latitudes: Any, longitudes: Any, values: Any, unit: str) -> str:
    """In metres from the photos' middle. A hollow point has no value."""
    east = ((longitudes - longitudes[0] + 180) % 360) * 111_320 * np.cos(np.radians(latitudes.mean()))
    east, north, known = east - east.mean(), (latitudes - latitudes.mean()) * 111_000, ~np.isnan(values)
    with chart() as drawing:
        drawing.axes.scatter(east[~known], north[~known], facecolors="none", edgecolors="grey")
        points = drawing.axes.scatter(
            east[known], north[known], c=values[known], s=60, cmap="YlGn", edgecolors="#243"
        )
        drawing.figure.colorbar(points, label=unit)
        drawing.axes.set(xlabel="metres east", ylabel="metres north")
        drawing.axes.set_aspect("equal", "datalim")
        drawing.axes.xaxis.set_major_locator(MaxNLocator(5))
    return drawing.source


def against(series: Mapping[str, tuple[Any, Any]], unit: str) -> str:
    """Each series is its measured and its predicted values."""
    with chart(4.8) as drawing:
        points = [drawing.axes.scatter(*pair, s=22, alpha=0.75) for pair in series.values()]
        top = 1.05 * np.nanmax([np.nanmax(values) for pair in series.values() for values in pair]) or 1
        drawing.axes.plot([0, top], [0, top], color="grey", linewidth=1)
        drawing.axes.set(
            xlim=(0, top), ylim=(0, top), xlabel=f"measured, {unit}", ylabel=f"predicted, {unit}"
        )
        if len(series) > 1:
            drawing.axes.legend(points, series, fontsize=9)
    return drawing.source


def curves(log: pd.DataFrame) -> str:
    with chart(3.4) as drawing:
        for number, (_, epochs) in enumerate(log.groupby("network") if "network" in log else [("", log)]):
            for column, colour, name in [
                ("loss", GREEN, "training"),
                ("validation_loss", ORANGE, "validation"),
            ]:
                if column in epochs:
                    drawing.axes.plot(
                        epochs["epoch"], epochs[column], color=colour, label=None if number else name
                    )
        drawing.axes.set(xlabel="epoch", ylabel="loss", ylim=0)
        drawing.axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        drawing.axes.legend()
    return drawing.source
