"""The features of some pictures, as a labelling session needs them: quickly, and again and again."""

import math
import statistics
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from quadrat.cover.data.points import spots_of
from quadrat.cover.inference.canvas import Canvas, Cell, Spots
from quadrat.cover.inference.subject import Subject
from quadrat.cover.methods.points.features import Descriptors, Features, Floats, features_of
from quadrat.cover.model import CoverModel
from quadrat.cover.points.point import MARKED_ONE_IN, Point, mark_of
from quadrat.errors import PhotoError
from quadrat.io.files import digest_of
from quadrat.io.photos.photo import Photo
from quadrat.io.scene import Valid
from quadrat.vision.tiling import Tiles

MOST_PIXELS = 64 * 256**2  # of the model's, in the windows that are kept in memory
_OPEN_PICTURES = 3
_PHOTO_SIDE = 1024  # as much of a mosaic as counts as one photo
_SAMPLED_PIXELS, _USUAL_WINDOW = 80, 256**2  # so many are kept of a window, and more of a larger one
_PLENTY = 32_000  # kept pixels, after which a window gives a tenth as many


@dataclass(frozen=True)
class WindowSample:
    """The little that is kept of every window: a few random pixels, and what makes it familiar."""

    spots: Spots  # in the picture
    pixels: Descriptors
    embeddings: Floats
    clarity: Floats


class FeatureCache:
    def __init__(self, model: CoverModel, subjects: Mapping[Path, Subject]) -> None:
        self._model, self._subjects = model, dict(subjects)
        self._canvases: OrderedDict[Path, Canvas] = OrderedDict()
        self._windows: OrderedDict[tuple[Path, Cell], tuple[Features, Valid]] = OrderedDict()
        self.samples: dict[tuple[Path, Cell], WindowSample] = {}
        self.photos: dict[Path, Photo] = {}  # of those that were opened; a mosaic too has its digest
        self._sides: dict[Path, float] = {}
        self.sampled_pixels, self._sampled = _SAMPLED_PIXELS, 0

    def subject(self, path: Path) -> Subject:
        """With its frame settled."""
        self._subjects[path] = self._subjects[path].settled(self._model.mapper.framer)
        return self._subjects[path]

    def canvas(self, path: Path) -> Canvas:
        """Raises `PhotoError`."""
        if path not in self._canvases:
            subject, model = self.subject(path), self._model
            scene = subject.open(model.channels, model.record.channels)
            try:
                self._canvases[path] = Canvas(model.mapper.job(scene, subject))
            except PhotoError:
                scene.close()
                raise
            assert scene.photo
            self.photos[path] = replace(scene.photo, digest=scene.photo.digest or digest_of(path))
            self._sides[path] = min(_PHOTO_SIDE, math.sqrt(math.prod(self._canvases[path].job.seen)))
            if len(self._canvases) > _OPEN_PICTURES:
                self._canvases.popitem(last=False)[1].job.scene.close()
        self._canvases.move_to_end(path)
        return self._canvases[path]

    def usual_side(self) -> int:
        """Of the pictures that were opened, in the model's pixels."""
        return round(statistics.median(self._sides.values()))

    def close(self) -> None:
        while self._canvases:
            self._canvases.popitem()[1].job.scene.close()

    def windows(self, path: Path, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Features, Valid]]:
        """Those that have data, each with where it has."""
        canvas = self.canvas(path)
        new = [cell for cell in cells if (path, cell) not in self._windows]
        for cell in cells:
            if (path, cell) in self._windows:
                self._windows.move_to_end((path, cell))
                yield cell, *self._windows[path, cell]
        waiting: deque[tuple[Cell, Valid]] = deque()

        def tiles() -> Iterator[Tiles]:
            for cell in new:
                pixels, valid = canvas.window(cell)
                if valid.any():
                    waiting.append((cell, valid))
                    yield pixels[None]

        for features in features_of(self._model.features_pipeline, tiles()) if new else ():
            cell, valid = waiting.popleft()
            self._keep(path, cell, features, valid)
            yield cell, features, valid

    def describe(self, path: Path, points: Sequence[Point]) -> Iterator[tuple[Point, Cell, Descriptors]]:
        """Those of a picture's points that lie where it has data."""
        canvas = self.canvas(path)
        width, height = canvas.job.scene.size
        points = [point for point in points if 0 <= point.x < width and 0 <= point.y < height]
        cells, inside = canvas.locate(spots_of(points))
        members = defaultdict(list)
        for place, cell in enumerate(cells):
            members[cell].append(place)
        for cell, features, valid in self.windows(path, sorted(members)):
            places = [place for place in members[cell] if valid[inside[place, 1], inside[place, 0]]]
            described = features.at(inside[places])
            yield from ((points[place], cell, described[[row]]) for row, place in enumerate(places))

    def _keep(self, path: Path, cell: Cell, features: Features, valid: Valid) -> None:
        self._windows[path, cell] = features, valid
        while sum(window.pixels[..., 0].size for window, _ in self._windows.values()) > MOST_PIXELS:
            self._windows.popitem(last=False)
        if (path, cell) not in self.samples:
            wanted = round(self.sampled_pixels * max(1, valid.size / _USUAL_WINDOW))
            wanted //= 1 if self._sampled < _PLENTY else 10
            self._sampled += wanted
            spots, inside = _marked_spots(self.canvas(path), cell, valid, wanted)
            self.samples[path, cell] = WindowSample(
                spots, features.at(inside), features.embeddings, features.clarity
            )


def _marked_spots(canvas: Canvas, cell: Cell, valid: Valid, wanted: int) -> tuple[Spots, Spots]:
    """Random pixels of a window that a model may choose: in the picture, and in the window."""
    start, end = np.reshape(canvas.box_of(cell), (2, 2)) / canvas.zoom
    rng = np.random.default_rng(cell)
    spots = rng.uniform(start, end, (3 * wanted * MARKED_ONE_IN, 2)).astype(np.int64)
    spots = rng.permutation(np.unique(spots[mark_of(spots[:, 0], spots[:, 1]) == 0], axis=0))
    cells, inside = canvas.locate(spots)
    is_usable = [found == cell and valid[y, x] for found, (x, y) in zip(cells, inside.tolist(), strict=True)]
    places = np.flatnonzero(is_usable)[:wanted]
    return spots[places], inside[places]
