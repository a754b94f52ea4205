"""An engine that is a Dask cluster. Tiles go to its workers and outputs come back, so they need no photos."""

import atexit
import secrets
import threading
import weakref
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from quadrat.errors import QuadratError
from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.messages import count, log
from quadrat.version import __version__
from quadrat.vision.engines import PRECISIONS, Cluster, Runtime
from quadrat.vision.engines.base import Engine, Outputs
from quadrat.vision.graph import Graph, tensors_key
from quadrat.vision.tiling import Tiles

_CONNECT_SECONDS = 10
_ENGINES_KEPT = 4  # by each worker
_clients: dict[str, Any] = {}
_engines: dict[str, Engine] = {}
_registered: dict[str, Any] = {}  # the client of each network that the workers have, by its name
_in_use: weakref.WeakValueDictionary[str, Engine] = weakref.WeakValueDictionary()
_starting = threading.Lock()


def _client(address: str) -> Any:
    if address not in _clients or _clients[address].status != "running":
        try:
            _clients[address] = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise QuadratError(f"No Dask scheduler answers at '{address}': {error}") from None
    return _clients[address]


def _describe_worker(device: str, engine: str) -> tuple[str, str, str, list[Precision]]:
    runtime = Runtime.choose(device, engine)
    return __version__, runtime.device, runtime.engine, runtime.precisions()


def find_cluster(address: str, device: str, engine: str) -> Cluster:
    """Connect, and find the arithmetic that all its workers have."""
    client = _client(address)
    if not client.nthreads():
        log.info("Waiting for a worker to join %s.", address)
        client.wait_for_workers(1)
    try:
        workers = list(client.run(_describe_worker, device, engine).values())
    except (ImportError, AttributeError) as error:
        raise QuadratError(f"Every worker of {address} needs Quadrat {__version__}: {error}") from None
    if {worker[0] for worker in workers} != {__version__}:
        raise QuadratError(f"Every worker of {address} needs Quadrat {__version__}, as here.")
    if len({worker[1:3] for worker in workers}) > 1:
        raise QuadratError(
            f"Only some workers of {address} have a GPU. Use --device cpu, or stop the others."
        )
    log.info("Using %s on %s.", count(len(workers), "worker"), workers[0][1])
    shared = tuple(precision for precision in PRECISIONS if all(precision in worker[3] for worker in workers))
    return Cluster(address, workers[0][1], workers[0][2], shared)


@dataclass
class _Network(WorkerPlugin):
    """As a plugin it reaches each worker once, those that join later too."""

    cluster: Cluster
    graph: Graph
    precision: Precision
    int8_ranges: Tensors | None

    def __post_init__(self) -> None:
        arithmetic = self.cluster.device, self.cluster.engine, self.precision
        self.key = key_of(self.graph.key, arithmetic, tensors_key(self.int8_ranges or {}))

    def engine(self) -> Engine:
        with _starting:
            if self.key not in _engines:
                runtime = Runtime.choose(self.cluster.device, self.cluster.engine)
                if self.precision not in runtime.precisions():
                    raise QuadratError(f"A worker that joined later lacks {self.precision}. Run this again.")
                log.info("Loading a network.")
                _engines[self.key] = runtime.start(self.graph, self.precision, self.int8_ranges)
                if len(_engines) > _ENGINES_KEPT:
                    del _engines[next(iter(_engines))]
            return _engines[self.key]


def _infer(name: str, tiles: Tiles) -> Outputs:
    network: Any = get_worker().plugins[name]
    return network.engine().submit(tiles).result()


@dataclass(frozen=True)
class _Task:
    future: Any

    def result(self) -> Outputs:
        try:
            return list(self.future.result())
        except KilledWorker:
            problem = "Workers keep dying, perhaps for want of memory"
        except CancelledError, OSError:
            problem = "The connection to the scheduler was lost"
        raise QuadratError(f"{problem}. Run the same command to go on from here.")

    def cancel(self) -> None:
        self.future.release()


def _withdraw(names: list[str]) -> None:
    """Take networks off the workers. In a finaliser, this could block Dask's own thread for good."""
    for name in names:
        with suppress(Exception):  # the cluster may be gone
            _registered.pop(name).unregister_worker_plugin(name)


atexit.register(lambda: _withdraw(list(_registered)))


class ClusterEngine:
    def __init__(
        self, cluster: Cluster, graph: Graph, precision: Precision, int8_ranges: Tensors | None
    ) -> None:
        self._client, self._name = _client(cluster.address), f"quadrat-{secrets.token_hex(8)}"
        self._client.register_plugin(_Network(cluster, graph, precision, int8_ranges), self._name)
        _registered[self._name], _in_use[self._name] = self._client, self
        _withdraw([name for name in list(_registered) if name not in _in_use])
        self._submitted = 0
        self.queue_depth = 1

    def submit(self, tiles: Tiles) -> _Task:
        try:
            if self._submitted % 64 == 0:  # workers come and go
                self.queue_depth = 3 * max(2, sum(self._client.nthreads().values()))
            self._submitted += 1
            return _Task(
                self._client.submit(_infer, self._name, tiles, pure=False, priority=-self._submitted)
            )
        except Exception as error:  # a closed client raises a plain Exception
            raise QuadratError(
                f"The cluster takes no more work ({error}). Run the same command again."
            ) from None
