"""From results, or a model, to the page for it."""

from collections.abc import Sequence
from pathlib import Path

from quadrat.biomass.outputs import page as biomass
from quadrat.cover.outputs import page as cover
from quadrat.errors import QuadratError
from quadrat.io.table import Table
from quadrat.reports import training
from quadrat.reports.page import write_page
from quadrat.reports.pictures import Finder
from quadrat.run.model import Model
from quadrat.species.outputs import page as species


def write_report(
    source: Model | tuple[str, Table], path: Path, find: Finder, target: Sequence[float] | None
) -> None:
    """`source` is a model, or a task and its results."""
    if isinstance(source, Model):
        page = training.page(source, find)
    elif not (source[1].find("photo") and source[1].find("status")):
        raise QuadratError(f"{source[1].name} is not a table from 'quadrat predict', without --format.")
    elif source[0] == "biomass":
        page = biomass.page(source[1], find, target)
    else:
        page = (species if source[0] == "species" else cover).page(source[1], find)
    write_page(page, path)
