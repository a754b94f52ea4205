"""What the page is told: the state of the whole task, of one photo, and of the jobs."""

from dataclasses import asdict
from typing import Any

from quadrat.app import summaries
from quadrat.app.attaching import KINDS
from quadrat.app.fields import CORNER_COLUMNS, CORNERS, Field, corners_in
from quadrat.app.guards import LARGEST_UPLOAD
from quadrat.app.intake import PHOTO_SUFFIXES
from quadrat.app.jobs import Job
from quadrat.app.project.attachments import Attachment
from quadrat.app.project.photos import CARRIED
from quadrat.app.project.results import Row
from quadrat.app.snapshot import Item, Snapshot
from quadrat.app.teaching import base_of
from quadrat.app.wording import explained, for_page
from quadrat.app.workbench import Workbench
from quadrat.app.workflows import WORKFLOWS
from quadrat.io.files import key_of
from quadrat.io.tables import sheets as table_files
from quadrat.run.rows import OK

_SHORT_KEY = 10
View = dict[str, Any]


def state(bench: Workbench, snapshot: Snapshot) -> View:
    workflow, contents, folder = snapshot.workflow, snapshot.contents, bench.project.folder
    origins = bench.project.models.origins()
    return {
        "project": {"name": folder.name, "folder": str(folder)},
        "uploads": {
            "largest": LARGEST_UPLOAD,
            "photos": sorted(PHOTO_SUFFIXES),
            "tables": sorted(table_files.SUFFIXES),
        },
        "tasks": [{"task": other.task, "title": other.title} for other in WORKFLOWS.values()],
        "task": workflow.task,
        "screens": workflow.screens,
        "tools": workflow.tools,
        "tables": summaries.titles(snapshot),
        "fields": [_field(field) for field in snapshot.fields],
        "settingFields": [_field(field) for field in snapshot.settings],
        "settings": contents.settings,
        "settingValues": workflow.setting_values(contents),
        "paddockAreas": {
            name: {"value": typed, "problem": snapshot.area_problems.get(name)}
            for name, typed in contents.paddock_areas.items()
        },
        "settingProblems": snapshot.setting_problems,
        "model": snapshot.model_name,
        "models": [
            {"name": name, "place": offer.place, "origin": asdict(origins[name]) if name in origins else None}
            for name, offer in bench.catalogue.offers().items()
            if offer.task == workflow.task
        ],
        "training": {
            "verb": workflow.teaching,
            "text": snapshot.training_set.text,
            "isEnough": snapshot.training_set.is_enough,
            "base": base_of(bench, snapshot) if snapshot.training_set.needs_base else "",
        },
        "attachments": [attachments(kind, contents.attachments) for kind in workflow.attachments],
        "photos": [card(item, snapshot) for item in snapshot.items.values()],
        "otherPhotos": len(contents.photos) - len(snapshot.items),
    }


def _field(field: Field) -> View:
    return {
        "name": field.name,
        "label": field.label,
        "kind": field.kind,
        "unit": field.unit,
        "hint": field.default or field.hint,
        "panel": field.panel,
        "choices": field.choices,
        "appliesTo": field.applies_to,
        "isInput": field.is_input,
        "isCommon": field.is_common,
    }


def attachments(kind: str, files: list[Attachment], photo: int | None = None) -> View:
    found = [
        {"id": file.id, "name": file.path.name} for file in files if (file.kind, file.photo) == (kind, photo)
    ]
    return {"kind": kind, "title": KINDS[kind].title, "about": KINDS[kind].about, "files": found}


def card(item: Item, snapshot: Snapshot) -> View:
    photo, result = item.photo, item.result
    pictures_key = key_of(photo.digest, item.order.options) if photo.is_mosaic else photo.digest
    view: View = {
        "id": photo.id,
        "name": photo.name,
        "size": photo.size,
        "isMosaic": photo.is_mosaic,
        "version": pictures_key[:_SHORT_KEY],
        "fields": {name: value for name, value in photo.fields.items() if not name.startswith(CARRIED)},
        "problems": item.problems,
        "state": "current" if item.is_current else "stale" if result else "new",
        "corners": _corners(item),
    }
    if result:
        headline, row = snapshot.workflow.headline(result), result.rows[0]
        view["headline"] = headline and vars(headline)
        view["doubt"] = "" if row["status"] == OK else row["status"]
        view["inputs"] = result.inputs[:_SHORT_KEY]
        view["framing"] = row.get("framing")
    return view


def _corners(item: Item) -> list[tuple[float, float]] | None:
    """The user's, or else those that were found."""
    if typed := item.values.get(CORNERS.name):
        return corners_in(typed)
    row: Row = item.result.rows[0] if item.result else {}
    if row.get("framing") != "found":
        return None
    return corners_in(" ".join(str(row[name]) for name in CORNER_COLUMNS))


def photo_details(item: Item, snapshot: Snapshot) -> View:
    contents, photo, result = snapshot.contents, item.photo, item.result
    row: Row = result.rows[0] if result else {}
    return {
        "id": photo.id,
        "inputs": result.inputs[:_SHORT_KEY] if result else "",
        "shares": [vars(share) for share in snapshot.workflow.shares(result)] if result else [],
        "model": row.get("model"),
        "notes": row.get("note"),
        "area": row.get("area_m2"),
        "mapClasses": result.tables.get("classes") if result and row.get("map") else None,
        "plotRows": result.tables.get("plots", []) if result else [],
        "attachments": [
            attachments(kind, contents.attachments, photo.id) for kind in ("field_book", "plots")
        ],
        "labelsVersion": _labels_version(item, snapshot),
        "carried": photo.carried,
        "classes": [vars(known) for known in contents.classes.values()],
        "points": [vars(point) for point in contents.points.get(photo.id, [])],
        "speciesList": contents.species_lists.get(photo.id),
        "plants": [vars(plant) for plant in contents.plants if plant.photo == photo.id],
    }


def _labels_version(item: Item, snapshot: Snapshot) -> str:
    """Changes whenever the map of the clicked points could."""
    training_set = snapshot.training_set
    start = snapshot.model_name if training_set.needs_base else None
    return key_of([order.points for order in training_set.orders], start, item.order.key)


def job_view(job: Job) -> View:
    return {
        "id": job.id,
        "title": job.title,
        "state": job.state,
        "step": job.step,
        "fraction": job.fraction,
        "notes": [for_page(note) for note in job.notes] if job.state in ("done", "failed") else [],
        "result": job.result,
        **(explained(job.error) if job.error else {}),
    }
