"""Stored models keep their answers, and a folder that cannot be trusted is refused."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import quadrat


@pytest.mark.parametrize("name", ["biomass", "species", "cover"])
def test_a_stored_model_of_format_1_gives_its_stored_answer(name, monkeypatch):
    """Trained on synthetic photos with a tiny random backbone. Biomass is a calibrated blend."""
    monkeypatch.chdir(Path(__file__).parent / "fixtures/format-1")
    stored = quadrat.load(name, device="cpu")
    results, expected = stored.predict(f"{name}.png"), pd.read_csv(f"{name}.csv")
    expected = expected.dropna(axis="columns", how="all")
    pd.testing.assert_frame_equal(results[list(expected)], expected, rtol=1e-3, atol=0.05, check_dtype=False)
    assert len(stored.out_of_fold) and stored.validation


def backbone_of(record):
    return (record["members"][0] if "members" in record else record)["backbone"]["architecture"]


def drop_a_label(record):
    labels = record["labels"]
    if record["task"] == "biomass":
        record["labels"] = {"weights": {"total": 1.0}, "sums": {}}
    else:
        labels["names" if "names" in labels else "classes"].pop()


EDITS = {
    "newer Quadrat": lambda record: record.update(format_version=2),
    "Upgrade": lambda record: record.update(a_later_setting=1),
    "not a Quadrat model": lambda record: record.pop("format_version"),
    "cannot run": lambda record: record.update(task="os"),
    "would load another file": lambda record: backbone_of(record)["arguments"].update(
        checkpoint_path="x.pth"
    ),
    "should match pattern": lambda record: backbone_of(record).update(name="hf-hub:some/where"),
    "damaged": drop_a_label,
}


@pytest.mark.parametrize("message", EDITS)
def test_an_edited_description_is_refused(run, task, tmp_path, message):
    manifest = shutil.copytree(task[0], tmp_path / "m") / "model.json"
    EDITS[message](record := json.loads(manifest.read_bytes()))
    manifest.write_text(json.dumps(record))
    done = run("predict", task[2], "-m", tmp_path / "m")
    assert (done.status, done.out) == (2, "") and message in done.err


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_file_that_was_cut_short_is_refused(run, task, tmp_path, name):
    file = shutil.copytree(task[0], tmp_path / "m") / name
    file.write_bytes(file.read_bytes()[:-9])
    done = run("predict", task[2], "-m", tmp_path / "m")
    assert done.status == 2 and "damaged" in done.err


SAVED_AGAIN = {
    "semicolons": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
    "byte-order mark": lambda table, path: table.to_csv(path, encoding="utf-8-sig", index=False),
    "UTF-16": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "fewer columns": lambda table, path: table[["photo"]].to_csv(path, index=False),
    "a footer": lambda table, path: path.write_text(path.read_text() + "Average,see notes,-,-\n"),
    "emptied": lambda table, path: path.write_text(""),
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_table_that_was_saved_again_is_read_or_done_without(model_folder, tmp_path, way):
    path = shutil.copytree(model_folder, tmp_path / "m") / "out_of_fold.csv"
    SAVED_AGAIN[way](pd.read_csv(path), path)
    table = quadrat.load(tmp_path / "m").out_of_fold
    if way in ("semicolons", "byte-order mark"):
        pd.testing.assert_frame_equal(table, quadrat.load(model_folder).out_of_fold)
    else:
        assert table is None
