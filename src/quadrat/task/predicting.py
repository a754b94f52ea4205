"""One run of `predict`, for any task: check the request, measure, name the model, write the outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike, key_of
from quadrat.io.outputs.rule import check_replaceable
from quadrat.io.tables.results import check_output, write
from quadrat.io.tables.roles import table_options
from quadrat.io.tables.table import read_table
from quadrat.messages import count, log
from quadrat.run.sources import Entry
from quadrat.task.in_memory import Photos, listed
from quadrat.task.options import ColumnChoices, PredictOptions, SummaryOptions
from quadrat.task.outcome import Outcome
from quadrat.task.registry import task_named
from quadrat.vision.cache import working_folder

if TYPE_CHECKING:
    from quadrat.task.model import Model


def measure(
    model: Model[Any],
    photos: Photos,
    options: PredictOptions,
    columns: ColumnChoices | None = None,
    photo_folder: PathLike | None = None,
) -> Outcome:
    task = task_named(model.task)
    task.check(options)
    task.check_format(options.format)
    _check_effect(options)
    with (
        table_options(columns, photo_folder),
        listed(photos, task.roles) as entries,
        _maps_for_report(model, options) as scratch,
    ):
        _check_outputs(entries, options, task.companions.get(options.format or "", ()))
        wanted = replace(options, maps=scratch, overwrite=True) if scratch else options
        # After each small product, NumPy's threads spin on the cores that OpenVINO needs.
        with threadpool_limits(1 if model.runtime.engine == "openvino" else None, "blas"):
            outcome = model.measure_entries(entries, wanted)
        outcome = _naming_model(outcome, model.label, options.format not in task.fixed_formats)
        if options.report:
            _write_report(model, outcome, options, Path(options.report))
    if scratch:
        outcome = replace(outcome, results=outcome.results.drop(columns="map", errors="ignore"))
    if options.output:
        _write_tables(outcome, Path(options.output), options.overwrite)
    return outcome


def _check_effect(options: PredictOptions) -> None:
    for name, value in [("target", options.target), ("demand", options.demand)]:
        if value is not None and not options.report and options.format != "farm":
            raise QuadratError(f"--{name} has no effect without --report or --format farm.")
    if options.map_polygons and not options.maps:
        raise QuadratError("--map-polygons needs --maps and a GeoTIFF.")


def _check_outputs(entries: list[Entry], options: PredictOptions, companions: Sequence[str]) -> None:
    """Before the work, so that none is wasted."""
    if options.report:
        from quadrat.reports.page import check_report

        check_report(options.report, options.overwrite)
    if not options.output:
        return
    check_output(output := Path(options.output))
    inputs = [options.polygons, options.checklist, options.occurrences, options.points]
    inputs += [entry.path for entry in entries]
    inputs += {entry.listing.name for entry in entries if entry.listing}
    for file in (output, *(_beside(output, part) for part in companions)):
        check_replaceable(file, options.overwrite, inputs)


@contextmanager
def _maps_for_report(model: Model[Any], options: PredictOptions) -> Iterator[Path | None]:
    """A folder for maps that the report shows, and that nobody asked to keep."""
    if not (options.report and task_named(model.task).report_needs_maps) or options.maps:
        yield None
        return
    with working_folder(key_of(str(Path(options.report).resolve())), model.runtime.cache) as folder:
        yield folder


def _naming_model(outcome: Outcome, label: str, in_every_table: bool) -> Outcome:
    def named(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(model=label)

    arranged = (
        named(outcome.arranged) if in_every_table and outcome.arranged is not None else outcome.arranged
    )
    return replace(outcome, results=named(outcome.results), arranged=arranged)


def _write_report(model: Model[Any], outcome: Outcome, options: PredictOptions, path: Path) -> None:
    from quadrat.reports.page import write_page
    from quadrat.reports.pictures import Finder

    find = Finder([Path()], {entry.name: entry.path for entry in outcome.entries}, model.channels)
    summary = SummaryOptions(polygons=options.polygons, target=options.target, demand=options.demand)
    try:
        page = task_named(model.task).results_page(read_table(outcome.results), find, summary)
    except QuadratError as error:  # the results are worth more than their report
        log.warning("No report was written: %s", error)
    else:
        write_page(page, path, [model.label])
        log.info("Wrote the report to %s.", path)


def _write_tables(outcome: Outcome, output: Path, overwrite: bool) -> None:
    write(outcome.table, output, overwrite)
    log.info("Wrote the results for %s to %s.", count(len(outcome.statuses), "photo"), output)
    for part, table in outcome.companions.items():
        write(table, _beside(output, part), overwrite)
        log.info("Wrote the %s table to %s.", part, _beside(output, part))


def _beside(output: Path, part: str) -> Path:
    return output.with_stem(f"{output.stem}-{part}")
