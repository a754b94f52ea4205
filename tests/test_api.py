"""The Python API, as a machine-learning practitioner meets it."""

import inspect

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quadrat
from quadrat import QuadratError
from quadrat.reports.pictures import short_names
from quadrat.sklearn import Embedder

FUNCTIONS = [name for name in dir(quadrat) if inspect.isfunction(getattr(quadrat, name))]


def test_dir_shows_the_api():
    assert {"load", "train", "embed", "fetch", "BiomassModel", "SpeciesModel", "CoverModel"} <= {
        *dir(quadrat)
    }


@pytest.mark.parametrize("kind", [kind for _, kind in inspect.getmembers(quadrat, inspect.isclass)])
def test_public_methods_can_be_inspected(kind):
    """Notebooks ask for signatures, which evaluates every annotation."""
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        assert name.startswith("_") or "self" in inspect.signature(method).parameters


@pytest.mark.parametrize(
    "function",
    [*(getattr(quadrat, name) for name in FUNCTIONS), quadrat.Model.predict, quadrat.Model.save, Embedder],
    ids=lambda function: function.__name__,
)
def test_every_public_function_documents_its_parameters_result_and_an_example(function):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert [name for name in signature.parameters if name != "self" and f"    {name}: " not in text] == []
    assert ">>> " in text
    assert "Returns:" in text or signature.return_annotation is None


def test_embeddings_are_a_row_per_photo(run, model, model_folder, rows, tmp_path):
    (broken := tmp_path / "broken.jpg").write_text("no photo")
    photos = [rows["photo"][0], broken, rows["photo"][1]]
    features = quadrat.embed(photos, model, size=56)
    assert features.shape == (3, 2 * 48)
    assert features.isna().all(axis="columns").tolist() == [False, True, False]
    done = run("embed", *photos, "-m", model_folder, "--size", 56, "-o", tmp_path / "f.parquet")
    stored = pd.read_parquet(tmp_path / "f.parquet").set_index("photo")
    assert done.status == 1
    np.testing.assert_array_equal(stored.drop(columns="model"), features)


def test_a_trait_is_three_lines_away(model, rows):
    pipeline = make_pipeline(Embedder(model, size=56), StandardScaler(), RidgeCV())
    folds = KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(pipeline, rows["photo"], rows["green_g"], cv=folds).mean() > 0.7


def test_the_transformer_takes_what_scikit_learn_hands_it(model, rows, tmp_path):
    embedder, few = Embedder(model, size=56), rows[:3]
    expected = embedder.fit_transform(list(few["photo"]))
    for given in (few["photo"].to_numpy(), few[["photo"]].to_numpy(), few[["photo"]], few):
        np.testing.assert_array_equal(embedder.transform(given), expected)
    np.testing.assert_array_equal(make_column_transformer((embedder, "photo")).fit_transform(few), expected)
    assert clone(embedder).set_output(transform="pandas").fit_transform(few["photo"]).columns[0] == "mean_0"
    with pytest.raises(QuadratError, match="empty file"):
        (tmp_path / "a.jpg").touch()
        embedder.transform([tmp_path / "a.jpg"])


def test_a_model_as_a_torch_module_draws_its_map(cover_model, masks):
    window = np.asarray(Image.open(masks.parent / "images/0.png"))[:64, :64]
    truth = np.asarray(Image.open(masks.parent / "masks/0.png"))[:64, :64]
    network = cover_model.to_torch()
    assert isinstance(network, torch.nn.Module)
    logits = network(torch.tensor(window))
    assert np.mean(logits.argmax(logits.shape.index(3)).numpy() == truth) > 0.85


def test_numpy_numbers_work_as_settings(cuts, small):
    settings = {"folds": np.int64(3), "alphas": np.logspace(0, 1, 2), "sizes": [np.int32(56)]}
    recipe = quadrat.train("biomass", cuts, set=small | settings).record.members[0].recipe
    assert (recipe.folds, recipe.alphas, recipe.sizes) == (3, [1.0, 10.0], [56])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((3, 40, 40), np.uint8), "height × width × 3"),
        (np.full((40, 40, 3), -1.5), "must hold 0 to 255"),
        (np.full((40, 40, 3), np.nan), "must hold 0 to 255"),
        ([3], "not 3"),
    ],
)
def test_what_is_no_picture_is_refused(model, given, message):
    with pytest.raises(QuadratError, match=message):
        model.predict(given)


def test_an_option_with_no_effect_is_refused(model, cuts):
    with pytest.raises(QuadratError, match="--target has no effect"):
        model.predict(cuts, target="2800,1500")


def test_a_built_in_model_has_a_report(run, tmp_path):
    assert run("report", "pasture", "-o", tmp_path / "r.html").status == 0
    assert "Training report" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_photos_of_one_name_are_told_apart_by_their_folders():
    names = ["farm/North/1.jpg", "farm\\South\\1.jpg", "farm/North/2.jpg"]
    assert list(short_names(names).values()) == ["North/1.jpg", "South/1.jpg", "2.jpg"]
