"""Labelling cover: classes, points, and the map that they give."""

from typing import Annotated, Any

import flask
from pydantic import BaseModel, Field

from quadrat.app.labelling import NotPrepared
from quadrat.app.pictures import Box
from quadrat.app.routes.common import Name, bench, body, check_inside, labelling, start

routes = flask.Blueprint("points", __name__)


class Named(BaseModel):
    name: Name


class Label(BaseModel):
    class_id: int | None


class NewPoint(BaseModel):
    x: int
    y: int
    class_id: int


class Undo(BaseModel):
    is_random: bool


class Sample(BaseModel):
    count: Annotated[int, Field(ge=1, le=500)]


class Part(BaseModel):
    box: Box | None


@routes.post("/classes")
def add_class() -> Any:
    bench.project.points.add_class(body(Named).name)
    return {}


@routes.put("/classes/<int:class_id>")
def rename_class(class_id: int) -> Any:
    bench.project.points.rename_class(class_id, body(Named).name)
    return {}


@routes.delete("/classes/<int:class_id>")
def remove_class(class_id: int) -> Any:
    bench.project.points.remove_class(class_id)
    return {}


@routes.post("/photos/<int:photo>/points")
def add_point(photo: int) -> Any:
    point = body(NewPoint)
    check_inside((point.x, point.y, point.x + 1, point.y + 1), bench.project.photos.get(photo).size)
    bench.project.points.add(photo, point.x, point.y, point.class_id)
    return {}


@routes.put("/points/<int:point>")
def relabel(point: int) -> Any:
    bench.project.points.relabel(point, body(Label).class_id)
    return {}


@routes.post("/photos/<int:photo>/undo")
def undo(photo: int) -> Any:
    bench.project.points.undo(photo, body(Undo).is_random)
    return {}


@routes.post("/photos/<int:photo>/random-points")
def add_random_points(photo: int) -> Any:
    labelling.add_random_points(photo, body(Sample).count)
    return {}


@routes.post("/photos/<int:photo>/<any(sketch,'next-point'):wanted>")
def ask_the_session(photo: int, wanted: str) -> Any:
    """The answer; or else the job that prepares the picture, after which to ask again."""
    box = body(Part).box
    if box:
        check_inside(box, bench.project.photos.get(photo).size)
    try:
        return labelling.sketch(photo, box) if wanted == "sketch" else labelling.next_point(photo, box)
    except NotPrepared:
        prepare = labelling.prepare  # `labelling` itself lasts only as long as the request
        return start("Getting ready to label", lambda _, job: prepare(photo, box, job))
