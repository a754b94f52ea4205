"""A class map of any size from overlapping windows, a strip of rows at a time.

A window gives each pixel a class and a margin over the runner-up. Where windows overlap, their margins
fade towards their edges and are added for the same class, or set against each other. Between two
classes that is the blend of the logits, in memory that does not grow with the number of classes.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.masks import Mask
from quadrat.cover.inference.windows import Axis, filled, padded
from quadrat.errors import PhotoError
from quadrat.io.scene import Pixels, Scene, Valid
from quadrat.run.pipeline import Measured
from quadrat.vision.tiling import Tiles

Votes = NDArray[np.uint8]  # class and margin, height, width
Strip = tuple[int, Mask]  # its top row, and its rows
Infer = Callable[[Iterable[Tiles]], Iterator[Measured]]  # whose first output is the votes

STEPS_PER_LOGIT = 16  # of a margin
_SAMPLED = 64  # windows of a job


@dataclass(eq=False)
class Job:
    """One scene to classify, seen at `factors` times its own width and height."""

    scene: Scene
    factors: tuple[float, float]
    size: int
    overlap: float
    largest: int = 0  # the side that a window may grow to
    problem: str | None = None  # met while reading it
    sample: list[Measured] = field(default_factory=list)  # of its windows, without their votes
    # Where windows have data, as bits by their top and left, so that it need not be found again for the map.
    _has_data: dict[int, dict[int, NDArray[np.uint8]]] = field(default_factory=dict)

    @cached_property
    def seen(self) -> tuple[int, int]:
        width, height = self.scene.size
        return max(1, round(width * self.factors[0])), max(1, round(height * self.factors[1]))

    @cached_property
    def across(self) -> Axis:
        return Axis.covering(self.seen[0], self.size, self.overlap, self.largest)

    @cached_property
    def down(self) -> Axis:
        return Axis.covering(self.seen[1], self.size, self.overlap, self.largest)

    @property
    def lefts(self) -> list[int]:
        return self.across.starts

    @property
    def tops(self) -> list[int]:
        return self.down.starts

    def windows(self) -> Iterator[Tiles | None]:
        """Row by row; None for one with no data, and for all that remain after a problem."""
        for top in self.tops:
            for part in self._parts(top):
                if part is None or (part[1] is not None and not part[1].any()):
                    yield None
                else:
                    yield padded(filled(_interleaved(part[0]), part[1]), self.down.side, self.across.side)

    def _parts(self, top: int) -> Iterator[tuple[Pixels, Valid | None] | None]:
        """Read one by one, so that the engine never waits long; or, if resampled, as one seamless strip."""
        side, width = self.across.side, self.seen[0]
        if self.seen == self.scene.size:
            for left in self.lefts:
                part = self._read(top, left, min(width, left + side))
                if part and part[1] is not None:
                    self._has_data.setdefault(top, {})[left] = np.packbits(part[1], axis=1)
                yield part
            return
        strip = self._read(top, 0, width)
        for left in self.lefts:
            columns = np.s_[:, left : left + side]
            yield strip and (strip[0][columns], None if strip[1] is None else strip[1][columns])

    def _read(self, top: int, left: int, right: int) -> tuple[Pixels, Valid | None] | None:
        if self.problem:
            return None
        (width, height), (scene_width, scene_height) = self.seen, self.scene.size
        bottom, ratio = min(height, top + self.down.side), scene_height / height
        box = (
            left * scene_width / width,
            top * ratio,
            right * scene_width / width,
            min(bottom * ratio, scene_height),
        )
        try:
            return self.scene.read(box, (right - left, bottom - top))
        except PhotoError as error:
            self.problem = str(error)
            return None

    def strips(self, results: Iterator[Measured | None]) -> Iterator[Strip]:
        """The map on the scene's own grid, from the results for `windows`."""
        width, height = self.seen
        blend = _Blend(min(self.down.side, height), width, self.across, self.down)
        every = math.ceil(len(self.lefts) * len(self.tops) / _SAMPLED)
        rows_done = windows_done = 0
        for row, (top, bottom) in enumerate(zip(self.tops, [*self.tops[1:], height], strict=True)):
            for column in range(len(self.lefts)):
                if not (result := next(results)):
                    continue
                if windows_done % every == 0:
                    self.sample.append(replace(result, outputs=result.outputs[1:]))
                windows_done += 1
                blend.add(result.outputs[0].astype(np.uint8, copy=False), row, column)
            if self.problem:
                raise PhotoError(self.problem)
            strip = self._on_scene_grid(blend.take(bottom - top), top, rows_done)
            if len(strip):
                yield rows_done, strip
            rows_done += len(strip)

    def _on_scene_grid(self, rows: Mask, top: int, rows_done: int) -> Mask:
        if self.seen == self.scene.size:
            for left, bits in self._has_data.pop(top, {}).items():
                part = rows[:, left : left + self.across.side]
                part[np.unpackbits(bits[: len(rows)], axis=1, count=part.shape[1]) == 0] = IGNORE
            return rows
        xs, ys = (
            ((np.arange(side) + 0.5) * seen / side).astype(int)
            for side, seen in zip(self.scene.size, self.seen, strict=True)
        )
        wanted = ys[rows_done : np.searchsorted(ys, top + len(rows))] - top
        rows = rows.take(xs, axis=1).take(wanted, axis=0)
        if len(rows) and (valid := self.scene.valid(rows_done, rows_done + len(rows))) is not None:
            rows[~valid] = IGNORE
        return rows


def _interleaved(pixels: Pixels) -> Pixels:
    """A raster is read one band after another, and NumPy is slow to bring a pixel's three together."""
    return pixels if pixels.strides[2] == 1 else cv2.merge([pixels[..., band] for band in range(3)])


class _Blend:
    """For a row of windows: each pixel's leading class so far, and how far it leads."""

    def __init__(self, height: int, width: int, across: Axis, down: Axis) -> None:
        self._across, self._down = across, down
        self._classes = np.full((height, width), IGNORE, np.uint8)
        self._lead = np.zeros((height, width), np.float32)

    def add(self, votes: Votes, row: int, column: int) -> None:
        start = self._across.starts[column]
        part = np.s_[:, start : start + self._across.side]
        classes, lead = self._classes[part], self._lead[part]
        height, width = classes.shape
        (above, below), (before, after) = self._down.overlaps[row], self._across.overlaps[column]
        bottom, right = max(above, height - below), max(before, width - after)

        # The middle is this window's alone. Only its four edges need counting.
        classes[above:bottom, before:right] = votes[0, above:bottom, before:right]
        fade_down, fade_across = self._down.fade(row), self._across.fade(column)
        for ys, xs in (
            np.s_[:above, :width],
            np.s_[bottom:height, :width],
            np.s_[above:bottom, :before],
            np.s_[above:bottom, right:width],
        ):
            _count(classes[ys, xs], lead[ys, xs], votes[:, ys, xs], fade_down[ys, None] * fade_across[xs])

    def take(self, rows: int) -> Mask:
        """The top rows, which no later window reaches. The others move up."""
        done, kept = self._classes[:rows].copy(), len(self._classes) - rows
        self._classes[:kept], self._lead[:kept] = self._classes[rows:], self._lead[rows:]
        self._classes[kept:], self._lead[kept:] = IGNORE, 0
        return done


def _count(classes: Mask, lead: NDArray[np.float32], votes: Votes, fade: NDArray[np.float32]) -> None:
    strength = (votes[1] + np.float32(0.5)) * fade
    lead += np.where(classes == votes[0], strength, -strength)
    np.copyto(classes, votes[0], where=lead < 0)
    np.abs(lead, out=lead)


def classify(jobs: Iterable[Job | Any], infer: Infer) -> Iterator[tuple[Any, Iterator[Strip]]]:
    """Each job with its strips, to be taken before the next. What is not a job passes through with none.

    One stream of windows runs through all jobs, so the engine stays busy between small photos.
    """
    waiting: deque[Any] = deque()  # jobs, each followed by whether each of its windows has data
    source, ahead = iter(jobs), deque[Measured]()

    def windows() -> Iterator[Tiles]:
        for job in source:
            waiting.append([job])
            for tiles in job.windows() if isinstance(job, Job) else ():
                waiting.append(tiles is not None)
                if tiles is not None:
                    yield tiles

    results = infer(windows())

    def take() -> Any:
        # Asking for a result is what makes the engine draw more windows, and so fills `waiting`.
        if not waiting and (result := next(results, None)) is not None:
            ahead.append(result)
        return waiting.popleft() if waiting else None

    def results_of(job: Job) -> Iterator[Measured | None]:
        for _ in range(len(job.lefts) * len(job.tops)):
            if take():
                yield ahead.popleft() if ahead else next(results)
            else:
                yield None

    while taken := take():
        (job,) = taken
        if not isinstance(job, Job):
            yield job, iter(())
            continue
        remaining = results_of(job)
        yield job, job.strips(remaining)
        job.problem = job.problem or "abandoned"  # if the caller stopped early, read no more of it
        deque(remaining, maxlen=0)
