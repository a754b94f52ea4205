"""Slow work, one job at a time, with progress and a way to stop it."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from quadrat.errors import QuadratError
from quadrat.messages import log, watcher

_REMEMBERED = 20  # jobs that have ended
_SECONDS_TO_STOP = 5

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class Cancelled(BaseException):
    """Not an Exception, so that no handler on the way up takes it for a failed photo or download."""


@dataclass(eq=False)
class Job:
    id: int
    title: str
    work: Callable[[Job], Any]
    state: Literal["waiting", "running", "stopping", "done", "failed", "cancelled"] = "waiting"
    step: str = ""
    fraction: float | None = None  # of the whole job, if that is known
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None
    result: Any = None
    _part: tuple[float, float] = (0, 1)

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "failed", "cancelled")

    def begin_part(self, start: float, end: float) -> None:
        """The library's progress now fills this stretch of the job's."""
        self._part = start, end
        self.watch(self.step, 0, 1 if start else 0)

    def watch(self, step: str, done: int, total: int) -> None:
        if self.state == "stopping":
            raise Cancelled
        start, end = self._part
        self.step = step
        self.fraction = start + (end - start) * min(1, done / total) if total else None


class JobQueue(logging.Handler):
    """It listens to the library's warnings too, and hands each to whoever caused it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._jobs: deque[Job] = deque()
        self._running: Job | None = None
        self._ids = count(1)
        self._changed = threading.Condition()
        self._is_closed = False
        self._worker = threading.Thread(target=self._work, name="quadrat-jobs", daemon=True)
        self._worker.start()
        log.addHandler(self)

    def all(self) -> list[Job]:
        with self._changed:
            return list(self._jobs)

    def submit(self, title: str, work: Callable[[Job], Any]) -> Job:
        """A waiting job of the same title takes the new work in place of its own."""
        with self._changed:
            for job in self._jobs:
                if job.title == title and job.state == "waiting":
                    job.work = work
                    return job
            self._jobs.append(job := Job(next(self._ids), title, work))
            for old in [known for known in self._jobs if known.has_ended][:-_REMEMBERED]:
                self._jobs.remove(old)
            self._changed.notify()
            return job

    def cancel(self, job_id: int) -> None:
        """A running job stops when it next reports progress, as a download does even while it is stalled."""
        with self._changed:
            for job in self._jobs:
                if job.id == job_id and not job.has_ended:
                    job.state = "cancelled" if job.state == "waiting" else "stopping"

    def stop(self) -> None:
        with self._changed:
            self._is_closed = True
            for job in self._jobs:
                self.cancel(job.id)
            self._changed.notify()
        self._worker.join(_SECONDS_TO_STOP)
        log.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        notes = _notes.get()
        if notes is None and (job := self._running):  # from the job, or a thread of its own
            notes = job.notes
        if notes is not None and not record.exc_info and record.getMessage() not in notes:
            notes.append(record.getMessage())

    def _work(self) -> None:
        while job := self._next():
            watcher.set(job.watch)
            try:
                job.result = job.work(job)
                job.state = "done"
            except Cancelled:
                job.state = "cancelled"
            except Exception as error:
                if not isinstance(error, QuadratError | OSError) and not self._is_closed:
                    log.exception("%s failed.", job.title)
                job.error, job.state = error, "failed"

    def _next(self) -> Job | None:
        with self._changed:
            self._running = None
            while not self._is_closed:
                if job := next((job for job in self._jobs if job.state == "waiting"), None):
                    job.state, self._running = "running", job
                    return job
                self._changed.wait()
        return None


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """The warnings of the work inside, which is no job's."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
