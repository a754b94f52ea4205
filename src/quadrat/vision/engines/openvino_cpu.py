"""The CPU engine. A graph is converted once and kept on disk, so a warm start needs no torch."""

import platform
import threading
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from filelock import FileLock

from quadrat.io.files import atomic, cache_root, checksum, key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.messages import log
from quadrat.vision.cache import mark_used, trim
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import Graph, tensors_key
from quadrat.vision.tiling import Tiles

_NETWORK, _CHECKSUM = "network.xml", "sha256"
_SHAPES_KEPT = 4
_TRIAL = 64  # the side of the matrices that the processor is tried on


@cache
def _core() -> Any:
    return ov.Core()


def processor_name() -> str:
    return str(_core().get_property("CPU", "FULL_DEVICE_NAME")).strip()


@cache
def native_precisions() -> tuple[Precision, ...]:
    """The precisions that are worth using on this processor, fastest first."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not _sums_bytes_exactly():
        return ("float32",)
    return ("int8", "bf16", "float32") if _multiplies_in_bf16() else ("int8", "float32")


def _kernels(compiled: Any) -> list[str]:
    return [step.rt_info["primitiveType"].astype(str) for step in compiled.get_runtime_model().get_ops()]


def _multiplies_in_bf16() -> bool:
    """Also by a trial, since the list of capabilities ignores a limit that is set on the instructions."""
    if "BF16" not in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return False
    inputs = ov.opset13.parameter([1, _TRIAL, _TRIAL], np.float32)
    product = ov.opset13.matmul(inputs, np.ones((_TRIAL, _TRIAL), np.float32), False, True)
    with suppress(RuntimeError):
        compiled = _core().compile_model(
            ov.Model([product], [inputs]), "CPU", {"INFERENCE_PRECISION_HINT": "bf16"}
        )
        return any("avx512" in kernel and "bf16" in kernel for kernel in _kernels(compiled))
    return False


def _sums_bytes_exactly() -> bool:
    """Without VNNI, pairs of byte products are added in 16 bits. `quantise` counts on neighbours pairing."""
    sums = _byte_product()(np.full((1, _TRIAL, _TRIAL), 255, np.float32))[0]
    return bool(np.allclose(sums, _TRIAL * 255 * 127 / 4))


def _convolves_faster() -> bool:
    """Without VNNI, OpenVINO has a slow kernel for integer products, and a good one for convolutions."""
    return any(kernel.startswith("jit_gemm") for kernel in _kernels(_byte_product()))


@cache
def _byte_product() -> Any:
    ops, width = ov.opset13, _TRIAL
    low, high = np.float32(0), np.float32(255)
    inputs = ops.parameter([1, width, width], np.float32)
    one_of_each_pair = np.eye(2, dtype=np.int8)[
        np.random.default_rng(0).integers(2, size=(width, width // 2))
    ]
    weights = ops.convert(ops.constant(127 * one_of_each_pair.reshape(width, width)), np.float32)
    weights = ops.multiply(weights, np.full((width, 1), 0.5, np.float32))
    product = ops.matmul(ops.fake_quantize(inputs, low, high, low, high, 256), weights, False, True)
    return _core().compile_model(ov.Model([product], [inputs]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


class OpenVinoEngine:
    def __init__(self, graph: Graph, precision: Precision, int8_ranges: Tensors | None) -> None:
        in_bf16 = precision != "float32" and "bf16" in native_precisions()
        settings = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "INFERENCE_PRECISION_HINT": "bf16" if in_bf16 else "f32",
        }
        self._model, self._settings = _converted(graph, precision, int8_ranges), settings
        self._compiled: dict[tuple[int, ...], _Compiled] = {}  # by the tiles' shape, the last used last
        streams = self._compiled_for(graph.input_shape).streams
        self.queue_depth = 2 * streams
        self._workers = ThreadPoolExecutor(streams)

    def submit(self, tiles: Tiles) -> Future[Outputs]:
        return self._workers.submit(self._compiled_for(tiles.shape).infer, tiles)

    def _compiled_for(self, shape: tuple[int, ...]) -> _Compiled:
        """A network that is compiled for one shape runs almost twice as fast as one for any."""
        compiled = self._compiled.pop(shape, None) or _Compiled(self._model, shape, self._settings)
        self._compiled[shape] = compiled
        if len(self._compiled) > _SHAPES_KEPT:
            del self._compiled[next(iter(self._compiled))]
        return compiled


class _Compiled:
    def __init__(self, model: Any, shape: tuple[int, ...], settings: dict[str, str]) -> None:
        if model.is_dynamic():
            model = model.clone()
            model.reshape([1, *shape])
        self._network = _core().compile_model(model, "CPU", settings)
        self.streams = int(self._network.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))
        self._thread = threading.local()

    def infer(self, tiles: Tiles) -> Outputs:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._network.create_infer_request()
        return [output[0] for output in self._thread.request.infer(tiles[None]).to_tuple()]


def _converted(graph: Graph, precision: Precision, int8_ranges: Tensors | None) -> Any:
    # bf16 and float32 share one file: they part when it is compiled.
    integer = (tensors_key(int8_ranges), _convolves_faster()) if int8_ranges else None
    folder = cache_root() / "networks" / key_of(graph.key, integer, ov.__version__)
    if (model := _read(folder)) is not None:
        return model
    with ExitStack() as stack:
        with suppress(OSError):  # a full or read-only cache only costs time
            folder.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder.with_suffix(".lock")))  # runs that share it convert once
        if (model := _read(folder)) is not None:
            return model
        log.info("Preparing the %s network for this processor (once).", precision)
        model = _convert(graph, int8_ranges)
        with suppress(OSError, RuntimeError), atomic(folder, durable=False) as scratch:
            scratch.mkdir()
            ov.save_model(model, scratch / _NETWORK, compress_to_fp16=False)
            (scratch / _CHECKSUM).write_bytes(_checksum(scratch))
    trim()
    return _read(folder) or model  # from the file it takes less memory


def _checksum(folder: Path) -> bytes:
    return checksum([folder / _NETWORK, (folder / _NETWORK).with_suffix(".bin")])


def _read(folder: Path) -> Any:
    """None if it is absent or damaged."""
    with suppress(OSError, RuntimeError):
        if (folder / _CHECKSUM).read_bytes() == _checksum(folder):
            mark_used(folder)
            return _core().read_model(folder / _NETWORK)
    return None


def _convert(graph: Graph, int8_ranges: Tensors | None) -> Any:
    import torch

    from quadrat.vision.quantise import quantise

    network = graph.build()
    if int8_ranges:
        quantise(network, int8_ranges, _convolves_faster())
    example = torch.zeros(1, *graph.input_shape, dtype=torch.uint8)
    free = torch.export.Dim.AUTO
    sides = ({2: free, 3: free},) if graph.any_shape else None
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.export.export(network, (example,), dynamic_shapes=sides)
        shape = (1, graph.tiles, -1, -1, 3) if graph.any_shape else tuple(example.shape)
        return ov.convert_model(program, input=[shape])
