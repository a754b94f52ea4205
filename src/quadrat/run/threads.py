"""Work on photos in the background, in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched, chain

from quadrat.vision.engines import Runtime
from quadrat.vision.engines.base import Steps

_READERS = min(os.cpu_count() or 1, 16)
_PHOTOS_IN_HAND = 64


def read_ahead[T, U](work: Callable[[T], U], items: Iterable[T], ahead: int = _READERS) -> Iterator[U]:
    """`map` on threads, at most `ahead` items ahead of the consumer."""
    with ThreadPoolExecutor(min(ahead, _READERS)) as pool:
        started: deque[Future[U]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > ahead:
                yield started.popleft().result()
        yield from (future.result() for future in started)


def read_in_step[T, U](work: Callable[[T], Steps[U]], items: Iterable[T], runtime: Runtime) -> Iterator[U]:
    """`read_ahead` for work that asks an engine for something on its way, a batch to each thread."""
    batches = batched(items, runtime.photos_at_once, strict=False)
    ahead = min(_READERS, _PHOTOS_IN_HAND // runtime.photos_at_once)
    return chain.from_iterable(read_ahead(lambda batch: in_step(*map(work, batch)), batches, ahead))


def in_step[U](*jobs: Steps[U]) -> list[U]:
    """Their results. Each goes on to its next pause in turn, so what they ask for makes one batch."""
    results: dict[int, U] = {}
    while len(results) < len(jobs):
        for place, job in enumerate(jobs):
            try:
                if place not in results:
                    next(job)
            except StopIteration as end:
                results[place] = end.value
    return [results[place] for place in range(len(jobs))]
