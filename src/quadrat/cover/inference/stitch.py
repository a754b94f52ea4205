"""A class map of any size from overlapping windows, a band of rows at a time.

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

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.inference.rules import Band
from quadrat.errors import PhotoError
from quadrat.io.scene import Pixels, Scene, Valid
from quadrat.run.pipeline import Measured
from quadrat.vision.tiling import Tiles

Votes = NDArray[np.uint8]  # class and margin, height, width
Infer = Callable[[Iterable[Tiles]], Iterator[Measured]]  # whose first output is the votes

_SAMPLED = 64  # windows of a job


def starts(length: int, size: int, overlap: float) -> list[int]:
    """Of the fewest evenly spaced windows that cover a length."""
    windows = max(1, math.ceil((length - size) / (size * (1 - overlap))) + 1)
    return np.linspace(0, max(0, length - size), windows).round().astype(int).tolist()


def fades(places: list[int], size: int) -> list[NDArray[np.float32]]:
    """Each window's weights: 1, falling to 0 across its overlap with each neighbour."""
    steps, weights = np.arange(size, dtype=np.float32) + 0.5, []
    for number, start in enumerate(places):
        before = places[number - 1] + size - start if number else 0
        after = start + size - places[number + 1] if number + 1 < len(places) else 0
        weights.append(np.minimum(steps / max(before, 0.5), steps[::-1] / max(after, 0.5)).clip(max=1))
    return weights


def filled(pixels: Pixels, valid: Valid | None) -> Pixels:
    """With the mean colour where there is no data: a black or white edge would be taken for something."""
    if valid is None or valid.all() or not valid.any():
        return pixels
    return np.where(valid[..., None], pixels, pixels[valid].mean(axis=0).astype(np.uint8))


def padded(pixels: Pixels, size: int) -> Tiles:
    return np.pad(pixels, [*((0, size - side) for side in pixels.shape[:2]), (0, 0)], "symmetric")[None]


@dataclass(eq=False)
class Job:
    """One scene to classify, seen at `factors` times its own width and height."""

    scene: Scene
    factors: tuple[float, float]
    size: int
    overlap: float
    problem: str | None = None  # met while reading it
    sample: list[Measured] = field(default_factory=list)  # of its windows, without their votes

    @cached_property
    def seen(self) -> tuple[int, int]:
        width, height = (
            max(1, round(side * factor)) for side, factor in zip(self.scene.size, self.factors, strict=True)
        )
        return width, height

    @cached_property
    def lefts(self) -> list[int]:
        return starts(self.seen[0], self.size, self.overlap)

    @cached_property
    def tops(self) -> list[int]:
        return starts(self.seen[1], self.size, self.overlap)

    def windows(self) -> Iterator[Tiles | None]:
        """Row by row; None for one with no data, and for all that remain after a problem."""
        (width, height), ratio = self.seen, self.scene.size[1] / self.seen[1]
        for top in self.tops:
            bottom = min(height, top + self.size)
            box = (0, top * ratio, self.scene.size[0], min(bottom * ratio, self.scene.size[1]))
            try:
                band = None if self.problem else self.scene.read(box, (width, bottom - top))
            except PhotoError as error:
                band, self.problem = None, str(error)
            for left in self.lefts:
                valid = None if band is None or band[1] is None else band[1][:, left : left + self.size]
                if band is None or (valid is not None and not valid.any()):
                    yield None
                    continue
                yield padded(filled(band[0][:, left : left + self.size], valid), self.size)

    def bands(self, results: Iterator[Measured | None]) -> Iterator[Band]:
        """The map on the scene's own grid, from the results for `windows`."""
        (width, height), size = self.seen, self.size
        classes = np.full((min(size, height), width), IGNORE, np.uint8)
        lead = np.zeros(classes.shape, np.float32)
        across, done, used = fades(self.lefts, size), 0, 0
        every = math.ceil(len(self.lefts) * len(self.tops) / _SAMPLED)
        for top, below, down in zip(self.tops, [*self.tops[1:], height], fades(self.tops, size), strict=True):
            for left, weights in zip(self.lefts, across, strict=True):
                if result := next(results):
                    own, used = result.outputs[0].astype(np.uint8, copy=False), used + 1
                    if (used - 1) % every == 0:
                        self.sample.append(replace(result, outputs=result.outputs[1:]))
                    part = np.s_[:, left : left + size]
                    rows, columns = classes[part].shape
                    _vote(
                        classes[part],
                        lead[part],
                        own[:, :rows, :columns],
                        down[:rows, None] * weights[:columns],
                    )
            if self.problem:
                raise PhotoError(self.problem)
            band = self._on_own_grid(classes[: below - top], top, done)
            if len(band):
                yield done, band
            done += len(band)
            classes = np.concatenate(
                [classes[below - top :], np.full((below - top, width), IGNORE, np.uint8)]
            )
            lead = np.concatenate([lead[below - top :], np.zeros((below - top, width), np.float32)])

    def _on_own_grid(self, rows: NDArray[np.uint8], top: int, done: int) -> NDArray[np.uint8]:
        if self.seen != self.scene.size:
            xs, ys = (
                ((np.arange(own) + 0.5) * seen / own).astype(int)
                for own, seen in zip(self.scene.size, self.seen, strict=True)
            )
            rows = rows[ys[done : np.searchsorted(ys, top + len(rows))] - top][:, xs]
        valid = self.scene.valid(done, done + len(rows)) if len(rows) else None
        return rows if valid is None else np.where(valid, rows, np.uint8(IGNORE))


def _vote(
    classes: NDArray[np.uint8], lead: NDArray[np.float32], own: Votes, weights: NDArray[np.float32]
) -> None:
    strength = (own[1] + np.float32(0.5)) * weights
    lead += np.where(classes == own[0], strength, -strength)
    np.copyto(classes, own[0], where=lead < 0)
    np.abs(lead, out=lead)


def classify(jobs: Iterable[Job | Any], infer: Infer) -> Iterator[tuple[Any, Iterator[Band]]]:
    """Each job with its bands, to be taken before the next. What is not a job passes through with none.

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
        if not waiting and (result := next(results, None)) is not None:
            ahead.append(result)
        return waiting.popleft() if waiting else None

    def votes(job: Job) -> Iterator[Measured | None]:
        for _ in range(len(job.lefts) * len(job.tops)):
            yield (ahead.popleft() if ahead else next(results)) if take() else None

    while taken := take():
        (job,) = taken
        own = votes(job) if isinstance(job, Job) else iter(())
        yield job, job.bands(own) if isinstance(job, Job) else iter(())
        if isinstance(job, Job):
            job.problem = job.problem or "abandoned"  # if the caller stopped early, read no more of it
        deque(own, maxlen=0)
