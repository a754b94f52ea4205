"""Engines run a graph: OpenVINO on a CPU, PyTorch on a GPU. `Runtime` picks between them."""

import ctypes
import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import get_args

from quadrat.errors import QuadratError, suggest
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.vision.engines.base import Engine
from quadrat.vision.graph import Graph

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

    def precisions(self, coarsest: Precision = PRECISIONS[0]) -> list[Precision]:
        """Those that this device is quick at and that both model and user allow, fastest first."""
        if self.cluster:
            native = self.cluster.precisions
        elif self.engine == "openvino":
            from quadrat.vision.engines.processor import native_precisions

            native = native_precisions()
        else:
            from quadrat.vision.engines.pytorch import device_precisions

            native = device_precisions(self.device)
        return [p for p in native if p == finest(p, coarsest, self.precision)]

    def start(self, graph: Graph, precision: Precision, int8_ranges: Tensors | None) -> Engine:
        if self.cluster:
            from quadrat.vision.engines.cluster import ClusterEngine

            return ClusterEngine(self.cluster, graph, precision, int8_ranges)
        if self.engine == "openvino":
            from quadrat.vision.engines.openvino_cpu import OpenVinoEngine

            return OpenVinoEngine(graph, precision, int8_ranges)
        from quadrat.vision.engines.pytorch import TorchEngine

        return TorchEngine(graph, precision, self.device)
