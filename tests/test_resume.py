"""A run that is cut short loses nothing, and its cache can be shared, damaged, filled and cleared."""

import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from drawing import draw_cover, write_mosaic
from helpers import fresh_python

import quadrat
from quadrat.io.files import _sweep, atomic
from quadrat.vision import cache as store
from quadrat.vision.engines.openvino_cpu import OpenVinoEngine

KILLED_AFTER = """
import os, sys
from quadrat.cli.main import main
from quadrat.vision.engines.openvino_cpu import OpenVinoEngine
submit, left = OpenVinoEngine.submit, iter(range(int(sys.argv[1])))
OpenVinoEngine.submit = lambda *given: os._exit(9) if next(left, None) is None else submit(*given)
main(sys.argv[2:])
"""


@pytest.fixture
def runs(monkeypatch):
    """The tiles that reach an engine."""
    seen, submit = [], OpenVinoEngine.submit
    monkeypatch.setattr(OpenVinoEngine, "submit", lambda own, tiles: seen.append(tiles) or submit(own, tiles))
    return seen


@pytest.fixture
def forget(cache):
    def forget():
        for section in ("features", "results"):
            shutil.rmtree(cache / section, ignore_errors=True)

    forget()
    return forget


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_killed_run_goes_on_and_ends_with_the_same_files(run, task, runs, forget, tmp_path):
    folder, _, truth, _ = task
    command = ["predict", truth, "-m", folder, "-o", tmp_path / "r.csv", "--maps", tmp_path / "maps"]
    command += ["--device", "cpu"]
    run(*command)
    whole, table, maps = len(runs), (tmp_path / "r.csv").read_bytes(), contents(tmp_path / "maps")
    forget(), runs.clear(), (tmp_path / "r.csv").unlink(), shutil.rmtree(tmp_path / "maps")
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER, str(whole - 1), *command], check=False)
    assert killed.returncode == 9 and not (tmp_path / "r.csv").exists()
    _sweep.cache_clear()  # as in a new process, which clears away a map that the kill left half written
    run(*command)
    assert 0 < len(runs) < whole
    assert ((tmp_path / "r.csv").read_bytes(), contents(tmp_path / "maps")) == (table, maps)
    runs.clear(), (tmp_path / "maps" / min(maps)).unlink()
    run(*command)
    assert len(runs) <= 4 and contents(tmp_path / "maps") == maps


def test_a_mosaic_goes_on_from_its_last_window(cover_model, runs, forget, tmp_path, monkeypatch):
    mosaic = write_mosaic(tmp_path / "m.tif", draw_cover(3, (400, 400))[0])
    expected, whole = cover_model.predict(mosaic), len(runs)
    forget(), runs.clear()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        submit = OpenVinoEngine.submit

        def interrupted(*given):
            if len(runs) == whole - 2:
                raise KeyboardInterrupt
            return submit(*given)

        patch.setattr(OpenVinoEngine, "submit", interrupted)
        cover_model.predict(mosaic)
    runs.clear()
    assert cover_model.predict(mosaic).equals(expected) and len(runs) < whole - 2


def test_a_changed_photo_is_measured_afresh(task, tmp_path):
    folder, model, truth, _ = task
    first, second = (truth.parent / name for name in pd.read_csv(truth)["photo"].iloc[[2, -1]])
    photo = shutil.copy2(first, tmp_path / f"a{first.suffix}")
    before = model.predict(photo, maps=tmp_path / "maps"), contents(tmp_path / "maps")
    shutil.copy(second, photo), shutil.copystat(first, photo)
    after = model.predict(photo, maps=tmp_path / "maps"), contents(tmp_path / "maps")
    assert after[0].equals(quadrat.load(folder, cache=False).predict(photo, maps=tmp_path / "maps"))
    assert not after[0].equals(before[0]) and after[1] != before[1]


def test_other_settings_are_never_mixed_in(cover_model, masks):
    before = cover_model.predict(masks)
    ruled = cover_model.with_settings({"rules": [{"if_present": "soil", "change": "water", "to": "plant"}]})
    assert before["water_percent"].all() and not ruled.predict(masks)["water_percent"].any()


def test_a_full_disk_leaves_the_old_table_and_loses_no_work(run, model_folder, cuts, runs, forget, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    quadrat.write(pd.DataFrame({"photo": ["old"]}), tmp_path / "r.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", full)
        done = run("predict", cuts, "-m", model_folder, "-o", tmp_path / "r.csv")
    assert done.status == 2 and "r.csv: No space left" in done.err
    assert contents(tmp_path) == {"r.csv": b"photo\nold\n"}
    runs.clear()
    assert run("predict", cuts, "-m", model_folder, "-o", tmp_path / "r.csv").status == 0 and not runs


def test_what_a_killed_write_left_is_swept_up(tmp_path):
    code = "import os, sys, pathlib, quadrat.io.files as f\n"
    code += "with f.atomic(pathlib.Path(sys.argv[1])) as s: s.write_text('half'); os._exit(0)"
    fresh_python(code, tmp_path / "a.txt")
    assert len(list(tmp_path.iterdir())) == 1 and not (tmp_path / "a.txt").exists()
    with atomic(tmp_path / "a.txt") as scratch:
        scratch.write_text("whole")
    assert contents(tmp_path) == {"a.txt": b"whole"}


def test_two_runs_share_a_cache_and_a_changed_byte_is_noticed(model_folder, cuts, tmp_path, monkeypatch):
    expected = quadrat.load(model_folder, device="cpu").predict(cuts)
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path))
    code = (
        "import sys, quadrat; print(quadrat.load(sys.argv[1], device='cpu').predict(sys.argv[2]).to_json())"
    )
    with ThreadPoolExecutor() as pool:
        printed = set(pool.map(lambda _: fresh_python(code, model_folder, cuts).strip(), range(2)))
    assert printed == {expected.to_json()}
    for path in [*tmp_path.glob("*/features/*/*"), *tmp_path.glob("*/networks/*/*.bin")]:
        damaged = np.fromfile(path, np.uint8)
        damaged[len(damaged) // 2 :][:64] ^= 0x40
        damaged.tofile(path)
    assert quadrat.load(model_folder, device="cpu").predict(cuts).equals(expected)


def test_a_cache_that_cannot_be_written_only_costs_time(model_folder, cuts, tmp_path, monkeypatch):
    expected = quadrat.load(model_folder, device="cpu").predict(cuts)
    (tmp_path / "file").touch()
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path / "file"))
    # A network that was never written to disk may round its last digit the other way.
    pd.testing.assert_frame_equal(
        quadrat.load(model_folder, device="cpu").predict(cuts), expected, atol=0.002
    )


def test_the_cache_keeps_to_its_limit_and_to_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path))
    monkeypatch.setenv("QUADRAT_CACHE_GB", "0.001")
    for number in range(40):
        store.remember(f"key{number}", {"values": np.zeros(60_000, np.uint8)})
        assert store.recall("key0")
    assert 800_000 < sum(store.cache_sizes().values()) <= 1_000_000
    assert store.recall("key39") and not store.recall("key1")


def test_no_command_replaces_its_input_or_a_model(run, task, tmp_path):
    folder, model, truth, _ = task
    before = truth.read_bytes(), contents(folder)
    (tmp_path / "m.onnx").write_text("old")
    for command in (
        ["predict", truth, "-m", folder, "-o", truth],
        ["predict", truth.with_suffix(".cs?"), "-m", folder, "-o", truth],
        ["predict", truth, "-m", folder, "-o", folder / "out_of_fold.csv"],
        ["train", model.task, truth, "-o", folder],
        ["adapt", truth, "-m", folder, "-o", folder],
        ["export", "-m", folder, "-o", tmp_path / "m.onnx"],
    ):
        assert run(*command).status == 2
    assert (truth.read_bytes(), contents(folder)) == before and (tmp_path / "m.onnx").read_text() == "old"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_map_that_does_not_fit_on_the_disk_is_never_left_half_written(tmp_path):
    code = """
import pathlib, resource, signal, sys, types, numpy, rasterio
from quadrat.io.geo.class_map import write_map
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
grid = rasterio.Affine(2, 0, 9, 0, -2, 9)
like = types.SimpleNamespace(path=None, size=(1200, 1200), crs="EPSG:32755", transform=grid)
classes = numpy.random.default_rng(0).integers(0, 2, like.size, dtype="uint8")
for room in range(10_000, 400_000, 20_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    path = pathlib.Path(sys.argv[1], f"{room}.tif")
    try:
        with write_map(path, like, {0: "a", 1: "b"}, {0: (0, 0, 0), 1: (9, 9, 9)}, 255, "") as write:
            write(0, classes)
    except OSError:
        print("left" if path.exists() else "refused")
    else:
        print("whole" if (rasterio.open(path).read(1) == classes).all() else "wrong")
"""
    assert set(fresh_python(code, tmp_path).split()) == {"refused", "whole"}


def test_clearing_the_cache_spares_what_shares_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path))
    (own := tmp_path / "results/2023").mkdir(parents=True)
    (own / "survey.csv").write_text("mine")
    store.remember_text("key", "text")
    store.clear_cache()
    assert store.recall_text("key") is None and contents(own) == {"survey.csv": b"mine"}


def test_a_cover_report_goes_on_too(run, cover_model, masks, runs, tmp_path):
    cover_model.save(tmp_path / "m")
    command = ["predict", masks, "-m", tmp_path / "m", "--report", tmp_path / "r.html"]
    run(*command), runs.clear()
    assert run(*command).status == 0 and not runs
