"""What holds for a model of any task."""

import copy
import io
import pickle
import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

import quadrat
from quadrat import QuadratError


def numbers(table):
    return table.select_dtypes("number").to_numpy(float)


def test_the_saved_model_the_command_line_and_both_engines_agree(run, task):
    folder, model, truth, _ = task
    expected = model.predict(truth)
    assert list(expected.columns[:2]) == ["photo", "status"]
    assert quadrat.load(folder).predict(truth).equals(expected)
    piped = pd.read_csv(io.StringIO(run("predict", truth, "-m", folder).out))
    columns = list(expected.select_dtypes("number"))
    np.testing.assert_allclose(numbers(piped[columns]), numbers(expected))
    in_torch = quadrat.load(folder, engine="torch", device="cpu").predict(truth)
    np.testing.assert_allclose(numbers(in_torch), numbers(expected), rtol=0.01, atol=0.1)


def test_bad_photos_keep_their_rows(run, task, tmp_path):
    folder, _, truth, _ = task
    good = truth.parent / pd.read_csv(truth)["photo"][2]
    shutil.copy(good, tmp_path / f"b{good.suffix}")
    (tmp_path / "a.jpg").write_text("broken")
    (tmp_path / f"c{good.suffix}").write_bytes(good.read_bytes()[:2000])
    done = run("predict", tmp_path, "-m", folder)
    results = pd.read_csv(io.StringIO(done.out))
    assert (done.status, (results["status"] == "ok").tolist()) == (1, [False, True, False])
    assert np.isnan(numbers(results)[[0, 2]]).all()
    assert run("predict", tmp_path / "a.jpg", "-m", folder).status == 1


def test_evaluate_and_show(run, task):
    folder, model, truth, headline = task
    scores = run("evaluate", truth, "-m", folder, "--json").json
    assert scores[headline] > 0.8
    assert (scores["seen_in_training"], scores["model"]) == (0, model.label)
    assert run("evaluate", truth, "-m", folder).status == 0
    assert run("show", folder).out == model.card
    assert "## Licences" in model.card


def test_images_and_arrays_measure_as_their_files_do(task, tmp_path):
    _, model, truth, _ = task
    path = truth.parent / pd.read_csv(truth)["photo"].iloc[-1]
    image = Image.open(path).convert("RGB")
    image.save(tmp_path / "same.png")
    expected = numbers(model.predict(tmp_path / "same.png"))
    for given in (image, np.asarray(image), [np.asarray(image) / 255], np.asarray(image)[None]):
        np.testing.assert_array_equal(numbers(model.predict(given)), expected)
    model.predict(image, report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "data:image/jpeg" in page and model.label in page


def test_a_model_that_has_predicted_can_be_pickled_and_copied(task):
    _, model, truth, _ = task
    expected = model.predict(truth)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.predict(truth).equals(expected)


def test_results_name_their_model_and_validation_describes_itself(task):
    folder, model, truth, _ = task
    (label,) = set(quadrat.load(folder).predict(truth)["model"])
    assert label == model.label and label.startswith(f"{folder.name} ")
    assert isinstance(model, getattr(quadrat, f"{model.task.capitalize()}Model"))
    assert model.validation.method and isinstance(model.validation.optimistic, bool)


def test_export(task, tmp_path):
    assert quadrat.export(task[1], tmp_path / "m.onnx") < 0.05
    assert (
        onnxruntime.InferenceSession(tmp_path / "m.onnx").get_modelmeta().custom_metadata_map["card"]
        == task[1].card
    )


def test_options_and_settings_that_do_not_apply_are_refused(task):
    folder, model, truth, _ = task
    with pytest.raises(QuadratError, match="does not apply"):
        model.predict(truth, checklist=["Poa"], indices="exg")
    with pytest.raises(QuadratError, match="can change after training"):
        quadrat.load(folder, set={"backbone": "other"})


def test_a_picture_unlike_the_training_photos_is_flagged(task, tmp_path):
    _, model, truth, _ = task
    good = Image.open(truth.parent / pd.read_csv(truth)["photo"].iloc[-1])
    Image.new("RGB", good.size).save(tmp_path / "black.png")
    good.convert("L").convert("RGB").save(tmp_path / "grey.png")
    Image.merge("RGB", [good.split()[k] for k in (1, 2, 0)]).save(tmp_path / "false colour.png")
    assert model.predict(tmp_path)["status"].str.startswith("unfamiliar").all()
    assert not model.predict(truth)["status"].str.startswith("unfamiliar").any()


def test_a_users_columns_never_change_what_results_mean(task, tmp_path):
    _, model, truth, key = task
    photos = pd.DataFrame({"photo": [truth.parent / name for name in pd.read_csv(truth)["photo"]]})
    plain = quadrat.evaluate(truth, predictions=model.predict(photos))
    results = model.predict(photos.assign(count=0, score=3, urea_kg_ha=80, dm_percent=20))
    assert quadrat.evaluate(truth, predictions=results)[key] == plain[key]
    quadrat.report(results, tmp_path / "r.html")
