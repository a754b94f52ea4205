"""A mosaic's plots."""

from typing import Any

import flask

from quadrat.app.labelling import COVER
from quadrat.app.plots import make_grid, outlines
from quadrat.app.routes.common import bench
from quadrat.app.snapshot import Snapshot

routes = flask.Blueprint("plots", __name__)


@routes.get("/photos/<int:photo>/plots")
def plot_outlines(photo: int) -> Any:
    snapshot = bench.snapshot(COVER)
    with snapshot.page_errors():
        return {"plots": outlines(snapshot.item(photo)), "without": len(_mosaics_without_plots(snapshot))}


@routes.post("/photos/<int:photo>/plots")
def lay_out_grid(photo: int) -> Any:
    snapshot = bench.snapshot(COVER)
    make_grid(bench.project, snapshot, snapshot.item(photo))
    return {}


@routes.post("/photos/<int:photo>/plots/share")
def share_plots(photo: int) -> Any:
    """With the mosaics that have none, such as the trial's other flights."""
    snapshot = bench.snapshot(COVER)
    plots = snapshot.contents.attached("plots", photo) or flask.abort(400, "This mosaic has no plots.")
    bench.project.attachments.share(plots, _mosaics_without_plots(snapshot))
    return {}


def _mosaics_without_plots(snapshot: Snapshot) -> list[int]:
    contents = snapshot.contents
    mosaics = [photo.id for photo in contents.photos.values() if photo.is_mosaic]
    return [mosaic for mosaic in mosaics if not contents.attached("plots", mosaic)]
