"""Tables in and out: importing one, the results as the page shows them, and paddock areas."""

from typing import Any

import flask
from pydantic import BaseModel, TypeAdapter

from quadrat.app import summaries
from quadrat.app.fields import CORNER_COLUMNS
from quadrat.app.importing import read_import
from quadrat.app.jobs import collected_notes
from quadrat.app.routes.common import Name, Text, bench, body, save_files
from quadrat.app.wording import PageError, for_page
from quadrat.app.workflows.base import Workflow
from quadrat.app.workflows.orders import records

routes = flask.Blueprint("tables", __name__)

_ROLES = TypeAdapter(dict[str, str])
_ONLY_IN_FILES = ("latitude", "longitude", "taken", *CORNER_COLUMNS)


class Area(BaseModel):
    name: Name
    value: Text


@routes.post("/<workflow:workflow>/import/<any(preview,apply):step>")
def import_table(workflow: Workflow[Any], step: str) -> Any:
    with bench.project.scratch_folder() as folder, collected_notes():
        save_files(folder)
        path = next(folder.iterdir(), None) or flask.abort(400, "Choose a table.")
        found = read_import(path, _ROLES.validate_json(flask.request.form["roles"]), bench.snapshot(workflow))
    if step == "apply":
        if found.problem:
            raise PageError(found.problem)
        bench.project.photos.set_fields(found.fields)
        bench.project.set_paddock_areas(found.areas)
    return {
        "columns": [
            {"header": header, "role": role, "examples": found.examples[header]}
            for header, role in found.roles.items()
        ],
        "choices": list(found.choices.items()),
        "changes": len(found.fields) or len(found.areas),
        "notes": found.notes,
        "problem": found.problem,
    }


@routes.get("/<workflow:workflow>/tables/<name>")
def table(workflow: Workflow[Any], name: str) -> Any:
    snapshot = bench.snapshot(workflow)
    with collected_notes() as notes:
        found = summaries.table_named(snapshot, name)
    filled = found.dropna(axis="columns", how="all").columns
    shown = [
        column for column in filled if column not in _ONLY_IN_FILES and not column.endswith(("_low", "_high"))
    ]
    return {
        "columns": sorted(workflow.shown_columns(shown), key=lambda column: column in ("status", "model")),
        "rows": records(found.iloc[: flask.request.args.get("most", type=int)]),
        "count": len(found),
        "notes": [for_page(note, snapshot.file_names) for note in notes],
    }


@routes.put("/paddock-areas")
def save_area() -> Any:
    area = body(Area)
    bench.project.set_paddock_areas({area.name: area.value})
    return {}
