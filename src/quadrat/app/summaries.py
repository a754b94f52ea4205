"""The results that still hold, as tables and as a report."""

from pathlib import Path

import pandas as pd

import quadrat
from quadrat.app.snapshot import Item, Snapshot
from quadrat.app.wording import PageError

PHOTOS, TRIAL = "photos", "trial"


def titles(snapshot: Snapshot) -> dict[str, str]:
    """The tables on offer."""
    trial = {TRIAL: "Trial plots"} if _trials(snapshot) else {}
    return {PHOTOS: "Photos", **trial, **snapshot.workflow.summaries}


def table_named(snapshot: Snapshot, name: str) -> pd.DataFrame:
    if name not in titles(snapshot):
        raise PageError("There is no such table.")
    if name in (PHOTOS, TRIAL):
        return snapshot.results("photo" if name == PHOTOS else "plots").drop(columns="map", errors="ignore")
    with snapshot.page_errors():
        return snapshot.workflow.summarise(_history(snapshot), name, snapshot.contents)


def write_report(snapshot: Snapshot, path: Path) -> None:
    options = snapshot.workflow.report_options(snapshot.contents)
    outlines = {item.order.files["polygons"] for item in _trials(snapshot)}
    if len(outlines) == 1:  # the report draws one set of plots, over every flight
        options["polygons"] = outlines.pop()
    with snapshot.page_errors():
        quadrat.report(_history(snapshot), path, photos=snapshot.paths, **options)


def _trials(snapshot: Snapshot) -> list[Item]:
    """The mosaics that were measured plot by plot."""
    return [item for item in snapshot.current if item.result and "plots" in item.result.tables]


def _history(snapshot: Snapshot) -> list[pd.DataFrame | Path]:
    """Any earlier results that the task takes, and the project's. A trial's plots stand for its mosaic."""
    tables: list[pd.DataFrame | Path] = [
        file.path
        for file in snapshot.contents.attachments
        if file.kind == "history" and file.kind in snapshot.workflow.attachments
    ]
    if trials := _trials(snapshot):
        tables.append(snapshot.results("plots", trials))
    whole = [item for item in snapshot.current if item not in trials]
    return [*tables, snapshot.results("photo", whole)] if whole or not tables else tables
