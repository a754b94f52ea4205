"""A picture's windows one at a time, for work on a part of it: a point, or what is on a screen."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.examples import Window
from quadrat.cover.inference.stitch import STEPS_PER_LOGIT, Job, Votes
from quadrat.cover.inference.windows import Axis, filled, padded
from quadrat.io.scene import Pixels, Valid

Cell = tuple[int, int]  # a window's row and column
Spots = NDArray[np.int64]  # a row for each point: its x and y


@dataclass(frozen=True)
class Canvas:
    """The windows are those that `predict` cuts. Boxes are in the model's pixels."""

    job: Job

    @property
    def whole(self) -> Window:
        return (0, 0, *self.job.seen)

    @property
    def zoom(self) -> NDArray[np.float64]:
        """The model's pixels for each of the picture's, across and down."""
        return np.divide(self.job.seen, self.job.scene.size)

    def seen_box(self, box: Window) -> Window:
        """From a box in the picture's pixels."""
        start, end = np.reshape(box, (2, 2)) * self.zoom
        left, top = np.floor(start + 1e-6).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(end - 1e-6), self.job.seen).astype(int).tolist()
        return left, top, right, bottom

    def read(self, box: Window) -> tuple[Pixels, Valid | None]:
        left, top, right, bottom = np.minimum(box / np.tile(self.zoom, 2), self.job.scene.size * 2).tolist()
        return self.job.scene.read((left, top, right, bottom), (box[2] - box[0], box[3] - box[1]))

    def box_of(self, cell: Cell) -> Window:
        job = self.job
        left, top = job.across.starts[cell[1]], job.down.starts[cell[0]]
        return left, top, min(job.seen[0], left + job.across.side), min(job.seen[1], top + job.down.side)

    def window(self, cell: Cell) -> tuple[Pixels, Valid]:
        """Its pixels at their full size, and where the picture has data, which may be a smaller array."""
        pixels, valid = self.read(self.box_of(cell))
        whole = padded(filled(np.ascontiguousarray(pixels), valid), self.job.down.side, self.job.across.side)
        return whole[0], np.ones(pixels.shape[:2], bool) if valid is None else valid

    def cells(self, box: Window) -> list[Cell]:
        """The windows that meet a box."""

        def meeting(axis: Axis, start: int, end: int) -> list[int]:
            return [place for place, edge in enumerate(axis.starts) if start - axis.side < edge < end]

        rows, columns = meeting(self.job.down, box[1], box[3]), meeting(self.job.across, box[0], box[2])
        return list(product(rows, columns))

    def locate(self, spots: Spots) -> tuple[list[Cell], Spots]:
        """For pixels of the picture: the window in which each lies most centrally, and its x and y there."""
        seen = np.minimum(((spots + 0.5) * self.zoom).astype(np.int64), np.subtract(self.job.seen, 1))
        places, inside = [], []
        for axis, values in zip((self.job.across, self.job.down), seen.T, strict=True):
            starts = np.array(axis.starts)
            places.append(np.searchsorted((starts[1:] + starts[:-1] + axis.side) / 2, values, "right"))
            inside.append(values - starts[places[-1]])
        return list(zip(places[1].tolist(), places[0].tolist(), strict=True)), np.transpose(inside)

    def blended(
        self, box: Window, windows: Iterable[tuple[Cell, NDArray[np.float32]]], classes: int
    ) -> NDArray[np.float32]:
        """The logits (class, row, column) of a box, from those of its windows."""
        left, top, right, bottom = box
        total = np.zeros((classes, bottom - top, right - left), np.float32)
        weight = np.full(total.shape[1:], 1e-12, np.float32)
        for (row, column), logits in windows:
            x0, y0, x1, y1 = self.box_of((row, column))
            xs, ys = slice(max(left, x0), min(right, x1)), slice(max(top, y0), min(bottom, y1))
            here = np.s_[..., ys.start - y0 : ys.stop - y0, xs.start - x0 : xs.stop - x0]
            there = np.s_[..., ys.start - top : ys.stop - top, xs.start - left : xs.stop - left]
            fade = np.outer(self.job.down.fade(row), self.job.across.fade(column))[here]
            total[there] += logits[here] * fade
            weight[there] += fade
        total /= weight
        return total


def softmax(logits: NDArray[np.float32], axis: int = 0) -> NDArray[np.float32]:
    odds = np.exp(logits - logits.max(axis, keepdims=True))
    odds /= odds.sum(axis, keepdims=True)
    return odds


def _best_and_margin(logits: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Over the first axis: the best class, and its lead over the second. Far quicker than sorting."""
    best, second = np.full((2, *logits.shape[1:]), -np.inf, np.float32)
    classes = np.zeros(logits.shape[1:], np.uint8)
    for place, values in enumerate(logits):
        classes[values > best] = place
        second = np.maximum(second, np.minimum(best, values))
        best = np.maximum(best, values)
    return classes, best - second


def votes_of(logits: NDArray[np.float32]) -> Votes:
    """As a network gives them to the stitcher."""
    classes, margin = _best_and_margin(logits)
    return np.stack([classes, (margin * STEPS_PER_LOGIT).clip(max=255).astype(np.uint8)])


def doubt_of(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """0 where the first axis has one clear class, and 1 where its best two are level."""
    return 1 - np.tanh(_best_and_margin(logits)[1] / 2)
