"""The GPU engine: PyTorch in bf16, on batches of whichever photos are waiting."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from quadrat.errors import QuadratError
from quadrat.io.models.recipes import Precision
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import Graph
from quadrat.vision.tiling import Tiles

_PIXELS_PER_BATCH, _MOST_RUNS = 8_000_000, 64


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
        self._taking, self._launching = Lock(), Lock()
        self._batch = 2 if self._device.type == "cpu" else self._fitting(graph)
        self.queue_depth = 3 * self._batch
        self._waiting: deque[tuple[Tiles | Tensor, Future[Outputs]]] = deque()
        self._workers = ThreadPoolExecutor(2 if self._on_card else 1)

    def _fitting(self, graph: Graph) -> int:
        """The runs that keep a card busy, as a power of two. A batch that does not fit is halved later."""
        most = _MOST_RUNS if self._on_card else _MOST_RUNS // 8
        enough = max(1, min(most, _PIXELS_PER_BATCH // (graph.tiles * graph.size**2)))
        return 1 << (enough.bit_length() - 1)

    def submit(self, tiles: Tiles | Tensor) -> Future[Outputs]:
        future: Future[Outputs] = Future()
        self._waiting.append((tiles, future))
        self._workers.submit(self._run_waiting)
        return future

    def _next_batch(self) -> list[tuple[Tiles | Tensor, Future[Outputs]]]:
        """Waiting tiles of one shape."""
        taken: list[tuple[Tiles | Tensor, Future[Outputs]]] = []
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

    def _infer(self, runs: list[Tiles | Tensor]) -> list[Outputs]:
        try:
            outputs = [output.numpy() for output in self._forward(runs)]
        except torch.OutOfMemoryError:
            if len(runs) == 1:
                raise QuadratError(
                    f"One photo does not fit the memory of {self._device}. Try --device cpu."
                ) from None
        else:
            return [[output[row].copy() for output in outputs] for row in range(len(runs))]
        self._batch = half = 1 << ((len(runs) - 1).bit_length() - 1)
        return self._infer(runs[:half]) + self._infer(runs[half:])

    def _forward(self, runs: list[Tiles | Tensor]) -> list[Tensor]:
        if self._on_card:  # a card plans its kernels anew for each shape, so it gets only powers of two
            runs = runs + runs[:1] * ((1 << (len(runs) - 1).bit_length()) - len(runs))
        batch = self._stacked(runs)
        with (
            self._launching,
            torch.no_grad(),
            torch.autocast(self._device.type, torch.bfloat16, self._in_bf16),
        ):
            outputs = self._network(batch.to(self._device, non_blocking=self._on_card))
            outputs = [output.float() if output.dtype == torch.bfloat16 else output for output in outputs]
            outputs = [output.to("cpu", non_blocking=self._on_card) for output in outputs]
            copied = torch.cuda.current_stream(self._device).record_event() if self._on_card else None
        if copied is not None:
            copied.synchronize()
        return outputs

    def _stacked(self, runs: list[Tiles | Tensor]) -> Tensor:
        if any(isinstance(run, Tensor) for run in runs):  # cut on the device
            tensors = [
                run if isinstance(run, Tensor) else torch.tensor(run, device=self._device) for run in runs
            ]
            return torch.stack(tensors)
        batch = torch.empty((len(runs), *runs[0].shape), dtype=torch.uint8, pin_memory=self._on_card)
        np.stack(runs, out=batch.numpy())
        return batch
