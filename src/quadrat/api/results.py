"""Summaries and reports of results that are already there."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from quadrat.api.loading import load
from quadrat.api.training import as_list
from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.models.model_folder import built_in_models
from quadrat.io.tables.joining import join_tables
from quadrat.io.tables.roles import table_options
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.task.interface import Task
from quadrat.task.model import Model
from quadrat.task.options import ColumnChoices, SummaryOptions
from quadrat.task.registry import all_tasks


def summarise(
    results: TableSource | Sequence[TableSource],
    format: str | None = None,
    *,
    columns: ColumnChoices | None = None,
    polygons: PathLike | None = None,
    target: str | None = None,
    demand: float | None = None,
) -> pd.DataFrame:
    """Summarise one table of results, or join several into one history.

    Args:
        results: What `predict` gave, as tables or files.
        format: Biomass: "paddocks" (the default) or "farm". Species and cover: "change".
        columns: The header of a table's column for a role, as in `{"paddock": "Block"}`.
        polygons: Biomass: the paddocks, for their areas.
        target: Biomass: kg/ha before and after grazing, such as "2800,1500".
        demand: Biomass: what the herd eats, in kg of dry matter a day.

    Returns:
        A row for each paddock and date, for each walk, or for each plot's change between visits.

    Example:
        >>> quadrat.summarise(["may.csv", "june.csv"], "farm", demand=3000)
    """
    options = SummaryOptions(format=format, polygons=polygons, target=target, demand=demand)
    with table_options(columns, None):
        task, tables = _read_results(results, options)
        task.check_format(format)
        return task.summarise(tables, options)


def report(
    results: TableSource | Sequence[TableSource] | Model[Any],
    path: PathLike,
    *,
    photos: PathLike | Mapping[str, Path] | None = None,
    columns: ColumnChoices | None = None,
    polygons: PathLike | None = None,
    target: str | None = None,
    demand: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write one HTML file on results, or on a model's training.

    Args:
        results: What `predict` gave, as tables or files; or a model, its folder or its name.
        path: The .html file to write.
        photos: The folder that the results' photo paths start from, or each photo's file by its name.
        columns: The header of a table's column for a role, as in `{"paddock": "Block"}`.
        polygons: Paddocks or plots, for their areas and outlines.
        target: Biomass: kg/ha before and after grazing, such as "2800,1500".
        demand: Biomass: what the herd eats, in kg of dry matter a day.
        overwrite: Allow replacing a file that is not an earlier report.

    Example:
        >>> quadrat.report("results.csv", "farm.html", target="2800,1500")
    """
    from quadrat.io.photos.folders import PhotoFinder
    from quadrat.reports.page import check_report, write_page
    from quadrat.reports.pictures import Finder
    from quadrat.task.training_page import training_page

    destination = check_report(path, overwrite)
    options = SummaryOptions(polygons=polygons, target=target, demand=demand)
    sources: list[Any] = [results] if isinstance(results, Model) else as_list(results)
    files = [Path(source) for source in sources if isinstance(source, str | Path)]
    folders = [Path(), *(file.parent for file in files)]
    if isinstance(photos, Mapping):
        find = Finder(folders, known=photos)
    else:
        given = [Path(photos)] if photos else []
        searches = [
            PhotoFinder(folder, is_given=bool(given)) for folder in given or dict.fromkeys(folders[1:])
        ]
        find = Finder([*given, *folders], searches=searches)
    if model := _as_model(sources):
        options.check("a training report", accepted=())
        write_page(training_page(model, find), destination, [model.label])
        return
    with table_options(columns, None):
        task, tables = _read_results(sources, options)
        joined = join_tables(tables)
        labels = [label for label in joined.text["model"].unique() if label] if joined.find("model") else []
        write_page(task.results_page(joined, find, options), destination, labels)


def task_of(predictions: TableSource) -> Task[Any]:
    """The task that is surest of these predictions."""
    is_folder = isinstance(predictions, str | Path) and Path(predictions).is_dir()
    source = Path(str(predictions)) if is_folder else read_table(predictions, (PHOTO, "sample_id"))
    return max(all_tasks(), key=lambda task: task.recognises(source))


def _as_model(sources: Sequence[Any]) -> Model[Any] | None:
    if len(sources) != 1 or isinstance(source := sources[0], pd.DataFrame):
        return None
    if isinstance(source, Model):
        return source
    if Path(source).is_dir():
        return load(source)
    return load(str(source)) if str(source) in built_in_models() else None


def _read_results(
    results: TableSource | Sequence[TableSource], options: SummaryOptions
) -> tuple[Task[Any], list[Table]]:
    sources = as_list(results)
    tables = [read_table(source) for source in sources]
    for table in tables:
        if not (table.find("photo") and table.find("status")):
            raise QuadratError(f"{table.name} is not a table from 'quadrat predict', without --format.")
    tasks = {task.name: task for task in map(task_of, sources)}
    if len(tasks) != 1:
        raise QuadratError(f"Give the results of one task, not of {' and '.join(tasks) or 'none'}.")
    (task,) = tasks.values()
    task.check(options)
    return task, tables
