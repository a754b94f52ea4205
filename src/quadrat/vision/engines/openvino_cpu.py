"""The CPU engine."""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.vision.engines.base import Outputs, Pending
from quadrat.vision.engines.openvino_network import Aim, prepared
from quadrat.vision.graph import Graph
from quadrat.vision.tiling import Tiles

_SHAPES_KEPT = 4


class OpenVinoEngine:
    """Many runs go fastest side by side, each on a few cores. A lone run goes fastest on all of them.

    So a backbone's run is held back until it is waited for, and then gets every core. If another comes
    before it is over, they and all later runs go side by side.
    """

    def __init__(self, graph: Graph, precision: Precision, int8_ranges: Tensors | None) -> None:
        self._compile = prepared(graph, precision, int8_ranges)
        self._compiled: dict[tuple[int, ...], _Compiled] = {}  # by the tiles' shape, the last used last
        self._lock = threading.RLock()
        self._lone_run: Callable[[], _HeldRun | None] = lambda: None  # a weak reference
        self._aim: Aim = "LATENCY"
        self._workers, self.queue_depth = ThreadPoolExecutor(1), 1
        if not graph.backbone:  # too quick to repay being compiled twice
            self._go_side_by_side(graph.input_shape)

    def submit(self, tiles: Tiles) -> Pending:
        with self._lock:
            if self._aim == "LATENCY":
                earlier = self._lone_run()
                if earlier is None or earlier.is_over:
                    run = _HeldRun(partial(self._start, tiles), self._lock)
                    self._lone_run = weakref.ref(run)
                    return run
                self._go_side_by_side(tiles.shape)
                earlier.release()
            return self._start(tiles)

    def _go_side_by_side(self, shape: tuple[int, ...]) -> None:
        self._aim = "THROUGHPUT"
        self._compiled.clear()
        streams = self._compiled_for(shape).streams
        self._workers, self.queue_depth = ThreadPoolExecutor(streams), 2 * streams

    def _start(self, tiles: Tiles) -> Future[Outputs]:
        return self._workers.submit(self._compiled_for(tiles.shape).infer, tiles)

    def _compiled_for(self, shape: tuple[int, ...]) -> _Compiled:
        compiled = self._compiled.pop(shape, None) or _Compiled(self._compile(shape, self._aim))
        self._compiled[shape] = compiled
        if len(self._compiled) > _SHAPES_KEPT:
            del self._compiled[next(iter(self._compiled))]
        return compiled


class _HeldRun:
    """A run that starts only when it is released, or waited for."""

    def __init__(self, start: Callable[[], Future[Outputs]], lock: threading.RLock) -> None:
        self._start, self._lock = start, lock
        self._future: Future[Outputs] | None = None

    @property
    def is_over(self) -> bool:
        return self._future is not None and self._future.done()

    def release(self) -> Future[Outputs]:
        with self._lock:
            self._future = self._future or self._start()
            return self._future

    def result(self) -> Outputs:
        return self.release().result()

    def cancel(self) -> None:
        with self._lock:
            self._future = self._future or Future()
            self._future.cancel()


class _Compiled:
    def __init__(self, network: Any) -> None:
        self._network = network
        self.streams = int(network.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))
        self._thread = threading.local()

    def infer(self, tiles: Tiles) -> Outputs:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._network.create_infer_request()
        return [output[0] for output in self._thread.request.infer(tiles[None]).to_tuple()]
