"""Labelled points as people keep them: a table of pixels, CoralNet's export, or a layer on a mosaic."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.cover.data.classes import IGNORE, Legend, is_ignored, legend_for
from quadrat.cover.data.examples import Mask, Reader, Window
from quadrat.cover.data.point_files import Listed, is_point_file, read_point_file
from quadrat.cover.points.point import Point
from quadrat.cover.recipe import Labelling
from quadrat.errors import PhotoError, QuadratError, raise_all, suggest
from quadrat.io.geo.ground import Ground
from quadrat.io.photos import photo
from quadrat.io.scene import is_mosaic
from quadrat.io.tables.table import TableSource
from quadrat.messages import count, log
from quadrat.run.sources import Entry


@dataclass(frozen=True)
class PointSet:
    name: str
    entries: list[Entry]  # each picture once
    points: list[Point]  # all with a label of the legend
    legend: Legend

    @cached_property
    def by_photo(self) -> dict[Path, list[Point]]:
        points = defaultdict(list)
        for point in self.points:
            points[point.photo].append(point)
        return points


@dataclass(frozen=True, eq=False)
class PointLabels:
    """One picture's points, as a mask that is unlabelled everywhere else."""

    path: Path
    legend: Legend
    points: Sequence[Point]

    def reader(self, size: tuple[int, int]) -> Reader:
        xs, ys = spots_of(self.points).T
        places = np.array([self.legend.names.index(point.label) for point in self.points])

        def read(window: Window) -> Mask:
            left, top, right, bottom = window
            mask = np.full((bottom - top, right - left), IGNORE, np.uint8)
            inside = (xs >= left) & (xs < right) & (ys >= top) & (ys < bottom)
            mask[ys[inside] - top, xs[inside] - left] = places[inside]
            return mask

        return read


def spots_of(points: Sequence[Point]) -> NDArray[np.int64]:
    """A row for each point: its x and y."""
    return np.array([(point.x, point.y) for point in points], np.int64).reshape(-1, 2)


def holds_points(sources: Sequence[TableSource], layer: str = "") -> bool:
    """Whether labelled data is points, and not masks or polygons."""
    return any(is_point_file(source) for source in _with_layer(sources, layer))


def _with_layer(sources: Sequence[TableSource], layer: str) -> list[TableSource]:
    return [*sources, layer] if layer else list(sources)


def read_points(
    sources: Sequence[TableSource], settings: Labelling, pictures: Sequence[Entry] = ()
) -> PointSet:
    """`sources` are files of points, and maybe their mosaic. With `pictures`, only points on those count."""
    files, pictures = [], list(pictures)
    for source in _with_layer(sources, settings.polygons):
        if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() in photo.SUFFIXES:
            pictures.append(Entry(Path(source).as_posix(), Path(source)))
        else:
            files.append(source)
    names = ["a table" if isinstance(file, pd.DataFrame) else Path(file).name for file in files]
    listed = [point for file in files for point in read_point_file(file, settings, pictures)]
    listed = [point for point in listed if not is_ignored(point.label)]
    if not listed:
        raise QuadratError(f"No point of {', '.join(names)} has a class.")
    legend = _legend(listed, settings)
    by_photo: dict[Path, list[Listed]] = defaultdict(list)
    for point in listed:
        by_photo[point.entry.path].append(point)
    points, problems = [], list[str]()
    for path, on_photo in by_photo.items():
        points += _placed(path, on_photo, legend, problems)
    raise_all(problems)
    return PointSet(", ".join(names), [on_photo[0].entry for on_photo in by_photo.values()], points, legend)


def _legend(listed: Sequence[Listed], settings: Labelling) -> Legend:
    labels = list(dict.fromkeys(point.label for point in listed))
    legend = legend_for(labels, settings.classes)
    unknown = {label for label in labels if legend.place(label) is None}
    raise_all(
        f"{point.where}: there is no class '{point.label}'. {suggest(point.label, legend.names)}"
        for point in listed
        if point.label in unknown
    )
    return legend


def _placed(path: Path, listed: Sequence[Listed], legend: Legend, problems: list[str]) -> list[Point]:
    """The points of one picture, each on a pixel of its own."""
    if not path.is_file():
        problems.append(f"{listed[0].where}: there is no file {path}. --photos FOLDER says where they are.")
        return []
    spots = np.array([(point.x, point.y) for point in listed])
    with suppress(PhotoError):  # whoever opens it next will say what is wrong with it
        spots = _in_pixels(path, spots, listed, problems)
    names = {label: legend.names[legend.place(label) or 0] for label in {point.label for point in listed}}
    points: dict[tuple[int, int], Point] = {}
    for (x, y), point in zip(np.floor(spots).astype(int).tolist(), listed, strict=True):
        label = names[point.label]
        first = points.setdefault((x, y), Point(path, x, y, label, point.placement))
        if first.label != label:
            problems.append(f"{point.where}: an earlier point at {x}, {y} is '{first.label}', not '{label}'")
    if repeats := len(listed) - len(points):
        log.info("%s: %s on the pixel of another, counted once.", path, count(repeats, "point"))
    return list(points.values())


def _in_pixels(
    path: Path, spots: NDArray[np.float64], listed: Sequence[Listed], problems: list[str]
) -> NDArray[np.float64]:
    def inside(spots: NDArray[np.float64], size: tuple[int, ...]) -> NDArray[np.bool_]:
        return np.all((spots >= 0) & (spots <= size), axis=1)

    if is_mosaic(path):
        ground = Ground.of(path)
        size, on_map = ground.size, ground.to_pixels(spots)
        if not inside(spots, size).any() and inside(on_map, size).any():
            log.info("%s: x and y are taken as its map coordinates.", path)
            spots = on_map
    else:
        size = photo.read_photo(path).size
    if spots.max() <= 1 and (spots % 1).any():
        problems.append(f"{listed[0].where}: x and y are in pixels, and these are fractions of the picture")
    hint = ", once turned upright" if inside(spots, size[::-1]).all() else ""
    for place in np.flatnonzero(~inside(spots, size)).tolist():
        point = listed[place]
        problems.append(
            f"{point.where}: {point.x:.10g}, {point.y:.10g} lies outside {path}, "
            f"which is {size[0]}×{size[1]} px{hint}"
        )
    return np.minimum(spots, np.subtract(size, 1))  # some tools count from 1
