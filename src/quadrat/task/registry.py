"""The tasks, by name. Each is imported when it is first needed."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from quadrat.errors import QuadratError, suggest

if TYPE_CHECKING:
    from quadrat.task.interface import Task

TASKS = {
    "biomass": "quadrat.biomass.task:BiomassTask",
    "species": "quadrat.species.task:SpeciesTask",
    "cover": "quadrat.cover.task:CoverTask",
}


def task_named(name: str) -> Task[Any]:
    if name not in TASKS:
        raise QuadratError(f"There is no task '{name}'. {suggest(name, TASKS)}")
    return resolve_name(TASKS[name])()


def all_tasks() -> Iterator[Task[Any]]:
    return map(task_named, TASKS)
