"""The results that still hold, as tables and as a report."""

from pathlib import Path

import pandas as pd

import quadrat
from quadrat.app.standing import Item, Standing
from quadrat.app.wording import PageError

PHOTOS, TRIAL = "photos", "trial"


def titles(standing: Standing) -> dict[str, str]:
    """The tables on offer."""
    trial = {TRIAL: "Trial plots"} if _trials(standing) else {}
    return {PHOTOS: "Photos", **trial, **standing.workflow.summaries}


def table_named(standing: Standing, name: str) -> pd.DataFrame:
    if name not in titles(standing):
        raise PageError("There is no such table.")
    if name in (PHOTOS, TRIAL):
        return standing.results("photo" if name == PHOTOS else "plots").drop(columns="map", errors="ignore")
    with standing.about():
        return standing.workflow.summarise(_history(standing), name, standing.contents)


def write_report(standing: Standing, path: Path) -> None:
    options = standing.workflow.report_options(standing.contents)
    outlines = {item.order.files["polygons"] for item in _trials(standing)}
    if len(outlines) == 1:  # the report draws one set of plots, over every flight
        options["polygons"] = outlines.pop()
    with standing.about():
        quadrat.report(_history(standing), path, photos=standing.paths, **options)


def _trials(standing: Standing) -> list[Item]:
    """The mosaics that were measured plot by plot."""
    return [item for item in standing.current if item.result and "plots" in item.result.tables]


def _history(standing: Standing) -> list[pd.DataFrame | Path]:
    """Any earlier results that the task takes, and the project's. A trial's plots stand for its mosaic."""
    tables: list[pd.DataFrame | Path] = [
        file.path
        for file in standing.contents.attachments
        if file.kind == "history" and file.kind in standing.workflow.attachments
    ]
    if trials := _trials(standing):
        tables.append(standing.results("plots", trials))
    whole = [item for item in standing.current if item not in trials]
    return [*tables, standing.results("photo", whole)] if whole or not tables else tables
