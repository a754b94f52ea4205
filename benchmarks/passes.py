"""Counts a job's passes through networks, and times them alone: in Quadrat and in plain PyTorch."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from PIL import Image

from quadrat.vision.engines import Runtime

_start, _made, _networks = Runtime.start, Counter(), {}


def seconds_of(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


class _Counting:
    def __init__(self, runtime, graph, precision, calibration) -> None:
        self.engine, self.key = _start(runtime, graph, precision, calibration), (graph.key, precision)
        self.queue_depth, self.about = self.engine.queue_depth, (runtime, graph, precision, calibration)

    def submit(self, tiles):
        _made[self.key] += 1
        _networks[self.key] = self.about, tiles
        return self.engine.submit(tiles)


Runtime.start = lambda *arguments: _Counting(*arguments)


def _each(job: Callable[[], object], at_least: float = 1.5) -> float:
    """The median of the repeats that fit the time, after one to warm up."""
    job()
    times = [seconds_of(job)]
    while sum(times) < at_least:
        times.append(seconds_of(job))
    return sorted(times)[len(times) // 2]


@cache
def _in_engine(key: tuple) -> float:
    about, tiles = _networks[key]
    engine = _start(*about)
    return _each(lambda: [own.result() for own in [engine.submit(tiles) for _ in range(4)]]) / 4


@cache
def _in_plain_torch(graph_key: str) -> float:
    (_, graph, *_), tiles = next(own for key, own in _networks.items() if key[0] == graph_key)
    network = graph.build()
    with torch.inference_mode():
        return _each(lambda: network(torch.tensor(tiles)[None]), 0.7)


@cache
def plain_decoding(photo: Path) -> float:
    return seconds_of(lambda: Image.open(photo).convert("RGB").resize((448, 448)))


def measured(job: Callable[[], object]) -> tuple[float, float, float]:
    """The job's seconds; those of its passes alone; and those of the same passes in float32 PyTorch.

    A job may return a function, which waits for what it left running.
    """
    _made.clear()
    started = time.perf_counter()
    rest = job()
    seconds, made = time.perf_counter() - started, _made.copy()
    if callable(rest):
        rest()
    ours = sum(times * _in_engine(key) for key, times in made.items())
    return seconds, ours, sum(times * _in_plain_torch(key[0]) for key, times in made.items())
