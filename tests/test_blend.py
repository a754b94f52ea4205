import json
import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import GRAMS
from PIL import Image

import quadrat
from quadrat import QuadratError
from quadrat.biomass.data.targets import CSIRO
from quadrat.biomass.methods.blend import best_shares


@pytest.fixture(scope="module")
def network(cuts, small):
    """On the same folds as the ridge."""
    settings = {
        "backbone": small["backbone"],
        "columns": 2,
        "size": 56,
        "epochs": 3,
        "unfreeze": 1,
        "precision": "float32",
    }
    return quadrat.train("biomass", cuts, recipe="strips", set=settings | {"tta": ["both"]}, device="cpu")


def test_a_blend_is_the_weighted_mean(run, model, model_folder, network, cuts, tmp_path):
    network.save(tmp_path / "network")
    assert (
        run("blend", model_folder, tmp_path / "network", "--weights", "3,1", "-o", tmp_path / "b").status == 0
    )
    blended = quadrat.load(tmp_path / "b", device="cpu")
    for masses in (lambda m: m.predict(cuts)[GRAMS].to_numpy(), lambda m: m.out_of_fold[GRAMS].to_numpy()):
        assert masses(blended) == pytest.approx(0.75 * masses(model) + 0.25 * masses(network), abs=0.02)
    again = quadrat.blend([blended, network])
    assert [member.weight for member in again.record.members] == [0.375, 0.125, 0.5]


def test_members_with_the_same_tiles_share_their_frozen_layers(model, network, cuts, small):
    tuned = network.record.members[0].recipe.model_dump(include={"backbone", "columns", "size", "precision"})
    tuned |= {"epochs": 1, "unfreeze": 2, "folds": 2, "tta": []}
    others = [
        quadrat.train("biomass", cuts, set=small | {"taps": [2]}, device="cpu"),
        quadrat.train("biomass", cuts, recipe="strips", set=tuned, device="cpu"),
    ]
    blended, each = quadrat.blend([model, network, *others]), [model, network, *others]
    assert [len(step.graph.readouts) for step in blended.estimator.pipeline.passes] == [
        2,
        2,
        1,
    ]  # the last is the flip
    expected = np.mean([one.predict(cuts)["total_g"] for one in each], axis=0)
    assert blended.predict(cuts)["total_g"].to_numpy() == pytest.approx(expected, abs=0.02)


def test_the_best_weights_are_found_and_none_is_negative():
    truth, error = np.random.default_rng(0).normal(size=(2, 50, 5))
    assert best_shares(np.stack([truth + error, truth - 3 * error]), truth, CSIRO) == pytest.approx(
        [0.75, 0.25]
    )
    assert best_shares(np.stack([truth + error, truth + 2 * error]), truth, CSIRO) == pytest.approx([1, 0])


def test_fitted_weights_never_see_the_fold_that_they_are_scored_on(model):
    table = model.held_out
    scored = table.splits["folds"] == 0
    # One member is perfect on fold 0 alone, and the other everywhere else.
    off = np.where(scored, 40.0, 0)[None, :, None], np.where(scored, 0, 1.0)[None, :, None]
    members = []
    for error in off:
        held_out, record = replace(table, predicted=table.measured + error), model.record
        validation = held_out.validation(record.labels, record.units, "folds", optimistic=False)
        record = record.model_copy(update={"validation": validation})
        members.append(replace(model, record=record, out_of_fold=held_out.table(record.labels, record.units)))
    blended = quadrat.blend(members, "fit")
    assert blended.record.members[-1].weight > 0.99
    assert blended.held_out.predicted[0, scored] == pytest.approx(table.measured[scored] + 40)


RESAVED = {
    "sorted": lambda table, path: table.sort_values("total_g").to_csv(path, index=False),
    "semicolons": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
}
CHANGED = {
    "one column sorted": lambda table: table.assign(total_g=sorted(table["total_g"])),
    "folds": lambda table: table.assign(fold=table["fold"][::-1].to_numpy() % 2),
    "a column lost": lambda table: table.drop(columns="dead_g"),
    "a row lost": lambda table: table[1:],
    "text": lambda table: table.assign(green_g="n/a"),
}


@pytest.mark.parametrize("save", RESAVED.values(), ids=RESAVED)
def test_a_resaved_out_of_fold_table_gives_the_same_blend(model, model_folder, tmp_path, save):
    copy = shutil.copytree(model_folder, tmp_path / "copy")
    save(model.out_of_fold, copy / "out_of_fold.csv")
    for pair in ([model, copy], [copy, model]):
        assert quadrat.blend(pair).validation.weighted_r2 == pytest.approx(model.validation.weighted_r2)


@pytest.mark.parametrize("change", CHANGED.values(), ids=CHANGED)
def test_a_changed_out_of_fold_table_gives_no_score(model, change):
    changed = replace(model, out_of_fold=change(model.out_of_fold))
    assert quadrat.blend([model, changed]).validation is None
    with pytest.raises(QuadratError, match="out_of_fold"):
        quadrat.blend([model, changed], "fit")


def test_models_of_other_cuts_or_components(model, rows, small):
    totals = quadrat.train("biomass", rows[["photo", "frame", "total_g"]][:15], set=small, device="cpu")
    blended = quadrat.blend([model, totals])
    photos = rows[["photo"]]
    expected = (model.predict(photos)["total_g"] + totals.predict(photos)["total_g"]) / 2
    assert blended.predict(photos)["total_g"].to_numpy() == pytest.approx(expected, abs=0.01)
    assert "No score" in blended.card
    for others, weights, message in [
        ([totals], "fit", "same cuts"),
        (["pasture"], "equal", "frame size"),
        ([model], [1, -1], "none negative"),
    ]:
        with pytest.raises(QuadratError, match=message):
            quadrat.blend([model, *others], weights)


def test_an_export_gives_the_models_masses(run, model, network, rows, tmp_path):
    quadrat.blend([model, network]).save(tmp_path / "b")
    assert run("export", "-m", tmp_path / "b", "-o", tmp_path / "b.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "b.onnx")
    photo = Image.open(rows["photo"][3])
    photo.save(tmp_path / "photo.png")
    (masses,) = session.run(
        None, {"photo_56x112": np.asarray(photo.resize((112, 56), Image.Resampling.BICUBIC))}
    )
    assert json.loads(session.get_modelmeta().custom_metadata_map["columns"]) == GRAMS
    assert masses == pytest.approx(
        quadrat.load(tmp_path / "b").predict(tmp_path / "photo.png")[GRAMS].iloc[0], abs=0.05
    )


def test_an_export_carries_the_calibration_and_its_frame(model, rows, tmp_path):
    crops = []
    for number, name in enumerate(rows["photo"][:6]):
        crops.append(tmp_path / f"{number}.png")
        Image.open(name).crop((0, 0, 700, 500)).save(crops[-1])
    local = pd.DataFrame({"photo": crops, "total_g": 2 * rows["total_g"][:6], "frame": "42x30"})
    farm = quadrat.adapt(local, model)
    quadrat.export(farm, tmp_path / "farm.onnx")
    photo = np.asarray(Image.open(crops[0]).resize((78, 56), Image.Resampling.BICUBIC))
    (masses,) = onnxruntime.InferenceSession(tmp_path / "farm.onnx").run(None, {"photo_56x78": photo})
    assert masses[-1] == pytest.approx(farm.predict(crops[0])["total_g"][0], rel=0.05)
    assert masses[-1] > 2 * model.predict(crops[0], frame="42x30")["total_g"][0]


def test_an_export_that_disagrees_is_not_written(model, tmp_path, monkeypatch):
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *given: [1.01 * run(*given)[0]])
    with pytest.raises(QuadratError, match="Nothing was written"):
        quadrat.export(model, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
