"""A graph as OpenVINO's network. It is converted once and kept on disk, so a warm start needs no torch."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import openvino as ov
from filelock import FileLock

from quadrat.io.files import atomic, cache_root, checksum, key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.messages import log
from quadrat.vision.cache import mark_used, trim
from quadrat.vision.engines.processor import convolves_faster, core, native_precisions, processor_key
from quadrat.vision.graph import Graph, tensors_key

Aim = Literal["LATENCY", "THROUGHPUT"]
Compiler = Callable[[tuple[int, ...], Aim], Any]  # gives the network for tiles of a shape

_CHECKSUM = "sha256"


def prepared(graph: Graph, precision: Precision, int8_ranges: Tensors | None) -> Compiler:
    in_bf16 = precision != "float32" and "bf16" in native_precisions()
    arithmetic = "bf16" if in_bf16 else "f32"
    form = _AnyShape(arithmetic) if graph.any_shape else _OneShape(arithmetic)
    key = key_of(graph.key, tensors_key(int8_ranges or {}), arithmetic, processor_key(), ov.__version__)
    folder = cache_root() / "networks" / key
    if compiler := _read(form, folder):
        return compiler
    with ExitStack() as stack:
        with suppress(OSError):  # a full or read-only cache only costs time
            folder.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder.with_suffix(".lock")))  # runs that share it convert once
        if compiler := _read(form, folder):
            return compiler
        log.info("Preparing the %s network for this processor (once).", precision)
        model = _convert(graph, int8_ranges)
        with suppress(OSError, RuntimeError), atomic(folder, durable=False) as scratch:
            scratch.mkdir()
            form.save(model, scratch)
            (scratch / _CHECKSUM).write_bytes(_checksum(scratch))
    trim()
    return _read(form, folder) or partial(form.compile, model)  # from the file it takes less memory


class _AnyShape:
    """Kept as it was converted, and compiled for each shape, which runs almost twice as fast."""

    def __init__(self, arithmetic: str) -> None:
        self._arithmetic = arithmetic

    def settings(self, aim: Aim) -> dict[str, str]:
        return {"PERFORMANCE_HINT": aim, "INFERENCE_PRECISION_HINT": self._arithmetic}

    def compile(self, model: Any, shape: tuple[int, ...], aim: Aim) -> Any:
        if model.is_dynamic():
            model = model.clone()
            model.reshape([1, *shape])
        return core().compile_model(model, "CPU", self.settings(aim))

    def save(self, model: Any, folder: Path) -> None:
        ov.save_model(model, folder / "network.xml", compress_to_fp16=False)

    def read(self, folder: Path) -> Compiler:
        return partial(self.compile, core().read_model(folder / "network.xml"))


class _OneShape(_AnyShape):
    """Kept compiled, which halves the time that it takes to start."""

    def save(self, model: Any, folder: Path) -> None:
        exported = self.compile(model, (), "THROUGHPUT").export_model()
        (folder / "compiled.bin").write_bytes(exported.getbuffer())

    def read(self, folder: Path) -> Compiler:
        return partial(self._imported, np.memmap(folder / "compiled.bin", np.uint8, "c"))

    def _imported(self, exported: np.ndarray, _: tuple[int, ...], aim: Aim) -> Any:
        network = core().import_model(ov.Tensor(exported, shared_memory=True), "CPU", self.settings(aim))
        network.exported = exported  # OpenVINO goes on reading it, but holds no reference
        return network


def _checksum(folder: Path) -> bytes:
    return checksum(sorted([*folder.glob("*.xml"), *folder.glob("*.bin")]))


def _read(form: _AnyShape, folder: Path) -> Compiler | None:
    """None if it is absent or damaged."""
    with suppress(OSError, RuntimeError):
        if (folder / _CHECKSUM).read_bytes() == _checksum(folder):
            mark_used(folder)
            return form.read(folder)
    return None


def _convert(graph: Graph, int8_ranges: Tensors | None) -> Any:
    import torch

    from quadrat.vision.quantise import quantise

    network = graph.build()
    if int8_ranges:
        quantise(network, int8_ranges, convolves_faster())
    example = torch.zeros(1, *graph.input_shape, dtype=torch.uint8)
    free = torch.export.Dim.AUTO
    sides = ({2: free, 3: free},) if graph.any_shape else None
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.export.export(network, (example,), dynamic_shapes=sides)
        shape = (1, graph.tiles, -1, -1, 3) if graph.any_shape else tuple(example.shape)
        return ov.convert_model(program, input=[shape])
