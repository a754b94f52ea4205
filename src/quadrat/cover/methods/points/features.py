"""What a point head sees of a pixel: a network's features around it, its colour, and any earlier answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import islice, tee
from typing import TYPE_CHECKING, Any, ClassVar, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from quadrat.cover.inference.canvas import Spots, softmax
from quadrat.cover.methods.points.recipe import PointsRecipe
from quadrat.cover.methods.readout import OneWindow, Segmenter
from quadrat.io.files import key_of
from quadrat.io.models.recipes import Precision
from quadrat.io.scene import Pixels
from quadrat.run.pipeline import Measured, Pipeline
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.graph import FeatureRequest, PatchTokens, Readout, tapped_blocks
from quadrat.vision.tiling import Tiles

if TYPE_CHECKING:
    from quadrat.vision.network import Branch

Floats = NDArray[np.float32]

# Brightness, green over red, and yellow over blue, from red, green and blue.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 1, 0], [0.5, 0.5, -1]], np.float32)
COLOUR_SIDES, TEXTURE_SIDES = (1, 3, 9), (5, 9)  # of the squares that are averaged, in pixels
MID_GREY, FLAT = 128, 2  # FLAT is the contrast, in grey levels, that counts as none
_EMBEDDINGS_ACROSS = 4
_MOST_CACHED = 1000  # windows of one run. Their features are several times as large as their pixels.


@dataclass(frozen=True)
class Descriptors:
    """A row for each of some pixels."""

    context: NDArray[np.float16]  # the network's features
    colour: Floats
    prior: Floats  # the probabilities of the network's own classes, if it has any

    def __len__(self) -> int:
        return len(self.colour)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.context[rows], self.colour[rows], self.prior[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


@dataclass(frozen=True)
class Features:
    """Of one window."""

    pixels: Pixels
    grid: NDArray[np.floating]  # row, column, channel; far coarser than the pixels
    logits: NDArray[np.floating] | None  # the network's own: class, row, column
    embeddings: NDArray[np.floating]  # a few, to tell whether the window is familiar
    clarity: NDArray[np.floating]

    def colour(self) -> Floats:
        """(value, row, column): colour at three scales, and contrast at two."""
        planes = cv2.split(cv2.transform(self.pixels.astype(np.float32) - MID_GREY, OPPONENTS))
        values = [cv2.blur(plane, (side, side)) for side in COLOUR_SIDES for plane in planes]
        for side in TEXTURE_SIDES:
            variance = cv2.blur(planes[0] ** 2, (side, side)) - cv2.blur(planes[0], (side, side)) ** 2
            values.append(np.log(np.sqrt(variance.clip(0)) + FLAT))
        return np.stack(values)

    def prior(self) -> Floats:
        if self.logits is None:
            return np.empty((0, *self.pixels.shape[:2]), np.float32)
        return softmax(self.logits.astype(np.float32))

    def at(self, spots: Spots) -> Descriptors:
        """The grid is interpolated just as resizing it to the pixels would."""
        xs, ys = spots.T
        cells = np.array(self.grid.shape[1::-1])
        places = ((spots + 0.5) * cells / self.pixels.shape[1::-1] - 0.5).clip(0, cells - 1)
        (left, top), (right, bottom) = np.floor(places).astype(int).T, np.ceil(places).astype(int).T
        across, down = (places % 1).T[..., None].astype(np.float32)
        upper = self.grid[top, left] * (1 - across) + self.grid[top, right] * across
        lower = self.grid[bottom, left] * (1 - across) + self.grid[bottom, right] * across
        context = (upper * (1 - down) + lower * down).astype(np.float16)
        return Descriptors(context, self.colour()[:, ys, xs].T, self.prior()[:, ys, xs].T)


@dataclass(frozen=True)
class NetworkFeatures(Readout):
    """A trained segmenter's grid of features, its logits, and its embeddings."""

    arrays: ClassVar[int] = 3

    segmenter: Segmenter

    @cached_property
    def key(self) -> str:
        return key_of("features", self.segmenter.key)

    @property
    def any_shape(self) -> bool:
        return self.segmenter.any_shape

    def build(self, backbone: Any) -> Branch:
        from quadrat.cover.methods.points.network import FeaturesBranch

        return FeaturesBranch(self.segmenter.build(backbone))


def tokens_request(recipe: PointsRecipe, backbone: BackboneSpec, precision: Precision) -> FeatureRequest:
    """It does not depend on the points, so every refit shares one compiled network and its cache."""
    shape = backbone.architecture
    readout = PatchTokens(tapped_blocks(recipe.taps, shape.depth))
    seen_at = recipe.size // recipe.pixels_per_patch * shape.patch
    return FeatureRequest(backbone, OneWindow(size=recipe.size), readout, precision, seen_at=seen_at)


def features_of(pipeline: Pipeline, windows: Iterable[Tiles]) -> Iterator[Features]:
    """`pipeline` serves `tokens_request`, or `NetworkFeatures`."""
    backbone, remaining = pipeline.passes[0].graph.backbone, iter(windows)
    worth_caching = _MOST_CACHED if backbone else 0  # the other networks are quicker than the disk
    for part, cached in ((islice(remaining, worth_caching), True), (remaining, False)):
        sent, kept = tee(part)
        for result in pipeline.run_tiles(sent, cached):
            yield _features(next(kept)[0], result, backbone.architecture.width if backbone else 0)


def _features(pixels: Pixels, result: Measured, width: int) -> Features:
    if len(result.outputs) == NetworkFeatures.arrays:
        grid, logits, embeddings = result.outputs
        return Features(pixels, grid, logits, embeddings, result.clarity)
    grid = result.outputs[0].astype(np.float32)  # NumPy is slow at half precision
    parts = [np.array_split(np.arange(side), min(side, _EMBEDDINGS_ACROSS)) for side in grid.shape[:2]]
    last_tap = grid[..., -width:]
    means = [last_tap[np.ix_(rows, columns)].mean(axis=(0, 1)) for rows in parts[0] for columns in parts[1]]
    return Features(pixels, grid, None, np.stack(means), result.clarity)
