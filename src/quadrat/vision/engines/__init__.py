"""Engines run a graph: OpenVINO on a CPU, PyTorch on a GPU. `Runtime` picks between them."""

import ctypes
import sys
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from typing import get_args

from quadrat.errors import QuadratError, suggest
from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.vision.engines import sharing
from quadrat.vision.engines.base import Engine
from quadrat.vision.graph import Graph, tensors_key

PRECISIONS: tuple[Precision, ...] = get_args(Precision)


def finest(*precisions: Precision) -> Precision:
    return max(precisions, key=PRECISIONS.index)


@cache
def _has_cuda() -> bool:
    # Ask for the driver first: importing torch takes longer than predicting a photo.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


@dataclass(frozen=True)
class Cluster:
    """A Dask scheduler's address, and what its workers run on."""

    address: str
    device: str
    engine: str
    precisions: tuple[Precision, ...]


@dataclass(frozen=True)
class Runtime:
    """Where and how networks run."""

    device: str
    engine: str
    precision: Precision  # the coarsest that the user allows
    cache: bool
    cluster: Cluster | None = None  # then `device` is only for training by gradients

    @classmethod
    def choose(
        cls,
        device: str = "auto",
        engine: str = "auto",
        precision: str = "auto",
        cache: bool = True,
        scheduler: str | None = None,
    ) -> Runtime:
        for option, value, choices in [
            ("engine", engine, ("auto", "openvino", "torch")),
            ("precision", precision, ("auto", *PRECISIONS)),
        ]:
            if value not in choices:
                raise QuadratError(f"There is no {option} '{value}'. {suggest(value, choices)}")
        if scheduler:
            if not find_spec("distributed"):
                raise QuadratError("--scheduler needs Quadrat's 'cluster' extra.")
            from quadrat.vision.engines.cluster import find_cluster

            here = cls.choose("cpu" if device == "cpu" else "auto", "auto", precision, cache)
            return replace(here, cluster=find_cluster(scheduler, device, engine))
        if device == "auto":
            device = "cuda" if engine != "openvino" and _has_cuda() else "cpu"
        if engine == "auto":
            engine = "openvino" if device == "cpu" else "torch"
        if engine == "openvino" and device != "cpu":
            raise QuadratError("The openvino engine runs on --device cpu only.")
        if device != "cpu":
            from quadrat.vision.engines.pytorch import check_device

            check_device(device)
        return cls(device, engine, next((p for p in PRECISIONS if p == precision), PRECISIONS[0]), cache)

    @property
    def cuts_on_device(self) -> bool:
        """Whether tiles are cut where the network runs, which spares the processor most of its work."""
        return self.device.startswith("cuda") and not self.cluster

    @property
    def photos_at_once(self) -> int:
        """How many a thread prepares together, so that the frame finder gets them as a batch."""
        if sharing.main_process:
            return 16
        return 1 if self.device == "cpu" else 4

    def precisions(self, coarsest: Precision = PRECISIONS[0]) -> list[Precision]:
        """Those that this device is quick at and that both model and user allow, fastest first."""
        native = self.cluster.precisions if self.cluster else _native_precisions(self.engine, self.device)
        return [p for p in native if p == finest(p, coarsest, self.precision)]

    def start(self, graph: Graph, precision: Precision, int8_ranges: Tensors | None) -> Engine:
        where = self.device, self.engine, repr(self.cluster)
        key = key_of(graph.key, where, precision, tensors_key(int8_ranges or {}))
        return sharing.shared_engine(key, partial(self._new_engine, graph, precision, int8_ranges))

    def _new_engine(self, graph: Graph, precision: Precision, int8_ranges: Tensors | None) -> Engine:
        if self.cluster:
            from quadrat.vision.engines.cluster import ClusterEngine

            return ClusterEngine(self.cluster, graph, precision, int8_ranges)
        if self.engine == "openvino":
            from quadrat.vision.engines.openvino_cpu import OpenVinoEngine

            return OpenVinoEngine(graph, precision, int8_ranges)
        from quadrat.vision.engines.pytorch import torch_engine

        return torch_engine(graph, precision, self.device)


def _native_precisions(engine: str, device: str) -> tuple[Precision, ...]:
    if sharing.main_process:  # a worker imports neither library
        return sharing.main_process.call(_native_precisions, engine, device)
    if engine == "openvino":
        from quadrat.vision.engines.processor import native_precisions

        return native_precisions()
    from quadrat.vision.engines.pytorch import device_precisions

    return device_precisions(device)
