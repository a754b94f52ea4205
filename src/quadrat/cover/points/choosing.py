"""A table of points to label: at random, on a grid, or where a model would learn most."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quadrat.cover.inference.subject import Subject, subjects_of
from quadrat.cover.model import CoverModel
from quadrat.cover.points.learner import PointLearner
from quadrat.cover.points.placing import gridded, placed, scattered
from quadrat.cover.points.point import Placement, Point, points_table
from quadrat.cover.recipe import Labelling
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.files import PathLike
from quadrat.io.geo.ground import Ground
from quadrat.io.geo.polygons import Polygons, read_polygons
from quadrat.io.models.recipes import changed
from quadrat.io.scene import MOSAIC_SUFFIXES, Channels, is_mosaic
from quadrat.io.tables.columns import column_key
from quadrat.io.tables.roles import check_table_options
from quadrat.messages import count, log, progress
from quadrat.run.framing import Framer
from quadrat.run.sources import Entry
from quadrat.task.model import Model
from quadrat.task.options import Options
from quadrat.vision.engines import Runtime

_MOST_PICTURES, _MOST_PIXELS = 60, 400 * 256**2  # that a model looks at, to choose points from


def choose_points(
    entries: Sequence[Entry],
    wanted: int,
    options: Options,
    *,
    model: Model[Any] | None,
    grid: bool,
    polygons: PathLike | None,
    seed: int | None,
    settings: Mapping[str, Any],
    output: Path | None,
) -> pd.DataFrame:
    """See `quadrat.points`. Photos are named from the folder of `output`, if there is one."""
    entries = list({entry.path: entry for entry in reversed(entries)}.values())[::-1]
    subjects = subjects_of(entries, options)
    check_table_options()
    is_layer = output and output.suffix.lower() == ".geojson"
    if is_layer and any(entry.path.suffix.lower() not in MOSAIC_SUFFIXES for entry in entries):
        raise QuadratError(f"{output}: only points on mosaics can be a layer. Write .csv or .xlsx.")
    channels = changed(Labelling(), settings, ["bands"]).channels
    if model is None:
        shapes = read_polygons(polygons) if polygons else None
        points = _sampled(subjects, wanted, grid, shapes, seed, channels)
    elif isinstance(model, CoverModel):
        points = _useful(subjects, wanted, model.with_settings(settings), seed)
    else:
        raise QuadratError(f"Only a cover model can choose points, and {model.name} is for {model.task}.")
    if not points:
        raise QuadratError("There is no ground to put a point on.")
    return _table(points, entries, output)


def _table(points: Sequence[Point], entries: Sequence[Entry], output: Path | None) -> pd.DataFrame:
    table, by_path = points_table(points), {entry.path: entry for entry in entries}
    if output:
        names = {path: _from_folder(path, output.parent) for path in by_path}
        table["photo"] = [names[point.photo] for point in points]
    # The user's own columns, such as a frame's corners or a date, apply to these points too.
    given = pd.DataFrame([by_path[point.photo].columns for point in points], index=table.index)
    taken = {*table.columns, "status", "model"}
    table = table.join(given[[header for header in given if column_key(str(header)) not in taken]])
    for path in filter(is_mosaic, {point.photo for point in points}):
        if (ground := Ground.of(path)).is_on_earth:
            rows = [point.photo == path for point in points]
            degrees = ground.to_degrees(ground.from_pixels(table.loc[rows, ["x", "y"]].to_numpy() + 0.5))
            table = table.astype({name: object for name in ("latitude", "longitude") if name in table})
            table.loc[rows, ["latitude", "longitude"]] = degrees[:, ::-1].round(9)  # a tenth of a millimetre
    return table.infer_objects()


def _from_folder(path: Path, folder: Path) -> str:
    with suppress(ValueError):  # on another drive
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return path.resolve().as_posix()


def _sampled(
    subjects: Sequence[Subject],
    each: int,
    grid: bool,
    polygons: Polygons | None,
    seed: int | None,
    channels: Channels,
) -> list[Point]:
    """So many on each picture, inside any frame; or in each polygon."""
    rng, framer, points = np.random.default_rng(seed), Framer(Runtime.choose()), []
    placement: Placement = "grid" if grid else "random"
    for stated in progress(subjects, len(subjects), "Placing points"):
        subject = stated.settled(framer)
        try:
            with closing(subject.open(channels)) as scene:
                if polygons and not scene.crs:
                    raise PhotoError("not georeferenced, so the polygons cannot be laid on it")
                for shape in polygons.in_pixels(scene.crs, scene.transform) if polygons else [None]:
                    spots = placed(scene, each, gridded if grid else scattered, rng, subject.outline, shape)
                    points += [Point(subject.path, x, y, "", placement) for x, y in spots.tolist()]
        except PhotoError as error:
            log.warning("%s is left out: %s", subject.entry.name, error)
    return points


def _useful(subjects: Sequence[Subject], wanted: int, model: CoverModel, seed: int | None) -> list[Point]:
    """So many in all. Of many pictures or a large one, a random part is looked at, another each time."""
    learned = len(model.record.points.keys) if model.record.points else 0
    rng = np.random.default_rng([learned, seed or 0])
    chosen = [subjects[place] for place in sorted(rng.permutation(len(subjects))[:_MOST_PICTURES])]
    learner = PointLearner(model, chosen)
    with closing(learner.cache) as cache:
        cache.sampled_pixels = max(cache.sampled_pixels, math.ceil(4 * wanted / len(chosen)))
        for subject in progress(chosen, len(chosen), "Reading photos"):
            try:
                canvas = cache.canvas(subject.path)
                cells = canvas.cells(canvas.whole)
                room = math.ceil(_MOST_PIXELS / len(chosen) / canvas.job.across.side / canvas.job.down.side)
                order = [cells[place] for place in rng.permutation(len(cells))]
                # Windows with no data are passed over, so others are tried in their place.
                while room > 0 and order:
                    batch, order = order[:room], order[room:]
                    room -= sum(1 for _ in cache.windows(subject.path, sorted(batch)))
            except PhotoError as error:
                log.warning("%s is left out: %s", subject.entry.name, error)
        points = learner.most_useful(wanted)
    if 0 < len(points) < wanted:
        log.warning("These pictures have room for only %s.", count(len(points), "point"))
    return sorted(points, key=lambda point: (point.photo, point.y, point.x))
