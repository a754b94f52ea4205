"""One run of `predict`: read what the tables say, estimate each photo, and lay out the results."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.biomass.corrections.bundle import Estimates
from quadrat.biomass.data.columns import is_cut_mass
from quadrat.biomass.data.cuts import with_framing
from quadrat.biomass.data.frame_size import FRAME, assumed_frame, table_frame
from quadrat.biomass.data.readings import HEIGHT_ROLE, Readings, find_height, read_heights, read_meters
from quadrat.biomass.data.units import UNIT_LABELS
from quadrat.biomass.estimator import Estimator, Observations
from quadrat.biomass.outputs.maps import write_maps
from quadrat.biomass.outputs.results import result_columns
from quadrat.biomass.outputs.submission import check_submittable, to_submission
from quadrat.biomass.record import ModelRecord
from quadrat.biomass.scale import NEEDS_FRAME
from quadrat.biomass.season.places import with_paddocks
from quadrat.biomass.season.summary import check_summary, summarise
from quadrat.errors import QuadratError
from quadrat.io.geo.polygons import read_polygons
from quadrat.io.tables.column_roles import NO_FILE
from quadrat.io.tables.columns import Name
from quadrat.io.tables.roles import column_option
from quadrat.io.tables.table import Table, read_table
from quadrat.messages import count, log
from quadrat.run.framing import FramedEntry, framing_columns
from quadrat.run.framing.sizes import Frame, given_frame
from quadrat.run.groups import polygon_names
from quadrat.run.maps import map_paths
from quadrat.run.rows import OK, OUTSIDE_RANGE, UNFAMILIAR, is_trusted, result_table
from quadrat.run.sources import Entry, tables_of
from quadrat.task.options import PredictOptions, SummaryOptions
from quadrat.task.outcome import Outcome


@dataclass(frozen=True)
class Run:
    """The photos of a run, and what came of them."""

    entries: list[FramedEntry]
    frame: Frame | None
    observed: Observations
    estimates: Estimates
    withheld: int


def predict(estimator: Estimator, entries: list[Entry], options: PredictOptions) -> Outcome:
    record = estimator.record
    summary = SummaryOptions(format=options.format, target=options.target, demand=options.demand)
    if options.format == "submission":
        check_submittable(record, [entry.name for entry in entries])
    if options.format in ("paddocks", "farm") or options.report:
        check_summary(entries, summary)
    polygons = read_polygons(options.polygons) if options.polygons else None
    if polygons:
        polygon_names(polygons.columns)  # it may have a question, or take up a --column
    maps = None
    if options.maps:
        suffixes = [".jpg"] * len(entries)
        maps = map_paths(
            entries, options.maps, suffixes, overwrite=options.overwrite, inputs=[options.polygons]
        )

    run = estimate(estimator, entries, options)
    numbers = result_columns(run.estimates, record, run.frame)
    totals = numbers[f"total_{record.units.reported}"].to_numpy()
    statuses = _statuses(run, totals, record)
    if maps:
        write_maps(estimator, run.entries, run.frame, run.observed, totals, maps)
    numbers = pd.concat([numbers, _frame_column(run, totals), framing_columns(run.observed.framings)], axis=1)
    table = result_table(run.entries, run.observed.photos, statuses, numbers, is_cut_mass)
    if polygons:
        table = with_paddocks(_as_results(table, entries), polygons, table, entries)

    arranged = None
    if options.format == "submission":
        arranged = to_submission(table)
    elif options.format:
        arranged = summarise(_as_results(table, entries), summary)
    return Outcome(table, run.entries, table["status"].tolist(), run.withheld, arranged)


def estimate(estimator: Estimator, entries: Sequence[Entry], options: PredictOptions) -> Run:
    record = estimator.record
    frame = _frame(entries, options.frame, record)
    readings = read_readings(entries, record)
    _name_unused_heights(entries, record)
    framed = with_framing(entries, options, frame)
    observed = estimator.observe(framed, frame, "Predicting")
    if asking := [status for status in observed.statuses if status.startswith(NEEDS_FRAME)]:
        log.warning("No estimate for %s: %s.", count(len(asking), "photo"), asking[0].partition(": ")[2])
    keeps_all = options.keep_unfamiliar or options.format == "submission"
    withheld = [status.startswith(UNFAMILIAR) and not keeps_all for status in observed.statuses]
    observed.masses[withheld] = np.nan
    return Run(framed, frame, observed, estimator.correct(observed, readings), sum(withheld))


def read_readings(entries: Sequence[Entry], record: ModelRecord) -> Readings:
    knows_ndvi = any("ndvi" in score.readings for score in record.meters)
    learned = read_meters(entries, record.height_columns, with_ndvi=knows_ndvi)
    return Readings(learned, read_heights(entries, record.local_height_columns))


def _frame(entries: Sequence[Entry], option: str | None, record: ModelRecord) -> Frame | None:
    frame = given_frame(option)
    if frame and not record.units.frame_cm:
        raise QuadratError(
            "The model does not know its own frame's size, so it cannot measure another. "
            "Train it with --frame."
        )
    for table in tables_of(entries):
        frame = table_frame(table, frame, record.frame)
        table.check()
    return (frame or assumed_frame(record.frame)) if record.units.frame_cm else None


def _name_unused_heights(entries: Sequence[Entry], record: ModelRecord) -> None:
    known = [*record.height_columns, *record.local_height_columns]
    for table in tables_of(entries):
        used = [find_height(table, names) for names in (record.height_columns, record.local_height_columns)]
        for column in table.all(HEIGHT_ROLE):
            if column.values and column not in used:
                remedy = "Cuts with that column can teach it."
                if known:
                    meter = Name.of(known[0]).text
                    option = column_option(f"{meter}_{column.unit or 'cm'}", column.header)
                    remedy += f" If it is by the same meter as {known[0]}, add {option}"
                log.warning(
                    "'%s' is not used, as the model has not learned that meter. %s", column.header, remedy
                )


def _statuses(run: Run, totals: np.ndarray, record: ModelRecord) -> list[str]:
    (low, high), unit = record.data.total_range, UNIT_LABELS[record.units.reported]
    statuses = []
    for status, total, fault in zip(run.observed.statuses, totals, run.estimates.reading_faults, strict=True):
        doubts = [fault] if fault else []
        if not low <= total <= high:
            doubts.append(f"the model learned from {low:.0f} to {high:.0f} {unit}")
        if doubts and is_trusted(status):
            start = f"{OUTSIDE_RANGE}: " if status == OK else f"{status}; "
            status = start + "; ".join(doubts)
        statuses.append(status)
    return statuses


def _frame_column(run: Run, totals: np.ndarray) -> pd.DataFrame:
    """The frame that each row's grams are for, unless the user's own table says it."""
    if not run.frame or any(table.all(FRAME) and not table.is_results for table in tables_of(run.entries)):
        return pd.DataFrame()
    sizes = [None if np.isnan(total) else f"{run.frame[0]:g}x{run.frame[1]:g}" for total in totals]
    return pd.DataFrame({"frame_cm": pd.Series(sizes, dtype="str")})


def _as_results(table: pd.DataFrame, entries: Sequence[Entry]) -> Table:
    """The `model` column marks it as Quadrat's own, in which a blank is no shorthand."""
    name = " + ".join(listing.name for listing in tables_of(entries))
    return read_table(table.assign(model=""), name=name or NO_FILE)
