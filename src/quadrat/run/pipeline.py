"""The photo pipeline: read, frame, look up the cache, decode, tile, infer. Stages overlap; order is kept."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from quadrat.errors import PhotoError, QuadratError
from quadrat.io.files import key_of
from quadrat.io.model_folder import Tensors
from quadrat.io.photo import Photo
from quadrat.io.recipes import Precision
from quadrat.io.roles import check_table_options
from quadrat.messages import progress
from quadrat.run.framing import Framer, Framing
from quadrat.run.sources import Entry
from quadrat.run.threads import read_ahead
from quadrat.vision.cache import recall_outputs, remember_outputs
from quadrat.vision.clarity import clarity
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.engines.base import Engine, Outputs, Pending
from quadrat.vision.graph import FeatureRequest, Graph, tensors_key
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


@dataclass(frozen=True)
class _Pass:
    """The requests that share a backbone and a tiling, as one run of one graph."""

    graph: Graph
    tiling: Tiler
    precision: Precision
    int8_ranges: Tensors | None
    engine_key: str

    @classmethod
    def serving(cls, requests: Sequence[FeatureRequest], runtime: Runtime) -> "_Pass":
        first = requests[0]
        readouts = tuple({request.readout.key: request.readout for request in requests}.values())
        graph = replace(first.graph, readouts=readouts)
        # int8 is checked for one set of ranges on one graph, and holds for no other.
        all_ranges = {tensors_key(request.int8_ranges or {}) for request in requests}
        has_ranges = first.int8_ranges and len(readouts) == len(all_ranges) == 1
        coarsest = finest("int8" if has_ranges else "bf16", *(request.precision for request in requests))
        precision = runtime.precisions(coarsest)[0]
        integer, runner = precision == "int8", runtime.cluster or runtime
        return cls(
            graph=graph,
            tiling=first.tiling,
            precision=precision,
            int8_ranges=first.int8_ranges if integer else None,
            engine_key=key_of(
                graph.key, runner.engine, runner.device, precision, integer and all_ranges.pop()
            ),
        )

    @property
    def cache_key(self) -> str:
        return key_of(self.engine_key, self.tiling.model_dump())


@dataclass
class _Job:
    """One photo on its way. Each pass over it is cached, waiting as tiles, or running."""

    header: Measured
    keys: list[str | None] = field(default_factory=list)  # in the cache
    steps: list[Outputs | Tiles] = field(default_factory=list)
    clarities: list[np.ndarray] = field(default_factory=list)
    runs: dict[int, list[Pending]] = field(default_factory=dict)  # by pass


class Pipeline:
    """Computes features of photos. Engines start when a photo first needs them, and then stay."""

    def __init__(self, requests: Sequence[FeatureRequest], runtime: Runtime) -> None:
        self._runtime = runtime
        self._framer = Framer(runtime)
        groups: dict[tuple[str, Tiler], list[FeatureRequest]] = {}
        for request in requests:
            groups.setdefault((request.graph.trunk_key, request.tiling), []).append(request)
        self.passes = [_Pass.serving(group, runtime) for group in groups.values()]
        self._places = []  # of each array of each request: its pass, and its output of that pass
        for request in requests:
            number = list(groups).index((request.graph.trunk_key, request.tiling))
            keys = [
                readout.key for readout in self.passes[number].graph.readouts for _ in range(readout.arrays)
            ]
            first = keys.index(request.readout.key)
            self._places += [(number, first + array) for array in range(request.readout.arrays)]
        self._engines: dict[str, Engine] = {}

    def run(self, photos: Iterable[Entry | Photo], retile: Retile | None = None) -> Iterator[Measured]:
        """A `FramedEntry` has its framing settled on the way."""
        check_table_options()  # a mistyped --column is refused before the long work
        return self._work(read_ahead(partial(self._from_photo, retile=retile), photos))

    def run_tiles(self, pictures: Iterable[Tiles], cached: bool = True) -> Iterator[Measured]:
        """The outputs for tiles that come from no one photo. They are cached by their pixels."""

        def job(tiles: Tiles) -> _Job:
            digest = tensors_key({"tiles": tiles}) if cached and self._runtime.cache else None
            return self._job(Measured(None), self.passes, digest, lambda _: tiles)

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

    def _engine(self, step: _Pass) -> Engine:
        if step.engine_key not in self._engines:
            self._engines[step.engine_key] = self._runtime.start(step.graph, step.precision, step.int8_ranges)
        return self._engines[step.engine_key]

    def _from_photo(self, source: Entry | Photo, retile: Retile | None) -> _Job:
        header = Measured(None)
        try:
            shot = self._framer.open(source)
            photo, pixels, passes = shot.photo, cache(shot.pixels), self.passes
            header = Measured(photo, framing=shot.framing)
            if retile:
                passes = [replace(step, tiling=retile(step.tiling, photo, shot.framing)) for step in passes]
            return self._job(
                header, passes, photo.key, lambda tiler: tiler.tiles(pixels(tiler.reduction(photo.size)))
            )
        except PhotoError as error:
            return _Job(replace(header, problem=str(error)))

    def _job(
        self, header: Measured, passes: list[_Pass], digest: str | None, tiles_of: Callable[[Tiler], Tiles]
    ) -> _Job:
        job = _Job(header)
        for step in passes:
            key = key_of(step.cache_key, digest) if digest and self._runtime.cache else None
            job.keys.append(key)
            if key and (outputs := recall_outputs(key)):
                job.clarities.append(outputs.pop())
                job.steps.append(outputs)
            else:
                tiles = tiles_of(step.tiling)
                job.clarities.append(clarity(tiles))
                job.steps.append(tiles)
        return job

    def _work(self, jobs: Iterable[_Job]) -> Iterator[Measured]:
        running: deque[_Job] = deque()
        try:
            for job in jobs:
                self._submit(job)
                running.append(job)
                while running and self._keep_engines_busy(list(running)[1:]):
                    yield self._finish(running.popleft())
            while running:
                yield self._finish(running.popleft())
        finally:
            for future in (future for job in running for runs in job.runs.values() for future in runs):
                future.cancel()

    def _submit(self, job: _Job) -> None:
        for number, (step, tiles) in enumerate(zip(self.passes, job.steps, strict=False)):
            if not isinstance(tiles, list):
                runs = np.split(tiles, len(tiles) // step.graph.tiles)
                job.runs[number] = [self._engine(step).submit(run) for run in runs]

    def _keep_engines_busy(self, jobs: list[_Job]) -> bool:
        queued = sum(max(1, sum(map(len, job.runs.values()))) for job in jobs)
        return queued >= max((engine.queue_depth for engine in self._engines.values()), default=0)

    def _finish(self, job: _Job) -> Measured:
        if job.header.problem:
            return job.header
        for number, runs in job.runs.items():
            outputs = [np.concatenate(parts) for parts in zip(*(run.result() for run in runs), strict=True)]
            job.steps[number] = outputs
            if key := job.keys[number]:
                remember_outputs(key, [*outputs, job.clarities[number]])
        return replace(job.header, outputs=self.by_request(job.steps), clarity=job.clarities[0])
