"""Spreads a long run over worker processes, where the networks would otherwise wait for Python.

Each worker does all that one process would for its share of the photos: it reads, frames, scores and draws.
Only the networks stay in the main process, which runs them in batches for all the workers.
"""

import io
import os
import pickle
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from quadrat.errors import QuadratError
from quadrat.io.tables.table import Table
from quadrat.messages import log
from quadrat.vision.engines import Runtime, sharing

if TYPE_CHECKING:
    from quadrat.vision.engines.remote import Address, Server

_FEWEST_PHOTOS = 500  # that repay the start of the workers
_FEWEST_CORES, _MANY_CORES = 4, 16  # beside a GPU or a cluster; and where they run the networks too
_MOST_WORKERS = 20
_BYTES_A_WORKER = 10**9
_PHOTOS_A_SHARE, _BYTES_A_SHARE = 32, 40_000_000
_DONE_HERE = 2  # photos. They start the networks while the workers start too.
_HEAVIEST_MODEL = 200_000_000  # bytes. A heavier one keeps the card busy without any help.
_IDLE_SECONDS = 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
# Linux would hand each large array back when it is freed, and then clear its pages again for the next.
_KEEPING_MEMORY = dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(2**25))


class HasPath(Protocol):
    @property
    def path(self) -> Path: ...


def share_out[T: HasPath, U](
    work: Callable[[Sequence[T]], Iterator[U]], photos: Sequence[T], runtime: Runtime
) -> Iterator[U]:
    """What `work(photos)` gives, in the same order. It must treat each photo on its own."""
    workers = _workers_for(len(photos), runtime)
    if not workers or _weight(work) > _HEAVIEST_MODEL:
        return work(photos)
    return _in_workers(work, photos, workers)


def _workers_for(photos: int, runtime: Runtime) -> int:
    if given := os.environ.get("QUADRAT_WORKERS"):
        if not given.isdecimal():
            raise QuadratError(f"QUADRAT_WORKERS is '{given}', and must be a number of processes, or 0.")
        return int(given)
    cores, is_elsewhere = os.cpu_count() or 1, runtime.device != "cpu" or runtime.cluster
    if photos < _FEWEST_PHOTOS or cores < (_FEWEST_CORES if is_elsewhere else _MANY_CORES):
        return 0
    import psutil

    # More than the cores, as each waits for the networks now and then.
    return min(cores + cores // 4, _MOST_WORKERS, psutil.virtual_memory().available // _BYTES_A_WORKER)


def _weight(work: object) -> int:
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(work, 5, buffer_callback=arrays.append)
    return len(rest) + sum(array.raw().nbytes for array in arrays)


def _shares[T: HasPath](photos: Sequence[T]) -> Iterator[list[T]]:
    """Large photos come in smaller shares, since a worker may hold all of one in memory."""
    share, size = [], 0
    for photo in photos:
        share.append(photo)
        with suppress(OSError):  # its row will say so
            size += photo.path.stat().st_size
        if len(share) == _PHOTOS_A_SHARE or size > _BYTES_A_SHARE:
            yield share
            share, size = [], 0
    if share:
        yield share


def _in_workers[T: HasPath, U](
    work: Callable[[Sequence[T]], Iterator[U]], photos: Sequence[T], workers: int
) -> Iterator[U]:
    from loky import get_reusable_executor

    settings = {name: value for name, value in os.environ.items() if name.startswith(("QUADRAT_", "XDG_"))}
    # The workers stay for the next run, unless any of these has changed.
    pool = get_reusable_executor(
        workers,
        timeout=_IDLE_SECONDS,
        initializer=_start_worker,
        initargs=(_server().address, os.getpid(), Path.cwd(), log.level),
        env=_ONE_THREAD | _KEEPING_MEMORY | settings,
    )
    started: deque[Future[list[U]]] = deque()
    handle, file = tempfile.mkstemp(dir=_server().address.folder)
    with os.fdopen(handle, "wb") as stream:
        pickle.dump(work, stream)
    try:
        shares = _shares(photos[_DONE_HERE:])
        started += (pool.submit(_work_on, file, _packed(share)) for share in islice(shares, 2 * workers))
        yield from work(photos[:_DONE_HERE])
        for share in chain(shares, [None] * len(started)):
            results = started.popleft().result()
            if share:
                started.append(pool.submit(_work_on, file, _packed(share)))
            yield from results
    except BrokenExecutor:
        raise QuadratError(
            "A worker process died, perhaps for want of memory. "
            "Set QUADRAT_WORKERS to a small number or 0, and run the same command to go on from here."
        ) from None
    finally:
        if started:  # stopped early: nothing may be written after this returns
            pool.shutdown(kill_workers=True)
        sharing.lent.clear()
        Path(file).unlink()


class _WithoutTables(pickle.Pickler):
    """Each entry points to the whole table that lists it, which its worker has no use for."""

    def reducer_override(self, value: object) -> Any:
        return (type(None), ()) if isinstance(value, Table) else NotImplemented


def _packed(share: object) -> bytes:
    _WithoutTables(stream := io.BytesIO()).dump(share)
    return stream.getvalue()


@cache
def _server() -> Server:
    from quadrat.vision.engines.remote import Server

    return Server()


def _start_worker(address: Address, main_process: int, folder: Path, log_level: int) -> None:
    from quadrat.vision.engines.remote import MainProcess

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process answers Ctrl-C, and ends this one
    threading.Thread(target=_end_with, args=[main_process], daemon=True).start()
    os.chdir(folder)
    log.setLevel(log_level)
    sharing.main_process = MainProcess(address)


def _end_with(process: int) -> None:
    """The workers of a run that was killed must not go on writing, beside the run that replaces it."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        psutil.Process(process).wait()
    os._exit(1)


@lru_cache(maxsize=1)
def _work_in(file: str) -> Any:
    return pickle.loads(Path(file).read_bytes())


def _work_on(file: str, share: bytes) -> list[Any]:
    return list(_work_in(file)(pickle.loads(share)))
