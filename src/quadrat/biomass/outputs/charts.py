"""The chart of a season."""

import pandas as pd

from quadrat.reports.charts import GREEN, ORANGE, chart, date_axis


def cover_over_time(
    farm: pd.DataFrame, paddocks: pd.DataFrame, unit: str = "kg_ha", residual: float | None = None
) -> str:
    """The farm's cover with its interval, over a faint line for each paddock. Both tables are summaries."""
    total = f"total_{unit}"
    farm, paddocks = _dated(farm), _dated(paddocks)
    with chart(3.8) as drawing:
        axes = drawing.axes
        for number, (_, visits) in enumerate(paddocks.groupby("paddock")):
            label = None if number else "paddocks"
            axes.plot(visits["date"], visits[total], ".-", color="#a9b4aa", linewidth=0.8, label=label)
        axes.fill_between(
            farm["date"], farm[f"{total}_low"], farm[f"{total}_high"], color=GREEN, alpha=0.15, linewidth=0
        )
        axes.plot(farm["date"], farm[total], "o-", color=GREEN, linewidth=2.5, label="farm")
        if residual:
            axes.axhline(residual, linestyle="--", color=ORANGE, label="residual")
        axes.set(ylabel="kg DM/ha" if unit == "kg_ha" else "g DM", ylim=0)
        date_axis(axes)
        drawing.figure.legend(loc="outside upper center", ncols=3)
    return drawing.source


def _dated(summary: pd.DataFrame) -> pd.DataFrame:
    days = pd.to_datetime(summary["date"], format="%Y-%m-%d", errors="coerce")
    return summary.assign(date=days).dropna(subset="date")
