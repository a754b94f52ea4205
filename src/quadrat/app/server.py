"""Starting the app, and stopping it cleanly."""

import logging
import mimetypes
import signal
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import flask
from pydantic import ValidationError
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from quadrat.app.guards import HOST, LARGEST_UPLOAD, guard
from quadrat.app.labelling import Labelling
from quadrat.app.project.folder import open_project
from quadrat.app.routes import BLUEPRINTS
from quadrat.app.routes.common import WorkflowConverter
from quadrat.app.wording import explained
from quadrat.app.workbench import Workbench
from quadrat.errors import QuadratError
from quadrat.messages import log

# The Windows registry often gives these other types, which a browser then refuses to use.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
_THREADS = 8  # more than a browser's six connections, so that pictures never hold up typing


def create_app(bench: Workbench) -> flask.Flask:
    for suffix, kind in _TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = flask.Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.extensions["workbench"] = bench
    app.extensions["labelling"] = Labelling(bench)
    app.url_map.converters["workflow"] = WorkflowConverter
    guard(app)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint, url_prefix="/api")

    @app.get("/")
    def page() -> Any:
        return app.send_static_file("index.html")

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Any:
        return {"error": error.description}, error.code

    @app.errorhandler(ValidationError)
    def refuse_message(error: ValidationError) -> Any:
        return {"error": f"This cannot be saved: {error.errors()[0]['msg']}."}, 400

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Any:
        if isinstance(error, QuadratError | OSError):
            return explained(error), 400
        log.exception("A request failed.")
        return explained(error), 500

    return app


def listen(bench: Workbench, port: int) -> Any:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        return create_server(
            create_app(bench), host=HOST, port=port, threads=_THREADS, max_request_body_size=LARGEST_UPLOAD
        )
    except OSError as error:
        raise QuadratError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        ) from None


def serve(folder: Path | None, port: int, models: Path, open_browser: bool, **hardware: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        closing(Workbench(open_project(folder), models.resolve(), **hardware)) as bench,
    ):
        server = listen(bench, port)
        address = f"http://{HOST}:{server.effective_port}"
        log.info(
            "Quadrat is at %s, with the project %s. Press Ctrl-C to stop.", address, bench.project.folder
        )
        if open_browser:
            webbrowser.open(address)
        log.setLevel(logging.WARNING)  # from here on, the page shows what is going on
        server.run()
    log.setLevel(logging.INFO)
    log.info("Stopped. Everything is saved.")
