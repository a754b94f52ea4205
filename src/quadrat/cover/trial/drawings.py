"""The pictures of a trial: a mosaic with its map and plots, a heat map, and curves over the flights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.dates import date2num
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from quadrat.cover.data.classes import Legend
from quadrat.cover.outputs.overlay import overlaid, read_map
from quadrat.io.geo.ground import ground_of
from quadrat.io.geo.polygons import Polygons
from quadrat.io.scene import Channels
from quadrat.reports import charts
from quadrat.reports.pictures import small

_SIDE = 1800  # pixels
_OPACITY = 153  # of 255
_OUTLINE = (255, 214, 0)
_LETTERS = 15  # pixels high


def _rings(shape: Any) -> list[NDArray[np.float64]]:
    """The outer edge of each of a shape's parts."""
    parts = [part for part in shapely.get_parts(shape) if part.geom_type == "Polygon" and not part.is_empty]
    return [shapely.get_coordinates(part.exterior) for part in parts]


def mosaic_picture(
    mosaic: Path,
    channels: Channels,
    class_map: Path | None,
    shown: Legend,
    plots: Polygons | None,
    names: Sequence[str],
) -> Image.Image:
    """`shown` are the classes of the map to lay over it."""
    image = small(mosaic, _SIDE, channels=channels)
    if class_map and class_map.is_file():
        image = overlaid(image, read_map(class_map, image.size), shown, _OPACITY)
    if plots:
        ground = ground_of(mosaic)
        _draw_plots(image, plots.in_pixels(ground.crs, ground.transform), image.width / ground.size[0], names)
    return image


def _draw_plots(image: Image.Image, shapes: Any, scale: float, names: Sequence[str]) -> None:
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(_LETTERS)
    for shape, name in zip(shapes, names, strict=True):
        for ring in _rings(shape):
            pen.line((ring * scale).ravel().tolist(), _OUTLINE, width=2)
        left, top, right, bottom = np.array(shape.bounds) * scale
        if right - left > font.getlength(name) and bottom - top > 2 * _LETTERS:
            middle = ((left + right) / 2, (top + bottom) / 2)
            pen.text(middle, name, "white", font, anchor="mm", stroke_width=1, stroke_fill="black")


def heat_map(plots: Polygons, values: pd.Series[float], unit: str) -> str:
    """`values` are by the polygons' numbers. A plot without one is grey."""
    shapes = (
        plots.shapes
        if plots.shapes.crs.is_engineering
        else plots.shapes.to_crs(plots.shapes.estimate_utm_crs())
    )
    left, bottom, right, top = shapes.total_bounds
    rings = [
        (number, ring - [left, bottom])
        for number, shape in zip(plots.numbers, shapes, strict=True)
        for ring in _rings(shape)
    ]
    height = float(np.clip(4.2 * (top - bottom) / (right - left), 2, 6))
    with charts.chart(height + 0.6) as drawing:
        patches = PolyCollection(
            [ring for _, ring in rings],
            array=values.reindex([number for number, _ in rings]).to_numpy(),
            cmap=colormaps["YlGn"].with_extremes(bad="#ccc"),
            edgecolors="#243",
            linewidths=0.3,
        )
        drawing.axes.add_collection(patches)
        drawing.axes.autoscale()
        drawing.axes.set(xlabel="metres east", ylabel="metres north", aspect="equal")
        drawing.figure.colorbar(patches, label=unit)
    return drawing.source


def curves(values: pd.DataFrame, groups: pd.Series[str] | None, unit: str) -> str:
    """`values` have a row for each plot, and a column for each date or else for each mosaic's name."""
    has_dates = isinstance(values.columns, pd.DatetimeIndex)
    xs = date2num(values.columns) if has_dates else np.arange(values.shape[1])
    means = values.groupby(groups).mean() if groups is not None else values.mean().to_frame("mean").T
    with charts.chart(4.0) as drawing:
        lines = [np.column_stack([xs, row])[np.isfinite(row)] for row in values.to_numpy(float)]
        drawing.axes.add_collection(LineCollection(lines, colors="#9aa89b", linewidths=0.5, alpha=0.6))
        drawn = [drawing.axes.plot(xs, row, "o-", linewidth=2.2)[0] for row in means.to_numpy(float)]
        drawing.figure.legend(drawn, means.index, loc="outside lower center", ncols=3, fontsize=9)
        drawing.axes.set_ylabel(unit)
        drawing.axes.yaxis.set_major_locator(MaxNLocator(6))
        if has_dates:
            charts.date_axis(drawing.axes)
        else:
            drawing.axes.set_xticks(xs, values.columns, rotation=30, ha="right")
    return drawing.source
