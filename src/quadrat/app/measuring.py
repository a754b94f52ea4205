"""The jobs that run a model: measuring whatever is due, and drawing a map."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

import quadrat
from quadrat.app.jobs import Job
from quadrat.app.project.results import Result, Tables
from quadrat.app.snapshot import Item, Snapshot
from quadrat.app.wording import PageError, for_page
from quadrat.app.workbench import Workbench
from quadrat.app.workflows.base import Workflow
from quadrat.io.files import atomic, key_of
from quadrat.messages import count
from quadrat.task.model import Model

_BATCH = 24  # photos whose results are saved, and shown, together


def measure(bench: Workbench, workflow: Workflow[Any], job: Job) -> None:
    """A batch that is refused does not hold up the others. The job fails with its message at the end."""
    snapshot = bench.snapshot(workflow)
    due = [item for item in snapshot.items.values() if item.is_due]
    model, done, refusals = ready_model(bench, snapshot, job), 0, []
    try:
        for batch in _batches(due, snapshot.is_pooled):
            job.begin_part(done / len(due), (done + len(batch)) / len(due))
            try:
                _measure_batch(bench, snapshot, model, batch, job)
            except PageError as error:
                refusals.append(error)
            done += len(batch)
    finally:
        bench.project.results.remove_unused_maps()
    if unfit := sum(not item.inputs for item in snapshot.items.values()):
        job.notes.append(f"Passed over: {count(unfit, 'photo')} with a field to mend.")
    if refusals:
        raise refusals[0]


def _measure_batch(
    bench: Workbench, snapshot: Snapshot, model: Model[Any], batch: Sequence[Item], job: Job
) -> None:
    project, workflow = bench.project, snapshot.workflow
    with in_page_words(batch, snapshot, job):
        measured = workflow.measure(model, [item.order for item in batch], project.results.new_maps_folder())
    results = {
        item.photo.id: Result(item.inputs, _to_keep(tables, item, project.folder))
        for item, tables in zip(batch, measured, strict=True)
    }
    project.results.save(workflow.task, results)


def ready_model(bench: Workbench, snapshot: Snapshot, job: Job, name: str | None = None) -> Model[Any]:
    """The chosen model or the named one, with anything that it needs downloaded."""
    offer = snapshot.checked_offer()
    job.watch("Opening the model", 0, 0)
    model = bench.catalogue.open(bench.catalogue.offer(name) if name else offer)
    quadrat.fetch(model)  # here, where a stalled download can be cancelled
    job.watch("Starting the model", 0, 0)
    return model


@contextmanager
def in_page_words(items: Sequence[Item], snapshot: Snapshot, job: Job) -> Iterator[None]:
    """Have the errors and the warnings of the work inside name these photos as the page does."""
    try:
        with snapshot.page_errors([item.photo for item in items]):
            yield
    finally:
        job.notes[:] = dict.fromkeys(
            for_page(note, snapshot.file_names, snapshot.labels) for note in job.notes
        )


def _batches(items: Sequence[Item], is_pooled: bool) -> Iterator[Sequence[Item]]:
    alike: dict[object, list[Item]] = {}
    for item in items:
        order = item.order
        is_alone = item.photo.is_mosaic or order.points
        alike.setdefault(item.photo.id if is_alone else repr((order.options, order.files)), []).append(item)
    for group in alike.values():
        yield from batched(group, len(group) if is_pooled else _BATCH, strict=False)


def _to_keep(tables: Tables, item: Item, project: Path) -> Tables:
    for row in (row for rows in tables.values() for row in rows):
        for name in ("status", "note"):
            if row.get(name):
                row[name] = for_page(row[name], {item.photo.path: item.photo.name})
        if row.get("map"):
            row["map"] = Path(row["map"]).relative_to(project).as_posix()
    return tables


def overlay_file(bench: Workbench, item: Item, options: dict[str, Any]) -> Path:
    """Its key lies beside it, as JSON."""
    return bench.project.cache / "overlays" / f"{key_of(item.inputs, options)}.png"


def draw_overlay(
    bench: Workbench, workflow: Workflow[Any], photo: int, options: dict[str, Any], job: Job
) -> None:
    snapshot = bench.snapshot(workflow)
    item = snapshot.item(photo)
    model = ready_model(bench, snapshot, job)
    with in_page_words([item], snapshot, job):
        overlay = workflow.overlay(model, item.order, options)
    job.notes.clear()  # measuring has said it all
    file = overlay_file(bench, item, options)
    with atomic(file.with_suffix(".json"), durable=False) as scratch:
        scratch.write_text(json.dumps(overlay.key), encoding="utf-8")
    with atomic(file, durable=False) as scratch:
        overlay.image.save(scratch, compress_level=1)
