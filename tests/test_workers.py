"""Runs that are spread over worker processes, against the same runs in one process."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import quadrat
from quadrat.messages import watcher
from quadrat.run import workers
from quadrat.run.sources import Entry, list_photos
from quadrat.run.threads import in_step
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.batching import Batcher
from quadrat.vision.engines.remote import MainProcess, Server

CPU = Runtime.choose("cpu", "torch")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
]


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setenv("QUADRAT_WORKERS", "2")
    monkeypatch.setattr(workers, "_PHOTOS_A_SHARE", 2)


def entries(number):
    return [Entry(str(place), Path(f"{place}.jpg")) for place in range(number)]


def who_does(share, fails_with=None):
    for entry in share:
        if entry.name == "5" and fails_with:
            fails_with()
        yield entry.name, os.getpid()


def refuse():
    raise quadrat.QuadratError("no good")


@pytest.mark.parametrize("device", DEVICES)
def test_workers_give_the_same_rows_and_maps(task, device, tmp_path, monkeypatch, request):
    folder, _, truth, _ = task
    (photos := tmp_path / "photos").mkdir()
    for place, entry in enumerate(list_photos(truth)[:7]):
        shutil.copy(entry.path, photos / f"{place}{entry.path.suffix}")
    (photos / "3 empty.jpg").touch()
    monkeypatch.chdir(tmp_path)
    model = quadrat.load(folder, device=device, cache=False)
    expected = model.predict("photos", maps="maps")
    maps = {path: path.read_bytes() for path in Path("maps").iterdir()}
    shutil.rmtree("maps")

    request.getfixturevalue("two_workers")
    found = quadrat.load(folder, device=device).predict("photos", maps="maps")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3 if device == "cuda" else 1e-6)
    assert "empty file" in set(found["status"])
    assert sorted(Path("maps").iterdir()) == sorted(maps)
    assert device == "cuda" or all(path.read_bytes() == content for path, content in maps.items())


def test_photos_keep_their_order_and_other_processes_do_most(two_workers):
    names, processes = zip(*workers.share_out(who_does, entries(21), CPU), strict=True)
    assert names == tuple(map(str, range(21)))
    assert processes.count(os.getpid()) == 2


@pytest.mark.parametrize(("failure", "message"), [(refuse, "no good"), (partial(os._exit, 1), "worker")])
def test_a_failure_in_a_worker_is_worded_and_the_next_run_works(two_workers, failure, message):
    with pytest.raises(quadrat.QuadratError, match=message):
        list(workers.share_out(partial(who_does, fails_with=failure), entries(9), CPU))
    assert len(list(workers.share_out(who_does, entries(9), CPU))) == 9


def test_a_cancelled_run_leaves_no_worker_writing(two_workers, model, cuts):
    def cancel(label, done, total):
        if done == 6:
            raise KeyboardInterrupt

    _, worker = list(workers.share_out(who_does, entries(4), CPU))[-1]
    with watcher.set(cancel), pytest.raises(KeyboardInterrupt):
        model.predict(cuts)
    assert not psutil.pid_exists(worker)


def test_workers_end_with_a_run_that_is_killed(monkeypatch):
    monkeypatch.setenv("QUADRAT_WORKERS", "1")
    code = """
import pathlib, sys, types
from quadrat.run.workers import share_out
photos = [types.SimpleNamespace(path=pathlib.Path())] * 40
list(share_out(iter, photos, None))
print(flush=True)
sys.stdin.read()
"""
    with psutil.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as run:
        run.stdout.readline()
        children = run.children()
        run.kill()
    assert children
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 5)[1])


def test_a_number_of_workers_that_is_none_is_refused(monkeypatch):
    monkeypatch.setenv("QUADRAT_WORKERS", "many")
    with pytest.raises(quadrat.QuadratError, match="QUADRAT_WORKERS is 'many'"):
        workers.share_out(who_does, entries(2), CPU)


def test_arrays_of_any_size_and_layout_cross_whole():
    main, rng = MainProcess((server := Server()).address), np.random.default_rng(0)
    for _ in range(5):
        arrays = [
            rng.random((rng.integers(300), 301)).astype(kind) for kind in (np.float32, np.float16, float)
        ]
        arrays += [arrays[0].T, arrays[2][::2, ::3], rng.integers(256, size=70_001, dtype=np.uint8)]
        for sent, back in zip(arrays[::-1], main.call(tuple, arrays[::-1]), strict=True):
            np.testing.assert_array_equal(back, sent, strict=True)
    assert server


@given(st.integers(1, 6), st.lists(st.integers(0, 3), min_size=1, max_size=20))
def test_jobs_in_step_get_their_own_answers_in_full_batches(batch, requests):
    sizes = []

    def doubled(numbers):
        sizes.append(len(numbers))
        return [[2 * number] for number in numbers]

    engine = Batcher(doubled, batch, threads=1)

    def job(number, rounds):
        for _ in range(rounds):
            run = engine.submit(number)
            yield
            (number,) = run.result()
        return number

    found = in_step(*(job(number, rounds) for number, rounds in enumerate(requests)))
    assert found == [number * 2**rounds for number, rounds in enumerate(requests)]
    assert max(sizes, default=0) <= batch
    assert sizes[:1] >= [min(batch, np.count_nonzero(requests))] or not any(requests)
