"""The photo pipeline: read, frame, look up the cache, decode, tile, infer. Stages overlap; order is kept."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from quadrat.errors import PhotoError, QuadratError
from quadrat.io.files import key_of
from quadrat.io.photos.photo import Photo
from quadrat.messages import progress
from quadrat.run.framing import Framer, Framing
from quadrat.run.passes import Pass, plan_passes
from quadrat.run.sources import Entry
from quadrat.run.threads import read_ahead, read_in_step
from quadrat.vision.cache import recall_outputs, remember_outputs
from quadrat.vision.clarity import clarity
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.base import Engine, Outputs, Pending, Steps
from quadrat.vision.graph import FeatureRequest, tensors_key
from quadrat.vision.orders import Order
from quadrat.vision.tiling import Tiler, Tiles

# Gives the tiling for one photo, in place of a request's. Its `size` and `count` must stay.
Retile = Callable[[Any, Photo, Framing | None], Tiler]


@dataclass(frozen=True)
class Measured:
    """A photo's outputs, one per request; or, with none, what is wrong with it."""

    photo: Photo | None  # with the outline of its frame, if it has one
    outputs: Outputs = field(default_factory=list)
    problem: str | None = None
    clarity: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # of its tiles
    framing: Framing | None = None  # of a `FramedEntry`


@dataclass
class _Step:
    """One pass over one photo. Its outputs are cached, or its tiles are on order, cut or running."""

    of: Pass
    key: str | None  # in the cache
    outputs: Outputs | None = None
    clarity: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    order: Order | None = None
    tiles: Tiles | None = None
    runs: list[Pending] = field(default_factory=list)

    def take(self, tiles: Tiles) -> None:
        self.order, self.tiles, self.clarity = None, tiles, clarity(tiles)

    def submit_to(self, engine: Engine) -> None:
        if self.order:
            self.runs = [engine.submit(self.order)]
        elif (tiles := self.tiles) is not None:
            per_run, self.tiles = self.of.graph.tiles, None
            self.runs = [
                engine.submit(tiles[start : start + per_run]) for start in range(0, len(tiles), per_run)
            ]


@dataclass
class _Job:
    """One photo on its way."""

    header: Measured
    steps: list[_Step] = field(default_factory=list)
    load: int = 1  # what it counts for in the queue: its runs, or one if it needs none


class Pipeline:
    """Computes features of photos. Engines start when a photo first needs them, and then stay."""

    def __init__(self, requests: Sequence[FeatureRequest], runtime: Runtime) -> None:
        self._runtime = runtime
        self._framer = Framer(runtime)
        self.passes, self._places = plan_passes(requests, runtime)
        self._engines: dict[str, Engine] = {}

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_engines": {}}  # a worker process borrows them

    def run(self, photos: Iterable[Entry | Photo], retile: Retile | None = None) -> Iterator[Measured]:
        """A `FramedEntry` has its framing settled on the way."""
        return self._work(read_in_step(partial(self._from_photo, retile=retile), photos, self._runtime))

    def run_tiles(self, pictures: Iterable[Tiles], cached: bool = True) -> Iterator[Measured]:
        """The outputs for tiles that come from no one photo. They are cached by their pixels."""

        def job(tiles: Tiles) -> _Job:
            digest = tensors_key({"tiles": tiles}) if cached and self._runtime.cache else None
            steps = [self._step(one, digest) for one in self.passes]
            for step in steps:
                if step.outputs is None:
                    step.take(tiles)
            return _Job(Measured(None), steps)

        return self._work(read_ahead(job, pictures))

    def all(
        self, photos: Sequence[Entry | Photo], label: str = "Checking precision", retile: Retile | None = None
    ) -> list[Outputs]:
        return [result.outputs for result in self.known(photos, label, retile)]

    def known(
        self, photos: Sequence[Entry | Photo], label: str, retile: Retile | None = None
    ) -> list[Measured]:
        """Of photos that are known to be readable."""
        results = list(progress(self.run(photos, retile), len(photos), label))
        for photo, result in zip(photos, results, strict=True):
            if result.problem:
                raise QuadratError(f"{photo.path}: {result.problem}")
        return results

    def by_request(self, results: Sequence[Any]) -> list[Any]:
        """From each pass's outputs to an output for each request."""
        return [results[number][output] for number, output in self._places]

    def _from_photo(self, source: Entry | Photo, retile: Retile | None) -> Steps[_Job]:
        header = Measured(None)
        try:
            shot = yield from self._framer.open(source)
            photo, passes = shot.photo, self.passes
            header = Measured(photo, framing=shot.framing)
            if retile:
                passes = [replace(one, tiling=retile(one.tiling, photo, shot.framing)) for one in passes]
            steps = [self._step(one, photo.key) for one in passes]
            for step in (step for step in steps if step.outputs is None):
                step.order = shot.order(step.of.tiling)
                if not step.order:
                    step.take(shot.tiles(step.of.tiling))
            return _Job(header, steps)
        except PhotoError as error:
            return _Job(replace(header, problem=str(error)))

    def _step(self, of: Pass, digest: str | None) -> _Step:
        key = key_of(of.cache_key, digest) if digest and self._runtime.cache else None
        if key and (arrays := recall_outputs(key)):
            return _Step(of, key, outputs=arrays[:-1], clarity=arrays[-1])
        return _Step(of, key)

    def _work(self, jobs: Iterable[_Job]) -> Iterator[Measured]:
        """Waits for the oldest photo only while enough work is queued behind it to keep the engines busy."""
        running: deque[_Job] = deque()
        queued = 0
        try:
            for job in jobs:
                running.append(job)
                self._submit(job)
                queued += job.load
                depth = max((engine.queue_depth for engine in self._engines.values()), default=0)
                while running and queued - running[0].load >= depth:
                    queued -= running[0].load
                    yield self._finish(running.popleft())
            while running:
                yield self._finish(running.popleft())
        finally:
            for run in (run for job in running for step in job.steps for run in step.runs):
                run.cancel()

    def _submit(self, job: _Job) -> None:
        for step in job.steps:
            if step.outputs is None:
                step.submit_to(self._engine(step.of))
        job.load = max(1, sum(len(step.runs) for step in job.steps))

    def _engine(self, of: Pass) -> Engine:
        if of.engine_key not in self._engines:
            self._engines[of.engine_key] = self._runtime.start(of.graph, of.precision, of.int8_ranges)
        return self._engines[of.engine_key]

    def _finish(self, job: _Job) -> Measured:
        if job.header.problem:
            return job.header
        try:
            for step in (step for step in job.steps if step.outputs is None):
                self._collect(step, job.header.photo)
        except PhotoError as error:
            return replace(job.header, problem=str(error))
        outputs = self.by_request([step.outputs for step in job.steps])
        return replace(job.header, outputs=outputs, clarity=job.steps[0].clarity)

    def _collect(self, step: _Step, photo: Photo | None) -> None:
        if step.order and not step.runs[0].result():  # the device refused it
            assert photo
            step.take(step.of.tiling.tiles(photo.pixels(step.order.reduction)))
            step.submit_to(self._engine(step.of))
        results = [run.result() for run in step.runs]
        step.outputs = [np.concatenate(parts) for parts in zip(*results, strict=True)]
        if step.order:
            step.clarity = step.outputs.pop()
        if step.key:
            remember_outputs(step.key, [*step.outputs, step.clarity])
