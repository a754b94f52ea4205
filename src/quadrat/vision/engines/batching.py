"""An engine's queue, for work that is far cheaper in batches."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

from quadrat.vision.engines.base import Input, Outputs


class Batcher:
    """A batch starts when it is full, or when someone asks for a result that is in it."""

    def __init__(self, run: Callable[[list[Input]], list[Outputs]], batch: int, threads: int) -> None:
        self._run, self._batch = run, batch
        self.queue_depth = (threads + 1) * batch
        self._waiting: deque[tuple[Input, Future[Outputs]]] = deque()
        self._submitted = self._released = 0
        self._counting = Lock()
        self._threads = ThreadPoolExecutor(threads)

    def submit(self, tiles: Input) -> _Ticket:
        future: Future[Outputs] = Future()
        with self._counting:
            self._waiting.append((tiles, future))
            self._submitted += 1
            number = self._submitted
        self.release(number - self._batch + 1)
        return _Ticket(self, number, future)

    def release(self, number: int) -> None:
        """If that submission is still held back, let it run, with all that came after it."""
        with self._counting:
            if number > self._released:
                for _ in range(self._released, self._submitted, self._batch):
                    self._threads.submit(self._run_waiting)
                self._released = self._submitted

    def _run_waiting(self) -> None:
        with self._counting:
            taken = [self._waiting.popleft() for _ in range(min(self._batch, len(self._waiting)))]
        jobs = [(tiles, future) for tiles, future in taken if future.set_running_or_notify_cancel()]
        try:
            results = self._run([tiles for tiles, _ in jobs]) if jobs else []
        except Exception as error:
            for _, future in jobs:
                future.set_exception(error)
        else:
            for (_, future), outputs in zip(jobs, results, strict=True):
                future.set_result(outputs)


@dataclass(frozen=True)
class _Ticket:
    batcher: Batcher
    number: int
    future: Future[Outputs]

    def result(self) -> Outputs:
        if not self.future.done():
            self.batcher.release(self.number)
        return self.future.result()

    def cancel(self) -> bool:
        return self.future.cancel()
