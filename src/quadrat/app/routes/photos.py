"""Photos: adding, describing and removing them, and their pictures and maps."""

import json
from typing import Any

import flask
from pydantic import BaseModel

from quadrat.app import pictures, views
from quadrat.app.guards import LARGEST_UPLOAD
from quadrat.app.intake import settle_dates, take_in
from quadrat.app.measuring import draw_overlay, overlay_file
from quadrat.app.routes.common import Name, Text, asked_box, bench, body, labelling, lasting, start
from quadrat.app.workflows.base import Workflow
from quadrat.app.workflows.cover import channels_of

routes = flask.Blueprint("photos", __name__)


class Selection(BaseModel):
    photos: list[int]


class Change(Selection):
    name: Name
    value: Text


class Subject(BaseModel):
    subject: Text = ""


@routes.post("/photos")
def upload() -> Any:
    flask.request.max_content_length = LARGEST_UPLOAD
    taken = take_in(bench.project, flask.request.args["name"], flask.request.stream)
    return {"id": taken.photo.id, "isNew": taken.is_new, "note": taken.note}


@routes.post("/photos/dates")
def after_uploads() -> Any:
    return {"notes": settle_dates(bench.project, body(Selection).photos)}


@routes.put("/fields")
def save_field() -> Any:
    change = body(Change)
    bench.project.photos.set_fields({photo: {change.name: change.value} for photo in change.photos})
    return {}


@routes.delete("/photos")
def remove() -> Any:
    labelling.close()  # Windows deletes no file that is open
    bench.project.photos.remove(body(Selection).photos)
    return {}


@routes.get("/<workflow:workflow>/photos/<int:photo>")
def details(workflow: Workflow[Any], photo: int) -> Any:
    snapshot = bench.snapshot(workflow)
    return views.photo_details(snapshot.item(photo), snapshot)


@routes.get("/photos/<int:photo_id>/<any(thumbnail,overview):kind>")
def whole_picture(photo_id: int, kind: str) -> Any:
    photo = bench.project.photos.get(photo_id)
    side = pictures.THUMBNAIL if kind == "thumbnail" else pictures.OVERVIEW
    file = pictures.whole_picture(photo, side, channels_of(photo), bench.project.cache)
    return lasting(file.read_bytes(), "webp")


@routes.get("/photos/<int:photo_id>/part")
def part_of_picture(photo_id: int) -> Any:
    photo = bench.project.photos.get(photo_id)
    box, cache = asked_box(photo.size), bench.project.cache
    return lasting(pictures.part_of_picture(photo, box, _side(), channels_of(photo), cache), "webp")


@routes.get("/<workflow:workflow>/photos/<int:photo>/map")
def part_of_map(workflow: Workflow[Any], photo: int) -> Any:
    item = bench.snapshot(workflow).item(photo)
    if not item.result or not (file := item.result.rows[0].get("map")):
        flask.abort(404, "This picture has no map.")
    classes, box = item.result.tables["classes"], asked_box(item.photo.size)
    return lasting(pictures.part_of_map(bench.project.folder / file, classes, box, _side()), "png")


@routes.post("/<workflow:workflow>/photos/<int:photo>/overlay")
def ask_for_overlay(workflow: Workflow[Any], photo: int) -> Any:
    """Its address and key; or else the job that draws it, after which to ask again."""
    snapshot = bench.snapshot(workflow)
    results = [item.result for item in snapshot.current if item.result]
    options = workflow.overlay_options(body(Subject).subject, results)
    file = overlay_file(bench, snapshot.item(photo), options)
    if not file.exists():
        return start("Drawing the map", lambda bench, job: draw_overlay(bench, workflow, photo, options, job))
    return {"url": f"/api/overlays/{file.name}", "key": json.loads(file.with_suffix(".json").read_bytes())}


@routes.get("/overlays/<name>")
def overlay(name: str) -> Any:
    return flask.send_from_directory(bench.project.cache / "overlays", name)


def _side() -> int:
    return max(1, flask.request.args.get("side", pictures.OVERVIEW, type=int))
