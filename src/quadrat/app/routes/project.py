"""The state of the project, its settings and attachments, and its jobs."""

from typing import Any

import flask
from pydantic import BaseModel

from quadrat.app import views
from quadrat.app.attaching import KINDS, attach
from quadrat.app.measuring import measure
from quadrat.app.routes.common import Name, Text, bench, body, save_files, start
from quadrat.app.workflows import WORKFLOWS
from quadrat.app.workflows.base import Workflow

routes = flask.Blueprint("project", __name__)


class Setting(BaseModel):
    name: Name
    value: Text


@routes.get("/pulse")
def pulse() -> Any:
    """Every tab asks for this each second, and for the rest only when the revision has changed."""
    return {
        "revision": bench.revision,
        "task": bench.project.settings().get("task", next(iter(WORKFLOWS))),
        "jobs": [views.job_view(job) for job in bench.jobs.all()],
    }


@routes.get("/<workflow:workflow>/state")
def state(workflow: Workflow[Any]) -> Any:
    return {"revision": bench.revision} | views.state(bench, bench.snapshot(workflow))


@routes.put("/settings")
def save_setting() -> Any:
    setting = body(Setting)
    bench.project.set(setting.name, setting.value)
    return {}


@routes.post("/<workflow:workflow>/measure")
def start_measuring(workflow: Workflow[Any]) -> Any:
    bench.snapshot(workflow).checked_offer()
    return start(f"Measuring {workflow.title.lower()}", lambda bench, job: measure(bench, workflow, job))


@routes.delete("/jobs/<int:job>")
def cancel(job: int) -> Any:
    bench.jobs.cancel(job)
    return {}


@routes.post(f"/attachments/<any({','.join(KINDS)}):kind>")
def add_attachment(kind: str) -> Any:
    photo = flask.request.args.get("photo", type=int)
    with bench.project.scratch_folder() as folder:
        save_files(folder)
        attach(bench.project, kind, folder, photo and bench.project.photos.get(photo).id)
    return {}


@routes.delete("/attachments/<int:attachment>")
def remove_attachment(attachment: int) -> Any:
    bench.project.attachments.remove(attachment)
    return {}
