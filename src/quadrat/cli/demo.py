"""The `demo` command."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

import quadrat
from quadrat.cli import options
from quadrat.errors import QuadratError
from quadrat.messages import log

_QUICKER = {"zoomed_views": 0}  # they are for photos with no frame, and the demo has none


def demo(
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Keep the photos, the model and a report in this new folder."),
    ] = None,
    settings: options.Settings = None,
    device: options.Device = "auto",
) -> None:
    """Draw synthetic phone photos of known mass, then find their frames, train, validate and predict."""
    from quadrat.biomass.data.synthetic import write_farm_walk, write_swards
    from quadrat.cli.render import print_frame, print_scores

    if output and output.exists():
        raise QuadratError(f"{output} already exists. Name a new folder.")
    with ExitStack() as stack:
        folder = output or Path(stack.enter_context(TemporaryDirectory()))
        log.info("Drawing synthetic photos of a frame in a sward.")
        write_swards(folder / "cuts.csv", visits=8, photos_per_visit=5, seed=1, uncropped=True)
        write_farm_walk(folder / "new.csv", paddocks=4, seed=2)
        model = quadrat.train(
            "biomass", folder / "cuts.csv", set=_QUICKER | options.parse_settings(settings), device=device
        )
        model.save(folder / "model")
        print("Synthetic swards are far easier than real ones.")
        print_scores(model.score_sheet)
        results = model.predict(folder / "new.csv", report=output and output / "report.html")
        results = results.rename(columns={"input_total_g": "drawn_total_g"})
    print("\nNew synthetic photos:\n")
    print_frame(results[["photo", "framing", "drawn_total_g", "total_g", "green_g", "dead_g", "total_kg_ha"]])
    log.info("\nNext, on photos of your own: quadrat predict FOLDER")
