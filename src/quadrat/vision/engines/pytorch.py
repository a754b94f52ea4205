"""The GPU engine: PyTorch in bf16, on batches of whichever photos are waiting."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from quadrat.errors import QuadratError
from quadrat.io.models.recipes import Precision
from quadrat.vision.device_cutter import cutter_on
from quadrat.vision.engines.base import Engine, Input, Outputs
from quadrat.vision.engines.batching import Batcher
from quadrat.vision.graph import Graph
from quadrat.vision.orders import Order
from quadrat.vision.tiling import Tiles

_PIXELS_PER_BATCH, _MOST_RUNS = 16_000_000, 64
_STREAMS = 2  # one thread decodes or copies while the card runs the other's batch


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


def torch_engine(graph: Graph, precision: Precision, device: str) -> Engine:
    runner = Runner(graph, precision, device)
    return Batcher(runner.run, runner.batch, _STREAMS if device.startswith("cuda") else 1)


class Runner:
    """Runs a network on many photos. On a card, each thread that calls it works on a stream of its own."""

    def __init__(self, graph: Graph, precision: Precision, device: str) -> None:
        self._device, self._in_bf16 = torch.device(device), precision == "bf16"
        self._on_card, self._tiles = self._device.type == "cuda", graph.tiles
        with self._device if self._on_card else nullcontext():  # which spares a large one two copies
            self.network = graph.build()
        if self._in_bf16:  # what autocast would cast again on every pass
            for name, layer in self.network.named_modules():
                if isinstance(layer, torch.nn.Linear) and ".block." in name:
                    layer.bfloat16()
        self.network.to(self._device)
        self._wait()
        self._thread = threading.local()
        self.batch = 2 if self._device.type == "cpu" else self._fitting(graph)  # runs in one pass

    def _fitting(self, graph: Graph) -> int:
        """The runs that keep a card busy. A batch that does not fit its memory is halved later."""
        most = _MOST_RUNS if self._on_card else _MOST_RUNS // 8
        return _power_of_two(min(most, _PIXELS_PER_BATCH // (graph.tiles * graph.size**2)))

    def run(self, inputs: list[Input]) -> list[Outputs]:
        results: list[Outputs] = [[] for _ in inputs]
        with self._stream(), torch.no_grad():
            tiles, scores = self._cut(inputs)
            alike = defaultdict(list)
            for place, some in tiles.items():
                alike[tuple(some.shape), isinstance(some, Tensor)].append(place)
            for places in alike.values():
                outputs = self._outputs([tiles[place] for place in places])
                for place, *arrays in zip(places, *outputs, strict=True):
                    results[place] = arrays
            if scores:
                on_host = (
                    torch.cat(list(scores.values())).cpu().split([len(some) for some in scores.values()])
                )
                for place, some in zip(scores, on_host, strict=True):
                    results[place].append(some.numpy())
        return results

    def _cut(self, inputs: list[Input]) -> tuple[dict[int, Tiles | Tensor], dict[int, Tensor]]:
        """By their place: the tiles of those that have any, and the clarity of those that were cut here."""
        orders = {place: order for place, order in enumerate(inputs) if isinstance(order, Order)}
        tiles: dict[int, Any] = {place: some for place, some in enumerate(inputs) if place not in orders}
        scores = {}
        for place, cut in zip(orders, cutter_on(self._device).cut(list(orders.values())), strict=True):
            if cut:
                tiles[place] = cut[0]
                if cut[1] is not None:
                    scores[place] = cut[1]
        return tiles, scores

    def _outputs(self, photos: Sequence[Any]) -> list[np.ndarray]:
        """From the tiles of photos that are alike, an array for each readout with a row for each photo."""
        runs = self._stacked(photos).flatten(0, 1).unflatten(0, (-1, self._tiles))
        outputs = [torch.cat(parts) for parts in zip(*self._passes(runs), strict=True)]
        self._wait()
        return [output.cpu().numpy().reshape(len(photos), -1, *output.shape[2:]) for output in outputs]

    def _stacked(self, photos: Sequence[Any]) -> Tensor:
        if isinstance(photos[0], Tensor):
            return torch.stack(list(photos))
        batch = torch.empty((len(photos), *photos[0].shape), dtype=torch.uint8, pin_memory=self._on_card)
        np.stack(photos, out=batch.numpy())
        return batch.to(self._device, non_blocking=self._on_card)

    def _passes(self, runs: Tensor) -> list[list[Tensor]]:
        """A card plans its kernels anew for each shape, so it gets a whole batch, a half or a quarter."""
        passes = []
        while len(runs):
            size = max(self.batch // 4, _power_of_two(min(self.batch, len(runs) + self.batch // 8)))
            batch, taken = runs[:size], min(size, len(runs))
            if taken < size:
                batch = torch.cat([batch, batch[:1].expand(size - taken, *batch.shape[1:])])
            try:
                with torch.autocast(self._device.type, torch.bfloat16, self._in_bf16):
                    outputs = [output[:taken] for output in self.network(batch)]
            except torch.OutOfMemoryError:
                if size == 1:
                    raise QuadratError(
                        f"One photo does not fit the memory of {self._device}. Try --device cpu."
                    ) from None
                self.batch = size // 2
                continue
            passes.append([part.float() if part.dtype == torch.bfloat16 else part for part in outputs])
            runs = runs[taken:]
        return passes

    def _stream(self) -> AbstractContextManager[Any]:
        if not self._on_card:
            return nullcontext()
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream(self._device)
        return torch.cuda.stream(self._thread.stream)

    def _wait(self) -> None:
        """Asleep. A copy to the host would wait in a loop, and take a core from the readers."""
        if self._on_card:
            done = torch.cuda.Event(blocking=True)
            done.record(torch.cuda.current_stream(self._device))
            done.synchronize()


def _power_of_two(most: int) -> int:
    return 1 << (max(1, most).bit_length() - 1)
