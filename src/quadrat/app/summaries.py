"""The results that still hold, as tables and as a report."""

from pathlib import Path
from typing import Any

import pandas as pd

import quadrat
from quadrat.app.standing import Standing
from quadrat.app.wording import PageError

PHOTOS, TRIAL = "photos", "trial"


def titles(standing: Standing) -> dict[str, str]:
    """The tables on offer."""
    return {
        PHOTOS: "Photos",
        **({TRIAL: "Trial plots"} if _has_plots(standing) else {}),
        **standing.workflow.summaries,
    }


def table_named(standing: Standing, name: str) -> pd.DataFrame:
    if name not in titles(standing):
        raise PageError("There is no such table.")
    if name in (PHOTOS, TRIAL):
        return standing.results("photo" if name == PHOTOS else "plots").drop(columns="map", errors="ignore")
    with standing.about():
        return quadrat.summarise(_history(standing), name, **_options(standing))


def write_report(standing: Standing, path: Path) -> None:
    with standing.about():
        quadrat.report(_history(standing), path, photos=standing.paths, **_options(standing))


def _options(standing: Standing) -> dict[str, Any]:
    return standing.workflow.summary_options(standing.contents)


def _has_plots(standing: Standing) -> bool:
    return any(
        item.is_current and item.result and "plots" in item.result.tables for item in standing.items.values()
    )


def _history(standing: Standing) -> list[pd.DataFrame | Path]:
    """The project's results, after any earlier ones that the task takes."""
    earlier = [
        file.path
        for file in standing.contents.attachments
        if file.kind == "history" and file.kind in standing.workflow.attachments
    ]
    if earlier and not any(item.is_current for item in standing.items.values()):
        return [*earlier]
    return [*earlier, standing.results("plots" if _has_plots(standing) else "photo")]
