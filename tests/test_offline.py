"""Outgoing connections are intercepted in a fresh process, where `CI` is unset."""

import io
import json
import os
import shutil

import pandas as pd
import pytest
from helpers import as_options, fresh_python

import quadrat
from quadrat import QuadratError
from quadrat.api.fetching import fetch as fetch_model
from quadrat.io.models.hub import fetch

GUARDED = """
import json, sys
tried = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        tried.append(arguments)
        raise OSError("refused by the test")
sys.addaudithook(refuse)
from quadrat.cli.main import main
for command in json.loads(sys.argv[1]):
    try:
        main(command)
    except SystemExit as stop:
        assert stop.code in (0, 1), command
assert not tried, tried
"""


def offline(commands, **settings):
    kept = {k: v for k, v in os.environ.items() if k != "CI" and "TELEMETRY" not in k and "OFFLINE" not in k}
    return fresh_python(GUARDED, json.dumps(commands, default=str), env=kept | settings, encoding="utf-8")


def test_cold_training_and_predicting_try_no_connection(
    cuts, small, plants, small_dense, masks, small_probe, tmp_path
):
    commands = []
    for task, data, settings in [
        ("biomass", cuts, small),
        ("species", plants, small_dense),
        ("cover", masks, small_probe | {"epochs": 1}),
    ]:
        commands.append(["train", task, data, "-o", tmp_path / task, *as_options(settings)])
        commands.append(["predict", data, "-m", tmp_path / task, "--report", tmp_path / "r.html"])
    printed = offline(commands, QUADRAT_CACHE=str(tmp_path / "cache"))
    assert all(column in printed for column in ("total_kg_ha", "raw_score", "plant_percent"))


def test_a_file_that_was_fetched_by_its_commit_needs_no_network(tmp_path, monkeypatch):
    file = tmp_path / "models--timm--vit" / "snapshots" / ("a" * 40) / "model.safetensors"
    file.parent.mkdir(parents=True)
    file.touch()

    def fail(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    assert fetch("timm/vit", file.name) == file
    with pytest.raises(QuadratError, match=r"no route\nCheck the name and the connection"):
        fetch("timm/other", file.name)


def test_a_fetched_folder_needs_nothing_else_even_when_moved(cuts, small, tmp_path):
    backbone = shutil.copytree(small["backbone"], tmp_path / "backbone")
    model = quadrat.train("biomass", cuts, set=small | {"backbone": str(backbone)}, device="cpu")
    expected = model.predict(cuts)["total_g"]
    fetch_model(model, tmp_path / "fetched")
    shutil.rmtree(backbone)
    moved = (tmp_path / "fetched").rename(tmp_path / "moved")
    empty = {"QUADRAT_CACHE": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hub")}
    printed = offline([["predict", cuts, "-m", moved, "--engine", "torch"]], **empty)
    assert pd.read_csv(io.StringIO(printed))["total_g"].tolist() == pytest.approx(expected.tolist(), abs=0.1)
