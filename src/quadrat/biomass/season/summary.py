"""Results as `--format paddocks` or `--format farm`."""

from collections.abc import Sequence

import pandas as pd

from quadrat.biomass.season.budget import Budget
from quadrat.biomass.season.farm import farm_table
from quadrat.biomass.season.paddocks import paddock_table, paddock_visits, unit_of
from quadrat.biomass.season.places import read_areas, read_grazing, with_paddocks
from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.geo.polygons import read_polygons
from quadrat.io.tables.table import Table, read_table
from quadrat.run.sources import Entry
from quadrat.run.visits import column_of, read_visits
from quadrat.task.options import SummaryOptions


def summarise(results: Table, options: SummaryOptions) -> pd.DataFrame:
    budget, unit = Budget.of(options), unit_of(results)
    if options.format == "submission":
        raise QuadratError("A submission comes from 'quadrat predict', not from a summary.")
    if options.format == "farm" and unit != "kg_ha":
        raise QuadratError("A farm's cover needs results in kg/ha, from a model that knows its frame's size.")
    visits = paddock_visits(in_polygons(results, options.polygons), needs_areas=options.format == "farm")
    table = farm_table(visits, budget) if options.format == "farm" else paddock_table(visits, unit)
    models = results.columns["model"].values if "model" in results.columns else []
    return table.assign(model=", ".join(map(str, models))) if models else table


def in_polygons(results: Table, polygons: PathLike | None) -> Table:
    """With paddocks and their areas from the polygons, if there are any."""
    if not polygons:
        return results
    rows = results.cells.rename(columns=results.headers)
    placed = with_paddocks(results, read_polygons(polygons), rows)
    return read_table(placed if "model" in placed else placed.assign(model=""), name=results.name)


def check_summary(entries: Sequence[Entry], options: SummaryOptions) -> None:
    """Read what a summary will need of the tables, so that a fault in them costs no measuring."""
    Budget.of(options)
    read_visits(entries)
    column_of(entries, read_grazing)
    column_of(entries, lambda table: read_areas(table, needed=options.format == "farm"))
