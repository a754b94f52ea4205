"""The GPU engine: PyTorch in bf16, on batches of whichever photos are waiting."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from quadrat.errors import QuadratError
from quadrat.io.recipes import Precision
from quadrat.messages import log
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import Graph
from quadrat.vision.tiling import Tiles

_PIXELS_PER_BATCH, _MOST_RUNS = 8_000_000, 64
_WORTH_COMPILING = 120  # seconds


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise QuadratError(f"Device '{device}' cannot be used ({reason}). Try --device cpu.") from None


def device_precisions(device: str) -> tuple[Precision, ...]:
    kind = torch.device(device).type
    if kind == "cuda":
        has_bf16 = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        has_bf16 = kind == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return ("bf16", "float32") if has_bf16 else ("float32",)


class TorchEngine:
    """Two threads take turns, so that one stacks and copies while the card runs the other's batch."""

    def __init__(self, graph: Graph, precision: Precision, device: str) -> None:
        self._device, self._in_bf16 = torch.device(device), precision == "bf16"
        self._on_card = self._device.type == "cuda"
        self._network = graph.build()
        if self._in_bf16:  # what autocast would cast again on every pass
            for name, layer in self._network.named_modules():
                if isinstance(layer, torch.nn.Linear) and ".block." in name:
                    layer.bfloat16()
        self._network.to(self._device)
        self._compiled: Any = None
        self._compiles = self._on_card and bool(find_spec("triton"))
        self._busy = 0.0  # seconds
        self._taking, self._launching = Lock(), Lock()
        self._batch = 2 if self._device.type == "cpu" else self._fitting(graph)
        self.queue_depth = 3 * self._batch
        self._waiting: deque[tuple[Tiles, Future[Outputs]]] = deque()
        self._workers = ThreadPoolExecutor(2 if self._on_card else 1)

    def _fitting(self, graph: Graph) -> int:
        """The runs that keep a card busy, or that fill half of its free memory by a trial of one."""
        enough = max(1, min(_MOST_RUNS, _PIXELS_PER_BATCH // (graph.tiles * graph.size**2)))
        if not self._on_card:
            return min(enough, _MOST_RUNS // 8)
        torch.cuda.reset_peak_memory_stats(self._device)
        before = torch.cuda.memory_allocated(self._device)
        self._batch = enough
        self._infer([np.zeros(graph.input_shape, np.uint8)])
        each = max(1, torch.cuda.max_memory_allocated(self._device) - before)
        return max(1, min(enough, torch.cuda.mem_get_info(self._device)[0] // (2 * each)))

    def submit(self, tiles: Tiles) -> Future[Outputs]:
        future: Future[Outputs] = Future()
        self._waiting.append((tiles, future))
        self._workers.submit(self._run_waiting)
        return future

    def _next_batch(self) -> list[tuple[Tiles, Future[Outputs]]]:
        """Waiting tiles of one shape."""
        taken: list[tuple[Tiles, Future[Outputs]]] = []
        while self._waiting and len(taken) < self._batch:
            if taken and self._waiting[0][0].shape != taken[0][0].shape:
                break
            taken.append(self._waiting.popleft())
        return taken

    def _run_waiting(self) -> None:
        with self._taking:
            taken = self._next_batch()
        jobs = [(tiles, future) for tiles, future in taken if future.set_running_or_notify_cancel()]
        try:
            results = self._infer([tiles for tiles, _ in jobs]) if jobs else []
        except Exception as error:
            for _, future in jobs:
                future.set_exception(error)
        else:
            for (_, future), outputs in zip(jobs, results, strict=True):
                future.set_result(outputs)

    def _infer(self, photos: list[Tiles]) -> list[Outputs]:
        batch = torch.empty((len(photos), *photos[0].shape), dtype=torch.uint8, pin_memory=self._on_card)
        np.stack(photos, out=batch.numpy())
        started = time.monotonic()
        try:
            outputs = self._fetched(batch)
        except torch.OutOfMemoryError:
            if len(photos) == 1:
                raise QuadratError(
                    f"One photo does not fit the memory of {self._device}. Try --device cpu."
                ) from None
        else:
            if len(photos) == self._batch:  # with smaller batches, decoding sets the pace
                self._busy += time.monotonic() - started
            return [[output[row].numpy().copy() for output in outputs] for row in range(len(photos))]
        self._batch = half = len(photos) // 2
        return self._infer(photos[:half]) + self._infer(photos[half:])

    def _fetched(self, batch: Tensor) -> list[Tensor]:
        with (
            self._launching,
            torch.no_grad(),
            torch.autocast(self._device.type, torch.bfloat16, self._in_bf16),
        ):
            outputs = self._forward(batch.to(self._device, non_blocking=self._on_card))
            outputs = [own.float() if own.dtype == torch.bfloat16 else own for own in outputs]
            outputs = [own.to("cpu", non_blocking=self._on_card) for own in outputs]
            copied = torch.cuda.current_stream(self._device).record_event() if self._on_card else None
        if copied is not None:
            copied.synchronize()
        return outputs

    def _forward(self, batch: Tensor) -> list[Tensor]:
        """Full batches are compiled, once they have taken longer than compiling does."""
        if self._compiles and self._busy > _WORTH_COMPILING and len(batch) == self._batch:
            try:
                self._compiled = self._compiled or torch.compile(self._network, dynamic=False)
                return list(self._compiled(batch))
            except Exception as error:  # it needs a C compiler, and fails in many ways
                log.debug("Going on without compiling: %s", error)
                self._compiles = False
        return list(self._network(batch))
