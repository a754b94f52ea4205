"""Training, predicting, evaluating and storing, through the Python API."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import GRAMS

import quadrat
from quadrat import QuadratError
from quadrat.biomass.data.synthetic import write_swards


def train(table, small, **options):
    return quadrat.train("biomass", table, set=small | options.pop("set", {}), device="cpu", **options)


def test_it_learns_swards_of_known_mass(model, tmp_path):
    write_swards(tmp_path / "new.csv", visits=8, photos_per_visit=1, seed=9)
    results = model.predict(tmp_path / "new.csv")
    assert np.corrcoef(results["total_g"], results["input_total_g"])[0, 1] > 0.7  # on random weights
    assert model.validation.weighted_r2 > model.validation.predicting_the_mean.weighted_r2 + 0.2
    assert results["total_kg_ha"].to_numpy() == pytest.approx(results["total_g"] * 10 / 0.18, abs=0.1)
    for unit in ("g", "kg_ha"):
        parts = results[[f"green_{unit}", f"dead_{unit}", f"clover_{unit}"]]
        assert parts.sum(axis=1).to_numpy() == pytest.approx(results[f"total_{unit}"], abs=1e-9)


@pytest.mark.parametrize("recipe", ["ridge", "stacked-ridge"])
def test_a_folds_labels_never_reach_its_own_predictions(rows, small, recipe):
    honest = train(rows, small, recipe=recipe).out_of_fold
    scored = (honest["fold"] == 0).to_numpy()
    rows.loc[scored, ["green_g", "dead_g", "clover_g", "total_g"]] *= 7
    tampered = train(rows, small, recipe=recipe).out_of_fold
    assert tampered.loc[scored, GRAMS].equals(honest.loc[scored, GRAMS])
    assert not tampered.loc[~scored, GRAMS].equals(honest.loc[~scored, GRAMS])


@pytest.mark.parametrize(
    "ablation",
    [
        {"poolings": ["mean"]},
        {"taps": [1.0]},
        {"sizes": [28]},
        {"spaces": ["raw"]},
        {"stack_folds": [5]},
        {"reconcile": "off"},
    ],
)
def test_each_published_ablation_changes_the_answer(cuts, small, ablation):
    whole, cut_down = (
        train(cuts, small, recipe="stacked-ridge", set={"sizes": [28, 56], "folds": 2} | change).predict(
            cuts
        )[GRAMS]
        for change in ({}, ablation)
    )
    assert not whole.equals(cut_down)
    assert cut_down.min(axis=None) >= 0


def test_kg_per_hectare_trains_the_same_model(model, rows, small):
    per_hectare = rows[["photo", "date"]].assign(
        **{f"{n}_kg_ha": rows[f"{n}_g"] * 10 / 0.18 for n in ("green", "dead", "clover")}
    )
    expected = model.predict(rows[["photo"]])
    assert train(per_hectare, small, frame="30x60").predict(rows[["photo"]])[
        "total_g"
    ].to_numpy() == pytest.approx(expected["total_g"], abs=0.01)
    unframed = train(per_hectare, small).predict(rows[["photo"]])
    assert unframed["total_kg_ha"].to_numpy() == pytest.approx(expected["total_kg_ha"], abs=0.5)
    assert unframed["total_g"].isna().all()


def test_a_total_alone_and_other_components(rows, small):
    assert list(train(rows[["photo", "total_g"]], small).predict(rows[["photo"]]))[:8] == [
        "photo",
        "status",
        "total_g",
        "total_kg_ha",
        "total_g_low",
        "total_g_high",
        "visit_sd_g",
        "framing",
    ]
    weedy = rows.rename(columns={"clover_g": "weeds_g"})
    weedy.loc[::3, ["green_g", "weeds_g"]] = np.nan  # only some cuts were sorted
    results = train(weedy, small).predict(rows[["photo"]])
    assert results[["green_g", "dead_g", "weeds_g"]].sum(axis=1).to_numpy() == pytest.approx(
        results["total_g"]
    )


def test_the_users_columns_pass_through(model, rows):
    listing = pd.DataFrame(
        {"Photo": rows["photo"][:2], "Plot": ["007", "1.10"], "Rep": ["1", "2"], "status": "x"}
    )
    results = model.predict(listing)
    assert results.iloc[:, 1:5].to_dict("list") == {
        "status": ["ok"] * 2,
        "Plot": ["007", "1.10"],
        "Rep": [1, 2],
        "input_status": ["x"] * 2,
    }


def test_bad_tables_are_refused_before_any_work(rows, tmp_path):
    unusable = {"backbone": "never looked up"}
    broken = rows.astype({"dead_g": object})
    broken.loc[1, "photo"], broken.loc[4, "dead_g"] = "gone.jpg", "some"
    with pytest.raises(
        QuadratError, match=r"row 6, column 'dead_g'.*\n.*row 3, column 'photo': there is no file"
    ):
        train(broken, unusable)
    with pytest.raises(QuadratError, match="9 usable cuts"):
        train(rows[:9], unusable)


def test_a_repeated_photo_counts_once(model, rows, small, tmp_path):
    copy = rows[:1].assign(photo=shutil.copy(rows["photo"][0], tmp_path))
    with_copy = pd.concat([rows, copy])
    again = train(with_copy, small)
    assert again.validation == model.validation
    assert "the same photo" in again.data.unreadable[copy["photo"][0]]
    assert quadrat.evaluate(with_copy, model)["photos"] == len(rows)


def test_evaluate_by_hand():
    truth = pd.DataFrame(
        {"photo": ["x/a.jpg", "x/b.jpg", "x/c.jpg", "x/d.jpg"], "total_g": [10, 20, 30, 99], "frame": "50x50"}
    )
    predictions = pd.DataFrame(
        {"photo": ["c.jpg", "a.jpg", "b.jpg", "d.jpg"], "total_kg_ha": [1200, 520, 800, None]}
    )
    scores = quadrat.evaluate(truth, predictions=predictions)
    assert scores["weighted_r2"] == pytest.approx(1 - 9 / 200)
    assert scores["targets"]["total"] == pytest.approx(
        {"cuts": 3, "r2": 0.955, "rmse": 120 / 3**0.5, "bias": 40}
    )
    assert scores["unscored"] == ["x/d.jpg"]


def test_labels_that_pass_through_are_never_scored_as_predictions(model, rows):
    truth = rows[["photo", "frame"]].assign(grass_g=rows["green_g"], weeds_g=rows["dead_g"])
    truth["Total DM (g)"] = truth["grass_g"] + truth["weeds_g"]
    results = model.predict(truth)
    assert list(quadrat.evaluate(truth, predictions=results)["targets"]) == ["total"]
    assert model.predict(model.predict(rows)).columns.is_unique


def test_some_parts_are_not_scored_as_the_total(rows):
    scores = quadrat.evaluate(rows[["photo", "green_g", "clover_g"]], predictions=rows)
    assert (list(scores["targets"]), scores["weighted_r2"]) == (["green", "clover"], 1)


def test_evaluate_agrees_with_validation_and_knows_its_training_photos(model, model_folder, cuts):
    scores = quadrat.evaluate(cuts, predictions=model_folder / "out_of_fold.csv")
    assert scores["weighted_r2"] == pytest.approx(model.validation.weighted_r2, abs=1e-5)
    assert quadrat.evaluate(cuts, model)["seen_in_training"] == 24


def test_a_saved_model_opens_whole(model, model_folder, cuts):
    loaded = quadrat.load(model_folder, device="cpu")
    assert loaded.predict(cuts).drop(columns="model").equals(model.predict(cuts).drop(columns="model"))
    assert loaded.record == model.record
    pd.testing.assert_frame_equal(loaded.out_of_fold, model.out_of_fold)


def test_saving_replaces_nothing_unasked(model, tmp_path):
    model.save(tmp_path / "m")
    with pytest.raises(QuadratError, match="already holds a model"):
        model.save(tmp_path / "m")
    model.save(tmp_path / "m", overwrite=True)
    (tmp_path / "m/notes.txt").write_text("mine")
    with pytest.raises(QuadratError, match=r"other files \(notes.txt\)"):
        model.save(tmp_path / "m", overwrite=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer Quadrat"),
        ({"weights_sha256": "0"}, "damaged"),
        ({"labels": 3}, "labels"),
        ({"task": "x"}, "cannot run"),
    ],
)
def test_foreign_models_are_refused(model_folder, tmp_path, change, message):
    manifest = shutil.copytree(model_folder, tmp_path / "m") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(QuadratError, match=message):
        quadrat.load(tmp_path / "m")


def test_a_model_from_the_hub_cache_needs_no_network(model, model_folder, tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--farm"
    shutil.copytree(model_folder, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("a download"))
    assert quadrat.load("someone/farm").record == model.record


def test_estimates_never_pass_for_cuts(model, cuts, rows, small, tmp_path):
    first = model.predict(rows, output=tmp_path / "results.csv")
    again = model.predict(model.predict(tmp_path / "results.csv"))
    assert set(again.columns) == {*first.columns, "frame_cm"}  # results state the frame that they assume
    assert again["input_total_g"].tolist() == pytest.approx(pd.read_csv(cuts)["total_g"].tolist())
    for use in (
        lambda table: quadrat.adapt(table, model),
        lambda table: quadrat.evaluate(table, model),
        lambda table: quadrat.train("biomass", table, set=small),
    ):
        for table in (tmp_path / "results.csv", first):
            with pytest.raises(QuadratError, match="estimates, not weighed cuts"):
                use(table)
