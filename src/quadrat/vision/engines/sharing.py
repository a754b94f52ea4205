"""One engine for each network, whichever thread or worker process asks for it."""

from collections import defaultdict
from collections.abc import Callable
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from quadrat.vision.engines.base import Engine, Input, Outputs
from quadrat.vision.engines.batching import Batcher

if TYPE_CHECKING:
    from quadrat.vision.engines.remote import MainProcess

_SENT_AT_ONCE = 32

main_process: MainProcess | None = None  # set in a worker
lent: set[Engine] = set()  # to the workers of this run, so that they last even if no model holds them
_running: WeakValueDictionary[str, Engine] = WeakValueDictionary()
_starting: defaultdict[str, Lock] = defaultdict(Lock)
_submitting = Lock()


def shared_engine(key: str, start: Callable[[], Engine]) -> Engine:
    if not (main := main_process):
        with _starting[key]:
            engine = _running[key] = _running.get(key) or start()
        return engine

    def run(inputs: list[Input]) -> list[Outputs]:
        # `start` holds the network's weights, so it is sent only if the key is not known.
        return main.call(_run_for_worker, key, inputs) or main.call(_run_for_worker, key, inputs, start)

    return Batcher(run, _SENT_AT_ONCE, threads=2)


def _run_for_worker(
    key: str, inputs: list[Input], start: Callable[[], Engine] | None = None
) -> list[Outputs]:
    if not (engine := shared_engine(key, start) if start else _running.get(key)):
        return []
    with _submitting:
        lent.add(engine)
        runs = [engine.submit(tiles) for tiles in inputs]
    return [run.result() for run in runs]
