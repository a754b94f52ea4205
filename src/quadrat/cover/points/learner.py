"""A model that is learning from points: it keeps them, refits when they change, and suggests more."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from quadrat.cover.data.classes import MOST_CLASSES, Class, Legend, folded, is_ignored
from quadrat.cover.data.examples import Window
from quadrat.cover.inference.canvas import Cell
from quadrat.cover.inference.subject import Subject
from quadrat.cover.methods.points.features import Descriptors, Features, Floats
from quadrat.cover.methods.points.fitting import fit_head, most_useful
from quadrat.cover.methods.points.head import PointHead, TrainingSet
from quadrat.cover.model import CoverModel
from quadrat.cover.points.feature_cache import FeatureCache
from quadrat.cover.points.point import Point
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.files import PathLike
from quadrat.messages import progress

MOST_POINTS = 10_000  # a fit takes memory by the square of their number
_BACKGROUND = 256  # pixels

_Place = tuple[Path, int, int]


@dataclass(frozen=True)
class UsablePoint:
    """A point that can be learned from."""

    point: Point
    key: str
    cell: Cell
    pixel: Descriptors


class PointLearner:
    def __init__(self, start: CoverModel, subjects: Sequence[Subject]) -> None:
        self.start = start
        self.cache = FeatureCache(start, {subject.path: subject for subject in subjects})
        self.unreadable: dict[Path, str] = {}
        self._paths = {subject.path.resolve(): subject.path for subject in subjects}
        self._points: dict[_Place, Point] = {}
        self._usable: dict[_Place, UsablePoint | None] = {}  # None where the picture has no data
        self._head, self._is_fitted = start.head, True
        self._earlier = start.record.points.keys if start.record.points else []

    @property
    def paths(self) -> list[Path]:
        return list(self._paths.values())

    def known(self, path: PathLike) -> Path:
        """A picture's path as it was first given."""
        if Path(path).resolve() not in self._paths:
            raise QuadratError(f"{path} is not one of the pictures that are being labelled.")
        return self._paths[Path(path).resolve()]

    @property
    def points(self) -> list[Point]:
        return list(self._points.values())

    def add(self, points: Iterable[Point]) -> None:
        known = cache(self.known)
        added = {(known(point.photo), int(point.x), int(point.y)): point for point in points}
        if unlabelled := [point for point in added.values() if not point.label.strip()]:
            raise QuadratError(f"The point at {unlabelled[0].x}, {unlabelled[0].y} has no class.")
        if (total := len(self._points | added) + len(self._earlier)) > MOST_POINTS:
            raise QuadratError(
                f"A model learns from {MOST_POINTS:,} points at most, and these are {total:,}."
            )
        self._points |= added
        self._is_fitted = False

    def remove(self, points: Iterable[Point]) -> None:
        for point in points:
            self._points.pop((self.known(point.photo), point.x, point.y), None)
        self._is_fitted = False

    @property
    def legend(self) -> Legend:
        legend = self.start.record.labels
        names = {folded(name) for name in legend.names}
        free = (n for n in range(255) if n not in {each.id for each in legend.classes + legend.ignored})
        classes = list(legend.classes)
        for label in dict.fromkeys(point.label.strip() for point in self._points.values()):
            if folded(label) not in names and not is_ignored(label):
                if len(classes) == MOST_CLASSES:
                    raise QuadratError(f"A model can have {MOST_CLASSES} classes, and the labels have more.")
                names.add(folded(label))
                classes.append(Class(id=next(free), name=label))
        return legend.model_copy(update={"classes": classes})

    def usable(self) -> list[UsablePoint]:
        """The points that lie where their picture has data. New ones may need the network."""
        new = defaultdict(list)
        for place in self._points:
            if place not in self._usable:
                new[place[0]].append(Point(*place))
        for path in progress(new, len(new), "Reading photos") if len(new) > 1 else new:
            found: dict[_Place, UsablePoint | None] = {(path, point.x, point.y): None for point in new[path]}
            try:
                for point, cell, pixel in self.cache.describe(path, new[path]):
                    found[path, point.x, point.y] = UsablePoint(
                        point, point.key(self.cache.photos[path].digest), cell, pixel
                    )
            except PhotoError as error:
                self.unreadable[path] = str(error)
            self._usable |= found
        return [
            replace(usable, point=replace(point, photo=place[0]))
            for place, point in self._points.items()
            if (usable := self._usable[place]) and not is_ignored(point.label)
        ]

    def training_set(self, usable: Sequence[UsablePoint]) -> tuple[TrainingSet, list[str]]:
        """These points after those that the starting model has, and the keys of all."""
        legend, new_keys = self.legend, [each.key for each in usable]
        places = {folded(name): place for place, name in enumerate(legend.names)}
        labels = np.array([places[folded(each.point.label)] for each in usable], np.int64)
        windows = dict.fromkeys((each.point.photo, each.cell) for each in usable)
        pixels, keys = [each.pixel for each in usable], new_keys
        around = [self.cache.samples[window].pixels for window in windows]
        if self.start.head:
            earlier, relabelled = self.start.head.training_set, set(new_keys)
            kept = [place for place, key in enumerate(self._earlier) if key not in relabelled]
            pixels, labels = [earlier.points[kept], *pixels], np.append(earlier.labels[kept], labels)
            around, keys = [earlier.background, *around], [self._earlier[place] for place in kept] + new_keys
        background = Descriptors.joined(around)
        chosen = np.random.default_rng(0).permutation(len(background))[:_BACKGROUND]
        return TrainingSet(Descriptors.joined(pixels), labels, background[chosen]), keys

    def fit(self) -> PointHead | None:
        if not self._is_fitted:
            usable = self.usable()
            classes = len(self.legend.classes)
            self._head = fit_head(self.training_set(usable)[0], classes) if usable else self.start.head
            self._is_fitted = True
        return self._head

    @property
    def mapped_classes(self) -> int:
        """How many of the legend's classes a map can have now."""
        head = self.fit()
        return head.classes if head else len(self.start.classes) if self.start.weights else 0

    def logits(self, window: Features) -> Floats:
        head = self.fit()
        logits = head.logits(window) if head else window.logits
        assert logits is not None
        return logits

    def most_useful(self, wanted: int, only: Path | None = None, box: Window | None = None) -> list[Point]:
        """Among the windows that have been looked at."""
        head, taken = self.fit(), set(self._earlier)
        places, parts = [], []
        for (path, _), sample in self.cache.samples.items():
            if only in (None, path):
                places += [(path, x, y) for x, y in sample.spots.tolist()]
                parts.append(sample.pixels)

        def is_open(path: Path, x: int, y: int) -> bool:
            is_inside = not box or (box[0] <= x < box[2] and box[1] <= y < box[3])
            is_learned = taken and Point(path, x, y).key(self.cache.photos[path].digest) in taken
            return is_inside and not is_learned and (path, x, y) not in self._points

        if not (rows := [row for row, place in enumerate(places) if is_open(*place)]):
            return []
        candidates = Descriptors.joined(parts)[rows]
        logits = head.logits_at(candidates) if head else np.log(candidates.prior.T + 1e-6)
        rng = np.random.default_rng(len(self._points) + len(taken))
        chosen = most_useful(candidates, logits, head.training_set.points if head else None, wanted, rng)
        names = self.legend.names
        return [
            Point(*places[rows[row]], names[logits[:, row].argmax()] if len(logits) else "", "model")
            for row in chosen
        ]
