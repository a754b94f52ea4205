"""The `app` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from quadrat.cli import options


def app(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    models: Annotated[
        Path, Option(help="The folder of your model folders. Calibrated ones go there too.")
    ] = Path(),
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    device: options.Device = "auto",
) -> None:
    """Measure and calibrate on a page in your browser."""
    from quadrat.app.server import serve

    serve(port, models, browser, device=device)
