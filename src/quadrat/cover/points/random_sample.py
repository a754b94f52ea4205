"""The points of `predict --points`: those that can stand for a random sample."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from quadrat.cover.data.classes import IGNORE, read_mapping, translation
from quadrat.cover.data.points import read_points, spots_of
from quadrat.cover.points.point import MARKED_ONE_IN, Point, mark_of
from quadrat.cover.record import ModelRecord
from quadrat.errors import QuadratError
from quadrat.io.files import digest_of
from quadrat.io.tables.table import TableSource
from quadrat.messages import count, log
from quadrat.run.sources import Entry

_BY_CHANCE = 1e-4  # so unlikely a number of marked pixels shows that a model chose them


def read_random_points(
    source: TableSource, entries: Sequence[Entry], record: ModelRecord
) -> list[list[Point]]:
    """For each entry, its points that can stand for a random sample, labelled in the model's classes."""
    given = read_points([source], record.recipe.model_copy(update={"polygons": ""}), entries)
    renames, _ = read_mapping(record.recipe.mapping, [given.legend])
    places = translation(given.legend, record.labels, renames, given.name)
    names = {
        label: record.labels.names[place]
        for label, place in zip(given.legend.names, places, strict=False)
        if place != IGNORE
    }
    points = [replace(point, label=names[point.label]) for point in given.points if point.label in names]
    reasons = []
    for reason, unfit in (
        ("trained the model", set(training_points(points, record))),
        ("were chosen by a model", set(_chosen_by_a_model(points))),
        ("were clicked by hand", {point for point in points if point.placement == "clicked"}),
    ):
        before, points = len(points), [point for point in points if point not in unfit]
        if len(points) < before:
            reasons.append(f"{before - len(points)} {reason}")
    if not points:
        raise QuadratError(
            f"No point of {given.name} can count as random: {', and '.join(reasons) or 'all are ignored'}. "
            "Label new ones from 'quadrat points' without -m."
        )
    if reasons:
        log.warning(
            "%s: only %s count as random. %s.", given.name, count(len(points), "point"), "; ".join(reasons)
        )
    by_photo = replace(given, points=points).by_photo
    return [by_photo.pop(entry.path, []) for entry in entries]


def training_points(points: Sequence[Point], record: ModelRecord) -> list[Point]:
    """Those that the model has learned from."""
    known, digests = set(record.points.keys if record.points else ()), {}
    for path in {point.photo for point in points} if known else ():
        with suppress(OSError):  # its row will say so
            digests[path] = digest_of(path)
    return [point for point in points if point.key(digests.get(point.photo, "")) in known]


def _chosen_by_a_model(points: Sequence[Point]) -> list[Point]:
    """By their `placement`, or by their pixels where a table has lost that column."""
    from scipy.special import bdtrc

    unstated = [point for point in points if not point.placement]
    marked = [point for point in unstated if mark_of(point.x, point.y) == 0]
    # A grid repeats its pixels on every photo, and each of them is marked by chance only once.
    found, among = (len(np.unique(spots_of(some), axis=0)) for some in (marked, unstated))
    is_telling = found > 0 and bdtrc(found - 1, among, 1 / MARKED_ONE_IN) < _BY_CHANCE
    return [point for point in points if point.placement == "model"] + (marked if is_telling else [])
