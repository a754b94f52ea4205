"""Tables, the report and archives, to take away."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import flask
from pydantic import BaseModel

from quadrat.app import summaries
from quadrat.app.exporting import export_map, export_project
from quadrat.app.guards import REPORT_POLICY
from quadrat.app.jobs import collected_notes
from quadrat.app.routes.common import bench, body, start
from quadrat.app.workbench import Workbench
from quadrat.app.workflows.base import Workflow
from quadrat.errors import QuadratError
from quadrat.io.tables.results import write_as

routes = flask.Blueprint("downloads", __name__)


class Export(BaseModel):
    with_photos: bool


@routes.post("/<workflow:workflow>/tables/<name>.<any(csv,xlsx):suffix>")
def table_file(workflow: Workflow[Any], name: str, suffix: str) -> Any:
    with collected_notes():  # the page shows them beside the table
        table = summaries.table_named(bench.snapshot(workflow), name)
    write_as(table, file := bench.project.new_scratch_folder() / f"{workflow.title.lower()}-{name}.{suffix}")
    return _link(file)


@routes.get("/<workflow:workflow>/report.html")
def report(workflow: Workflow[Any]) -> Any:
    with bench.project.scratch_folder() as folder, collected_notes():
        try:
            summaries.write_report(bench.snapshot(workflow), folder / "report.html")
        except QuadratError as error:  # it opens in a tab of its own
            return flask.Response(str(error), status=400, mimetype="text/plain")
        page = (folder / "report.html").read_bytes()
    return flask.Response(page, mimetype="text/html", headers={"Content-Security-Policy": REPORT_POLICY})


@routes.post("/export")
def start_export() -> Any:
    with_photos = body(Export).with_photos
    title = "Packing the project" if with_photos else "Packing the tables"
    return start(title, lambda bench, job: _link(export_project(bench, with_photos)))


@routes.post("/<workflow:workflow>/photos/<int:photo>/export")
def start_map_export(workflow: Workflow[Any], photo: int) -> Any:
    def pack(bench: Workbench, job: object) -> dict[str, str]:
        snapshot = bench.snapshot(workflow)
        return _link(export_map(bench, snapshot, snapshot.item(photo)))

    return start(f"Packing the map of {bench.project.photos.get(photo).name}", pack)


@routes.get("/downloads/<path:file>")
def download(file: str) -> Any:
    return flask.send_from_directory(bench.project.scratch, file, as_attachment=True)


def _link(file: Path) -> dict[str, str]:
    return {"download": f"/api/downloads/{file.parent.name}/{quote(file.name)}"}
