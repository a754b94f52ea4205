"""The job that makes a model from the user's labels, or makes it again."""

from dataclasses import replace
from typing import Any

from quadrat.app.jobs import Job
from quadrat.app.measuring import ready_model, speaking_of
from quadrat.app.project.models import Origin
from quadrat.app.standing import Standing
from quadrat.app.wording import PageError
from quadrat.app.workbench import Workbench
from quadrat.app.workflows.base import Workflow


def base_of(bench: Workbench, standing: Standing, name: str | None = None) -> str:
    """Labels are always given to the first model, so that none counts twice."""
    name = name or standing.model_name
    origin = bench.project.models.origins().get(name)
    return origin.base if origin else name


def teach(
    bench: Workbench, workflow: Workflow[Any], job: Job, *, name: str, is_redo: bool, is_confirmed: bool
) -> None:
    """The new model becomes the chosen one, unless it is worse than the one that it started from."""
    standing = bench.standing(workflow)
    if not is_redo:
        bench.shelf.check_new_name(name)
    elif name not in bench.project.models.origins():
        raise PageError(f"'{name}' was not made in this project, so it cannot be made again.")
    lesson = replace(standing.lesson, is_confirmed=is_confirmed)
    base_name = base_of(bench, standing, name if is_redo else None) if lesson.needs_base else ""
    labelled = [standing.item(order.photo.id) for order in lesson.orders]
    standing.check_fields(labelled)
    if not lesson.is_enough:
        raise PageError(lesson.text)

    base = ready_model(bench, standing, job, base_name) if base_name else None
    with speaking_of(labelled, standing, job):
        taught = workflow.teach(base, lesson, standing.contents, bench.hardware)
    job.watch("Saving", 0, 0)
    taught.model.save(bench.project.models.folder / name, overwrite=is_redo)
    summary = taught.summary | {"is_better": taught.is_better}
    bench.project.models.record(name, Origin(base_name, summary))
    if taught.is_better:
        bench.choose_model(workflow, name)
    elif standing.model_name == name:
        bench.choose_model(workflow, base_name)
