"""The photo pipeline: read, look up the cache, decode, tile, infer. The stages overlap; order is kept."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from quadrat.errors import PhotoError, QuadratError
from quadrat.io.files import key_of
from quadrat.io.model_folder import Tensors
from quadrat.io.photo import Photo, read_photo
from quadrat.io.recipes import Precision
from quadrat.messages import progress
from quadrat.run.sources import Entry
from quadrat.vision.cache import recall_outputs, remember_outputs
from quadrat.vision.clarity import clarity
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.engines.base import Engine, Outputs, Pending
from quadrat.vision.graph import FeatureRequest, Graph, tensors_key
from quadrat.vision.tiling import Tiler, Tiles

T = TypeVar("T")
U = TypeVar("U")

_READERS = min(os.cpu_count() or 1, 16)


def read_ahead(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map` on threads, a bounded way ahead of the consumer."""
    with ThreadPoolExecutor(_READERS) as pool:
        started: deque[Future[U]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > _READERS:
                yield started.popleft().result()
        yield from (future.result() for future in started)


@dataclass(frozen=True)
class Measured:
    """A photo's outputs, one per reading; or, with none, what is wrong with it."""

    photo: Photo | None
    outputs: Outputs = field(default_factory=list)
    problem: str | None = None
    clarity: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # of its tiles


@dataclass(frozen=True)
class _Pass:
    """The readings that share a backbone and a tiling, as one run of one graph."""

    graph: Graph
    tiling: Tiler
    precision: Precision
    int8_ranges: Tensors | None
    engine_key: str
    cache_key: str

    @classmethod
    def serving(cls, requests: Sequence[FeatureRequest], runtime: Runtime) -> "_Pass":
        first = requests[0]
        readouts = tuple({request.readout.key: request.readout for request in requests}.values())
        graph = replace(first.graph, readouts=readouts)
        # int8 is checked for one calibration of one graph, and holds for no other.
        all_ranges = {tensors_key(request.int8_ranges or {}) for request in requests}
        calibrated = first.int8_ranges and len(readouts) == len(all_ranges) == 1
        coarsest = finest("int8" if calibrated else "bf16", *(request.precision for request in requests))
        precision = runtime.precisions(coarsest)[0]
        integer, runner = precision == "int8", runtime.cluster or runtime
        engine_key = key_of(graph.key, runner.engine, runner.device, precision, integer and all_ranges.pop())
        cache_key = key_of(engine_key, first.tiling.model_dump())
        return cls(
            graph, first.tiling, precision, first.int8_ranges if integer else None, engine_key, cache_key
        )


@dataclass
class _Job:
    """One photo on its way. Each pass over it is cached, waiting as tiles, or running."""

    header: Measured
    keys: list[str | None] = field(default_factory=list)  # in the cache
    steps: list[Outputs | Tiles] = field(default_factory=list)
    clarities: list[np.ndarray] = field(default_factory=list)
    runs: dict[int, list[Pending]] = field(default_factory=dict)  # by pass


class Pipeline:
    """Takes readings from photos. Engines start when a photo first needs them, and then stay."""

    def __init__(self, requests: Sequence[FeatureRequest], runtime: Runtime) -> None:
        self._runtime = runtime
        groups: dict[tuple[str, Tiler], list[FeatureRequest]] = {}
        for request in requests:
            groups.setdefault((request.graph.trunk_key, request.tiling), []).append(request)
        self.passes = [_Pass.serving(group, runtime) for group in groups.values()]
        self._places = []  # of each array of each reading: its pass, and its output of that pass
        for request in requests:
            number = list(groups).index((request.graph.trunk_key, request.tiling))
            keys = [
                readout.key for readout in self.passes[number].graph.readouts for _ in range(readout.arrays)
            ]
            first = keys.index(request.readout.key)
            self._places += [(number, first + array) for array in range(request.readout.arrays)]
        self._engines: dict[str, Engine] = {}

    def run(self, photos: Iterable[Entry | Photo]) -> Iterator[Measured]:
        return self._work(read_ahead(self._from_photo, photos))

    def run_tiles(self, pictures: Iterable[Tiles], cached: bool = True) -> Iterator[Measured]:
        """The outputs for tiles that come from no one photo. They are cached by their pixels."""

        def job(tiles: Tiles) -> _Job:
            digest = tensors_key({"tiles": tiles}) if cached and self._runtime.cache else None
            return self._job(None, digest, lambda _: tiles)

        return self._work(read_ahead(job, pictures))

    def all(self, photos: Sequence[Photo], label: str = "Checking precision") -> list[Outputs]:
        return [result.outputs for result in self.known(photos, label)]

    def known(self, photos: Sequence[Photo], label: str) -> list[Measured]:
        """Of photos that are known to be readable."""
        results = list(progress(self.run(photos), len(photos), label))
        for photo, result in zip(photos, results, strict=True):
            if result.problem:
                raise QuadratError(f"{photo.path}: {result.problem}")
        return results

    def by_request(self, results: Sequence[Any]) -> list[Any]:
        """From each pass's outputs to an output for each reading."""
        return [results[number][output] for number, output in self._places]

    def _engine(self, step: _Pass) -> Engine:
        if step.engine_key not in self._engines:
            self._engines[step.engine_key] = self._runtime.start(step.graph, step.precision, step.int8_ranges)
        return self._engines[step.engine_key]

    def _from_photo(self, source: Entry | Photo) -> _Job:
        photo = None
        try:
            photo = read_photo(source.path, source.outline)
            pixels, size = cache(photo.pixels), photo.size
            return self._job(photo, photo.key, lambda tiler: tiler.tiles(pixels(tiler.reduction(size))))
        except PhotoError as error:
            return _Job(Measured(photo, problem=str(error)))

    def _job(self, photo: Photo | None, digest: str | None, tiles: Callable[[Tiler], Tiles]) -> _Job:
        job = _Job(Measured(photo))
        for step in self.passes:
            job.keys.append(key := key_of(step.cache_key, digest) if digest and self._runtime.cache else None)
            job.steps.append(own := (recall_outputs(key) if key else None) or tiles(step.tiling))
            job.clarities.append(own.pop() if isinstance(own, list) else clarity(own))
        return job

    def _work(self, jobs: Iterable[_Job]) -> Iterator[Measured]:
        running: deque[_Job] = deque()

        def queued() -> int:
            return sum(max(1, sum(map(len, job.runs.values()))) for job in list(running)[1:])

        try:
            for job in jobs:
                for number, (step, tiles) in enumerate(zip(self.passes, job.steps, strict=False)):
                    if not isinstance(tiles, list):
                        runs = np.split(tiles, len(tiles) // step.graph.tiles)
                        job.runs[number] = [self._engine(step).submit(run) for run in runs]
                running.append(job)
                while running and queued() >= max((e.queue_depth for e in self._engines.values()), default=0):
                    yield self._finish(running.popleft())
            while running:
                yield self._finish(running.popleft())
        finally:
            for future in (future for job in running for runs in job.runs.values() for future in runs):
                future.cancel()

    def _finish(self, job: _Job) -> Measured:
        if job.header.problem:
            return job.header
        for number, runs in job.runs.items():
            outputs = [np.concatenate(parts) for parts in zip(*(run.result() for run in runs), strict=True)]
            job.steps[number] = outputs
            if key := job.keys[number]:
                remember_outputs(key, [*outputs, job.clarities[number]])
        return Measured(job.header.photo, self.by_request(job.steps), clarity=job.clarities[0])
