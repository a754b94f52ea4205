"""Work on photos in the background, in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

_READERS = min(os.cpu_count() or 1, 16)


def read_ahead[T, U](work: Callable[[T], U], items: Iterable[T], ahead: int = _READERS) -> Iterator[U]:
    """`map` on threads, at most `ahead` items ahead of the consumer."""
    with ThreadPoolExecutor(min(ahead, _READERS)) as pool:
        started: deque[Future[U]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > ahead:
                yield started.popleft().result()
        yield from (future.result() for future in started)
