"""A labelling session: points go in, and a map, the next point to label or a model comes out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from quadrat.cover.data.classes import IGNORE, Legend
from quadrat.cover.data.examples import Mask, Window
from quadrat.cover.inference.canvas import doubt_of, votes_of
from quadrat.cover.inference.subject import subjects_of
from quadrat.cover.methods.points.recipe import load_points_recipe
from quadrat.cover.model import CoverModel
from quadrat.cover.outputs.overlay import coloured
from quadrat.cover.points.feature_cache import MOST_PIXELS
from quadrat.cover.points.learner import PointLearner
from quadrat.cover.points.placing import placed, scattered
from quadrat.cover.points.point import Point
from quadrat.cover.points.training import finished, untrained
from quadrat.errors import QuadratError, naming_picture
from quadrat.io.files import PathLike
from quadrat.learn.folds import FoldOptions
from quadrat.messages import progress
from quadrat.run.sources import PhotoSource, list_photos
from quadrat.run.threads import read_ahead
from quadrat.task.options import Options
from quadrat.vision.engines import Runtime


@dataclass(frozen=True)
class Sketch:
    """The map of a part of a picture, at the size that the model sees it."""

    box: Window  # in the picture's pixels
    classes: Mask  # places in `legend.names`; 255 where there is none
    doubt: Mask  # from 0, sure, to 255
    legend: Legend

    def image(self) -> Image.Image:
        """RGBA, to stretch over the box."""
        return coloured(self.legend.ids[self.classes], self.legend)


class LabellingSession:
    """Learns from points as they are labelled. It is for one thread at a time.

    Args:
        photos: Files, folders, or a table with a `photo` column.
        start: A cover model to correct. Without one, the recipe `points` starts from nothing.
        set: New values for the recipe's settings.
        runtime: Where networks run, if not where `start` does.

    Example:
        >>> session = LabellingSession("plots/")
        >>> session.add(Point(photo, 120, 80, "moss"), Point(photo, 300, 40, "rock"))
        >>> session.draw(photo).image().show()
    """

    def __init__(
        self,
        photos: PhotoSource,
        start: CoverModel | None = None,
        set: Mapping[str, Any] | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        subjects = subjects_of(list_photos(photos), Options())
        if start is None:
            start = untrained(load_points_recipe(None, set or {}), subjects, runtime or Runtime.choose())
        else:
            start = start.with_settings(set or {})
            start = replace(start, runtime=runtime) if runtime else start
        self._learner = PointLearner(start, subjects)
        self._cache = self._learner.cache
        self._rng = np.random.default_rng()

    @property
    def points(self) -> list[Point]:
        return self._learner.points

    @property
    def legend(self) -> Legend:
        """The classes of `start`, and then the labels in the order in which they came."""
        return self._learner.legend

    def add(self, *points: Point) -> None:
        """Learn from labelled points. One that lies on an earlier one takes its place."""
        self._learner.add(points)

    def remove(self, *points: Point) -> None:
        self._learner.remove(points)

    def size(self, photo: PathLike) -> tuple[int, int]:
        """Its width and height, upright."""
        with self._about(photo) as path:
            return self._cache.canvas(path).job.scene.size

    def prepare(self, photo: PathLike, box: Window | None = None) -> None:
        """Run the network over a picture, or a box in it. This is the slow step, and it is cached."""
        with self._about(photo) as path:
            cells = self._cache.canvas(path).cells(self._seen_box(path, box))
            for _ in progress(self._cache.windows(path, cells), len(cells), "Reading the picture", "window"):
                pass

    def draw(self, photo: PathLike, box: Window | None = None) -> Sketch:
        """Refit if the points have changed, and map a picture, or a box (left, top, right, bottom) in it."""
        legend, mapped_classes = self.legend, self._learner.mapped_classes
        with self._about(photo) as path:
            canvas, seen = self._cache.canvas(path), self._seen_box(path, box)
            box = box or (0, 0, *canvas.job.scene.size)
            classes = np.full((seen[3] - seen[1], seen[2] - seen[0]), IGNORE, np.uint8)
            if not mapped_classes:
                return Sketch(box, classes, np.zeros_like(classes), legend)
            windows = list(self._cache.windows(path, canvas.cells(seen)))
        each = read_ahead(lambda window: (window[0], self._learner.logits(window[1])), windows)
        logits = canvas.blended(seen, each, mapped_classes)
        masks = ((cell, valid[None].astype(np.float32)) for cell, _, valid in windows)
        has_data = canvas.blended(seen, masks, 1)[0] > 0.5
        np.copyto(classes, votes_of(logits)[0], where=has_data)
        return Sketch(box, classes, (255 * doubt_of(logits) * has_data).astype(np.uint8), legend)

    def most_useful(
        self, n: int = 1, photo: PathLike | None = None, box: Window | None = None
    ) -> list[Point]:
        """The points whose labels would teach most, each with the class that the map has there.

        They come from one picture or a box in it; or else from all that has been prepared or labelled.
        """
        if photo is None:
            return self._learner.most_useful(n)
        self.prepare(photo, box)
        with self._about(photo) as path:
            return self._learner.most_useful(n, path, box)

    def random_points(self, n: int, photo: PathLike | None = None) -> list[Point]:
        """So many unlabelled points on one picture, or on each. To correct shares, do not `add` them."""
        points = []
        for wanted in [photo] if photo else self._learner.paths:
            with self._about(wanted) as path:
                scene, frame = self._cache.canvas(path).job.scene, self._cache.subject(path).outline
                spots = placed(scene, n, scattered, self._rng, frame)
            points += [Point(path, x, y, placement="random") for x, y in spots.tolist()]
        return points

    def to_model(self) -> CoverModel:
        """The model of the points so far, with its cross-validated score."""
        return finished(self._learner, "a labelling session", FoldOptions())

    def close(self) -> None:
        """Let go of the mosaics that are open."""
        self._cache.close()

    @contextmanager
    def _about(self, photo: PathLike) -> Iterator[Path]:
        with naming_picture(photo):
            yield self._learner.known(Path(photo))

    def _seen_box(self, path: Path, box: Window | None) -> Window:
        canvas = self._cache.canvas(path)
        width, height = canvas.job.scene.size
        if box and not (0 <= box[0] < box[2] <= width and 0 <= box[1] < box[3] <= height):
            raise QuadratError(f"{path} is {width}×{height} px, and the box {box} does not lie in it.")
        seen = canvas.seen_box(box) if box else canvas.whole
        if len(canvas.cells(seen)) * canvas.job.across.side * canvas.job.down.side > MOST_PIXELS:
            raise QuadratError(f"Zoom in: this part of {path.name} is too large to map at once.")
        return seen
