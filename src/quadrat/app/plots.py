"""A mosaic's plots: making their grid, and their outlines for the page and for QGIS."""

from pathlib import Path
from typing import Any

import pandas as pd

import quadrat
from quadrat.app.fields import corners_in
from quadrat.app.project.folder import Project
from quadrat.app.snapshot import Item, Snapshot
from quadrat.app.wording import PageError
from quadrat.app.workflows.cover import BUFFER, RANGES, ROWS, STRAIGHT, TRIAL_CORNERS
from quadrat.io.geo.ground import ground_of
from quadrat.io.geo.polygons import read_polygons
from quadrat.io.tables.results import SHAPES
from quadrat.run.groups import polygon_names


def make_grid(project: Project, snapshot: Snapshot, item: Item) -> None:
    photo, values = item.photo, item.values
    snapshot.check_fields([item])
    for needed in (TRIAL_CORNERS, ROWS, RANGES):
        if needed.name not in values:
            raise PageError(f"Give the {needed.label.lower()}.", f"{photo.id}/{needed.name}")
    field_book = snapshot.contents.attached("field_book", photo.id)
    with project.scratch_folder() as folder, snapshot.page_errors():
        quadrat.plots(
            photo.path,
            corners_in(values[TRIAL_CORNERS.name]),
            rows=int(values[ROWS.name]),
            ranges=int(values[RANGES.name]),
            buffer=float(values.get(BUFFER.name, 0)),
            serpentine=STRAIGHT.name not in values,
            field_book=field_book.path if field_book else None,
            corners_in="pixels",
            output=folder / "grid.gpkg",
        )
        project.attachments.add("plots", folder / "grid.gpkg", photo.id)


def outlines(item: Item) -> list[dict[str, Any]]:
    """In the mosaic's pixels, and in the order of their `polygon` numbers in the results."""
    import shapely

    if not (file := item.order.files.get("polygons")):
        return []
    plots, ground = read_polygons(file), ground_of(item.photo.path)
    shapes = plots.in_pixels(ground.crs, ground.transform)
    names = plots.columns["plot"].astype(str) if "plot" in plots.columns else polygon_names(plots.columns)
    return [
        {
            "name": name,
            "rings": [
                shapely.get_coordinates(ring).round(1).tolist()
                for ring in shapely.get_rings(shapely.get_parts(shape))
            ],
            "middle": shapely.get_coordinates(shape.representative_point()).ravel().tolist(),
            "width": min(shape.bounds[2] - shape.bounds[0], shape.bounds[3] - shape.bounds[1])
            if shape.area
            else 0,
        }
        for name, shape in zip(names, shapes, strict=True)
    ]


def with_outlines(rows: pd.DataFrame, plots: Path) -> pd.DataFrame:
    """So that each row is written as its plot's polygon."""
    shapes, table = read_polygons(plots).as_geojson(), rows.copy()
    table.attrs[SHAPES] = {row: shapes[int(number) - 1] for row, number in rows["polygon"].dropna().items()}
    return table
