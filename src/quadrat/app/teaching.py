"""The job that makes a model from the user's labels, or makes it again."""

from dataclasses import replace
from typing import Any

from quadrat.app.jobs import Job
from quadrat.app.measuring import in_page_words, ready_model
from quadrat.app.project.models import Origin
from quadrat.app.snapshot import Snapshot
from quadrat.app.wording import PageError
from quadrat.app.workbench import Workbench
from quadrat.app.workflows.base import Workflow


def base_of(bench: Workbench, snapshot: Snapshot, name: str | None = None) -> str:
    """Labels are always given to the first model, so that none counts twice."""
    name = name or snapshot.model_name
    origin = bench.project.models.origins().get(name)
    return origin.base if origin else name


def teach(
    bench: Workbench, workflow: Workflow[Any], job: Job, *, name: str, is_redo: bool, is_confirmed: bool
) -> None:
    """The new model becomes the chosen one, unless it is worse than the one that it started from."""
    snapshot = bench.snapshot(workflow)
    if not is_redo:
        bench.catalogue.check_new_name(name)
    elif name not in bench.project.models.origins():
        raise PageError(f"'{name}' was not made in this project, so it cannot be made again.")
    training_set = replace(snapshot.training_set, is_confirmed=is_confirmed)
    base_name = base_of(bench, snapshot, name if is_redo else None) if training_set.needs_base else ""
    labelled = [snapshot.item(order.photo.id) for order in training_set.orders]
    snapshot.check_fields(labelled)
    if not training_set.is_enough:
        raise PageError(training_set.text)

    base = ready_model(bench, snapshot, job, base_name) if base_name else None
    with in_page_words(labelled, snapshot, job):
        trained = workflow.teach(base, training_set, snapshot.contents, bench.hardware)
    job.watch("Saving", 0, 0)
    if is_redo and name not in bench.project.models.origins():
        return  # it was deleted meanwhile
    trained.model.save(bench.project.models.folder / name, overwrite=is_redo)
    summary = trained.summary | {"is_better": trained.is_better}
    bench.project.models.record(name, Origin(base_name, summary))
    if trained.is_better:
        bench.choose_model(workflow, name)
    elif snapshot.model_name == name:
        bench.choose_model(workflow, base_name)
