"""Models: choosing, making, adding and deleting them."""

from typing import Any

import flask
from pydantic import BaseModel

from quadrat.app.routes.common import Name, Text, bench, body, save_files, start
from quadrat.app.teaching import teach
from quadrat.app.wording import file_errors
from quadrat.app.workflows.base import Workflow

routes = flask.Blueprint("models", __name__)


class Named(BaseModel):
    name: Name


class Teaching(BaseModel):
    name: Text
    is_redo: bool = False
    is_confirmed: bool = False


@routes.put("/<workflow:workflow>/model")
def choose(workflow: Workflow[Any]) -> Any:
    bench.choose_model(workflow, body(Named).name)
    return {}


@routes.delete("/<workflow:workflow>/model")
def remove(workflow: Workflow[Any]) -> Any:
    bench.remove_model(workflow, body(Named).name)
    return {}


@routes.post("/<workflow:workflow>/teach")
def start_teaching(workflow: Workflow[Any]) -> Any:
    asked = body(Teaching)
    if not asked.is_redo:
        bench.catalogue.check_new_name(asked.name)
    return start(f"Making {asked.name}", lambda bench, job: teach(bench, workflow, job, **asked.model_dump()))


@routes.post("/models")
def upload() -> Any:
    with bench.project.scratch_folder() as folder:
        save_files(folder, keeps_folders=True)
        if not (folder / "model.json").exists():
            flask.abort(400, "This is not a model's folder: it has no model.json.")
        with file_errors(folder / "model.json"):
            offer = bench.catalogue.take_in(folder, flask.request.args["name"])
    return {"name": offer.name, "task": offer.task}
