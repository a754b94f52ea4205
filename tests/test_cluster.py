"""A real scheduler and two worker processes, on loopback."""

import os
import signal

import pytest
from distributed import LocalCluster
from drawing import draw_cover, write_mosaic
from helpers import GRAMS, as_options

import quadrat
from quadrat.vision.engines.cluster import ClusterEngine
from quadrat.vision.engines.openvino_cpu import OpenVinoEngine
from quadrat.vision.frames.finder import FrameFinder


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "memory_limit": 0}
    with LocalCluster(n_workers=2, **options) as cluster, cluster.get_client():
        yield cluster


@pytest.fixture
def remote(cluster, monkeypatch):
    monkeypatch.setattr(FrameFinder, "find", lambda *_: iter(()))  # its small network stays on this machine
    return {"scheduler": cluster.scheduler_address, "device": "cpu", "cache": False}


def engines_of_worker():
    from quadrat.vision.engines.cluster import _engines

    return {key: id(engine) for key, engine in _engines.items()}


def test_the_same_rows_in_the_same_order_from_one_load(task, cluster, remote, monkeypatch):
    folder, model, truth, _ = task
    expected = model.predict(truth)
    monkeypatch.setattr(OpenVinoEngine, "submit", lambda *_: pytest.fail("it ran here"))
    assert quadrat.load(folder, **remote).predict(truth).equals(expected)
    loaded = cluster.get_client().run(engines_of_worker)
    assert quadrat.load(folder, **remote).predict(truth).equals(expected)
    for worker, engines in cluster.get_client().run(engines_of_worker).items():
        assert loaded[worker].items() <= engines.items()


def test_training_reads_its_photos_there(run, model, cuts, small, remote, tmp_path, monkeypatch):
    expected = model.predict(cuts)[GRAMS]
    with monkeypatch.context() as patch:
        patch.setattr(OpenVinoEngine, "submit", lambda *_: pytest.fail("it ran here"))
        options = ["--scheduler", remote["scheduler"], "--no-cache", "--device", "cpu", *as_options(small)]
        assert run("train", "biomass", cuts, "-o", tmp_path / "m", *options).status == 0
    assert quadrat.load(tmp_path / "m", device="cpu").predict(cuts)[GRAMS].equals(expected)


def test_a_worker_killed_in_the_middle_of_a_mosaic(cover_model, cluster, remote, tmp_path, monkeypatch):
    mosaic = write_mosaic(tmp_path / "m.tif", draw_cover(3, (600, 600))[0])
    cover_model.save(tmp_path / "model")
    expected = cover_model.predict(mosaic, maps=tmp_path / "here")
    workers, submit, sent = cluster.get_client().run(os.getpid), ClusterEngine.submit, []

    def killing(engine, tiles):
        sent.append(task := submit(engine, tiles))
        if len(sent) == 40:
            os.kill(min(workers.values()), getattr(signal, "SIGKILL", signal.SIGTERM))
        return task

    monkeypatch.setattr(ClusterEngine, "submit", killing)
    results = quadrat.load(tmp_path / "model", **remote).predict(mosaic, maps=tmp_path / "there")
    assert len(sent) > 100 and results.drop(columns="map").equals(expected.drop(columns="map"))
    assert (tmp_path / "there/m.tif").read_bytes() == (tmp_path / "here/m.tif").read_bytes()
    assert min(workers.values()) not in cluster.get_client().run(os.getpid).values()


def test_an_address_that_is_none_is_named(run, model_folder, cuts):
    done = run("predict", cuts, "-m", model_folder, "--scheduler", "nonsense://x")
    assert done.status == 2 and "nonsense://x" in done.err
