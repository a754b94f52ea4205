"""Messages and progress. Both go to stderr, and both follow the level of the `quadrat` logger."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from contextvars import ContextVar

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 15


class _Bar(tqdm):  # type: ignore[type-arg]
    _lock = threading.RLock()  # tqdm's own is for many processes, and starts one more to look after it


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _Bar.write(self.format(record), file=sys.stderr)  # keeps a progress bar in one piece


log = logging.getLogger("quadrat")
log.addHandler(_Stderr())
log.setLevel(logging.INFO)
log.propagate = False


# Told the label, the steps done and the steps in all, by each meter of this thread.
watcher: ContextVar[Callable[[str, int, int], None]] = ContextVar("watcher", default=lambda *_: None)


class Meter:
    """Shows rate and time left: as a bar on a terminal, and elsewhere as a line now and then."""

    def __init__(self, total: int, label: str, unit: str, shown: bool = True) -> None:
        self._shown = shown and log.isEnabledFor(logging.INFO)
        self._bar = _Bar(
            desc=label, total=total, leave=False, unit=unit, disable=not (self._shown and sys.stderr.isatty())
        )
        self._total, self._label, self._unit, self._done, self._note = total, label, unit, 0, ""
        self._started = self._reported = time.monotonic()

    def advance(self) -> None:
        self._done += 1
        self._bar.update()
        watcher.get()(self._label, self._done, self._total)
        if (
            self._shown
            and self._bar.disable
            and (now := time.monotonic()) - self._reported > _SECONDS_BETWEEN_LINES
        ):
            self._reported = now
            elapsed = now - self._started
            log.info(
                tqdm.format_meter(
                    self._done, self._total, elapsed, 0, self._label, unit=self._unit, postfix=self._note
                )
            )

    def note(self, text: str) -> None:
        self._note = text
        self._bar.set_postfix_str(text, refresh=False)

    def close(self) -> None:
        self._bar.close()


def progress[T](items: Iterable[T], total: int, label: str, unit: str = "photo") -> Iterator[T]:
    with closing(Meter(total, label, unit)) as meter:
        for item in items:
            yield item
            meter.advance()


def duration(seconds: float) -> str:
    if seconds < 90 * 60:
        return count(max(1, round(seconds / 60)), "minute")
    return f"{seconds / 3600:.1f} hours"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[object], between: str = ", ", most: int = 8) -> str:
    """The first few of a list."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(map(str, items[:most])) + rest
