"""What the routes share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import flask
from pydantic import BaseModel, StringConstraints, TypeAdapter
from werkzeug.local import LocalProxy
from werkzeug.routing import BaseConverter

from quadrat.app.guards import LARGEST_FILES
from quadrat.app.jobs import Job
from quadrat.app.labelling import Labelling
from quadrat.app.pictures import Box
from quadrat.app.project.names import file_name, path_parts
from quadrat.app.workbench import Workbench
from quadrat.app.workflows import WORKFLOWS
from quadrat.app.workflows.base import Workflow

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_BOX: TypeAdapter[Box] = TypeAdapter(Box)

bench = cast(Workbench, LocalProxy(lambda: flask.current_app.extensions["workbench"]))
labelling = cast(Labelling, LocalProxy(lambda: flask.current_app.extensions["labelling"]))


class WorkflowConverter(BaseConverter):
    """`<workflow:workflow>` in a route stands for a task's name."""

    regex = f"(?:{'|'.join(WORKFLOWS)})"

    def to_python(self, value: str) -> Workflow[Any]:
        return WORKFLOWS[value]


def body[B: BaseModel](kind: type[B]) -> B:
    return kind.model_validate(flask.request.json)


def start(title: str, work: Callable[[Workbench, Job], Any]) -> dict[str, int]:
    """Queue a job. It is handed the workbench, since `bench` lasts only as long as the request."""
    workbench = flask.current_app.extensions["workbench"]
    return {"job": workbench.jobs.submit(title, lambda job: work(workbench, job)).id}


def save_files(folder: Path, keeps_folders: bool = False) -> None:
    """The files of a form."""
    flask.request.max_content_length = LARGEST_FILES
    for file in flask.request.files.getlist("files"):
        parts = [file_name(part) for part in path_parts(file.filename or "")]
        path = folder.joinpath(*parts) if keeps_folders else folder / parts[-1]
        path.parent.mkdir(parents=True, exist_ok=True)
        file.save(path)


def asked_box(size: tuple[int, int]) -> Box:
    """The part of a picture that the query names, or else all of it."""
    text = flask.request.args.get("box")
    box = _BOX.validate_python(text.split(",")) if text else (0, 0, *size)
    check_inside(box, size)
    return box


def check_inside(box: Box, size: tuple[int, int]) -> None:
    left, top, right, bottom = box
    if not (0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]):
        flask.abort(400, "That lies outside the picture.")


def lasting(picture: bytes, kind: str) -> flask.Response:
    """For a picture whose address changes whenever it does."""
    return flask.Response(
        picture, mimetype=f"image/{kind}", headers={"Cache-Control": "private, max-age=86400"}
    )
