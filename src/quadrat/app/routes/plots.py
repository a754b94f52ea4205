"""A mosaic's plots."""

from typing import Any

import flask

from quadrat.app.labelling import COVER
from quadrat.app.plots import make_grid, outlines
from quadrat.app.routes.common import bench

routes = flask.Blueprint("plots", __name__)


@routes.get("/photos/<int:photo>/plots")
def plot_outlines(photo: int) -> Any:
    standing = bench.standing(COVER)
    with standing.about():
        return {"plots": outlines(standing.item(photo))}


@routes.post("/photos/<int:photo>/plots")
def lay_out_grid(photo: int) -> Any:
    standing = bench.standing(COVER)
    make_grid(bench.project, standing, standing.item(photo))
    return {}
