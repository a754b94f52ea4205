"""The `app` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quadrat.cli import options


def app(
    project: Annotated[
        Path | None, Argument(help="The project's folder, new or old. By default, the last one.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    models: Annotated[Path, Option(help="A folder of more model folders to offer.")] = Path(),
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    device: options.Device = "auto",
) -> None:
    """Keep a season's photos, measure them and label them, in your browser."""
    from quadrat.app.server import serve

    serve(project, port, models, browser, device=device)
