"""Intervals, unfamiliar photos, field readings and calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import GRAMS
from PIL import Image, ImageFilter

import quadrat
from quadrat import QuadratError
from quadrat.biomass.corrections.intervals import fit_intervals
from quadrat.biomass.data.synthetic import write_swards


@pytest.fixture
def sward(rows):
    return Image.open(rows["photo"][5])


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """New synthetic cuts that weigh half as much again as they look."""
    write_swards(table := tmp_path_factory.mktemp("local") / "cuts.csv", visits=6, photos_per_visit=3, seed=7)
    rows = pd.read_csv(table)
    return rows[["date", "frame"]].assign(
        photo=[str(table.parent / name) for name in rows["photo"]], total_g=1.5 * rows["total_g"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_intervals_cover_nine_in_ten_of_light_and_of_heavy_cuts(seed):
    rng = np.random.default_rng(seed)
    predicted = rng.uniform(20, 200, (4000, 1))
    measured = predicted + rng.normal(0, np.sqrt(predicted + 11))
    intervals = fit_intervals(measured[:1000], predicted[None, :1000], np.arange(1000) // 5)
    low, high, _ = intervals.spread(predicted[1000:], np.zeros(3000))
    inside, heavy = (low <= measured[1000:]) & (measured[1000:] <= high), predicted[1000:] > 110
    assert [inside[heavy].mean(), inside[~heavy].mean()] == pytest.approx([0.9, 0.9], abs=0.035)


def test_every_estimate_lies_in_an_interval_that_grows_with_it(model, cuts):
    results = model.predict(cuts).sort_values("total_g")
    for name in (key.replace("_g", "_kg_ha") for key in GRAMS):
        assert results[name].between(results[f"{name}_low"], results[f"{name}_high"]).all()
    assert (results["total_kg_ha_high"] - results["total_kg_ha_low"]).diff().min() > -0.2


def test_unfamiliar_photos_get_no_number_and_stay_out_of_means(run, model, model_folder, sward, tmp_path):
    sward.save(tmp_path / "a.png")
    Image.new("RGB", sward.size).save(tmp_path / "black.png")
    sward.filter(ImageFilter.GaussianBlur(60)).save(tmp_path / "blurred.png")
    Image.merge("RGB", [sward.split()[k] for k in (1, 2, 0)]).save(tmp_path / "false colour.png")
    sward.convert("L").convert("RGB").save(tmp_path / "grey.png")
    results = model.predict(tmp_path)
    assert results["status"].str.startswith("unfamiliar").tolist() == [False, True, True, True, True]
    assert results["total_g"].isna().tolist() == [False, True, True, True, True]
    kept = model.predict(tmp_path, keep_unfamiliar=True)
    (visit,) = quadrat.summarise(kept).to_dict("records")
    assert kept["total_g"].notna().all()
    assert (visit["photos"], visit["left_out"]) == (1, 4)
    assert visit["total_kg_ha"] == pytest.approx(results["total_kg_ha"][0], abs=0.1)
    assert run("predict", tmp_path, "-m", model_folder).status == 1


def test_a_cut_out_photo_is_not_weighed_by_what_lies_beneath(model, sward):
    cut_out = sward.convert("RGBA")
    whole = model.predict(cut_out)
    cut_out.putalpha(Image.linear_gradient("L").resize(sward.size).point(lambda level: 255 * (level > 60)))
    assert whole["status"][0] == "ok" and "transparent" in model.predict(cut_out)["status"][0]


def test_a_mass_beyond_the_training_range_is_flagged(model, rows):
    assert model.data.total_range == pytest.approx(rows["total_g"].agg(["min", "max"]) / 0.018)
    narrow = model.data.model_copy(update={"total_range": [2000.0, 3000.0]})
    results = replace(model, record=model.record.model_copy(update={"data": narrow})).predict(rows)
    inside = results["total_kg_ha"].between(2000, 3000)
    assert 0 < inside.mean() < 1 and inside.equals(results["status"] == "ok")
    assert set(results["status"][~inside]) == {"outside range: the model learned from 2000 to 3000 kg/ha"}


def test_heights_add_what_the_photo_cannot_show(rows, small, tmp_path):
    density = np.random.default_rng(0).uniform(0.5, 2, len(rows))
    totals = rows["total_g"] * density
    table = rows[["photo", "date", "frame"]].assign(total_g=totals, height_cm=totals / 5)
    quadrat.train("biomass", table, set=small, device="cpu").save(tmp_path / "m")
    model = quadrat.load(tmp_path / "m")
    (score,) = model.record.meters
    assert score.weighted_r2 > 0.8 > 0.6 > score.photo_alone
    asked = pd.DataFrame({"photo": rows["photo"][0], "height_cm": [5, None, 20]})
    results = model.predict(asked)
    assert results["readings_used"].tolist() == ["height", "", "height"]
    assert results["total_g"][1] == model.predict(rows["photo"][0])["total_g"][0]
    assert results["total_g"][2] > 2 * results["total_g"][0]
    by_ruler = model.predict(asked.rename(columns={"height_cm": "ruler_height_cm"}))
    assert by_ruler["total_g"].nunique() == 1


def test_six_totals_calibrate_a_model(run, model, model_folder, local, tmp_path):
    local[::3].to_csv(tmp_path / "cuts.csv", index=False)
    done = run("adapt", tmp_path / "cuts.csv", "-m", model_folder, "-o", tmp_path / "farm")
    assert done.status == 0 and "before calibration" in done.out
    farm, others = quadrat.load(tmp_path / "farm"), local.drop(local.index[::3])
    before, after = (quadrat.evaluate(others, one)["targets"]["total"] for one in (model, farm))
    assert abs(after["bias"]) < 0.2 * abs(before["bias"]) and after["rmse"] < 0.75 * before["rmse"]
    assert farm.calibration_helped and model.calibration_helped is None
    check = farm.calibration_cuts
    rmse = [np.sqrt(np.mean((check[when] - check["measured"]) ** 2)) for when in ("before", "after")]
    assert rmse == pytest.approx(farm.calibration_errors, abs=0.1)
    results = farm.predict(others)
    np.testing.assert_allclose(results[GRAMS[:3]].sum(axis=1), results["total_g"], atol=0.01)
    assert len(quadrat.adapt(others, farm).record.calibration.digests) == len(local)
    with pytest.raises(QuadratError, match="already calibrated"):
        quadrat.adapt(local, farm)
    with pytest.raises(QuadratError, match="4 usable cuts"):
        quadrat.adapt(local[:4], model)


@pytest.fixture(scope="module")
def with_heights(cuts, small):
    rows = pd.read_csv(cuts)
    table = rows[["date", "frame"]].assign(photo=[str(cuts.parent / name) for name in rows["photo"]])
    totals = rows["total_g"] * np.random.default_rng(0).uniform(0.5, 2, len(rows))
    return quadrat.train(
        "biomass", table.assign(total_g=totals, height_cm=totals / 5), set=small, device="cpu"
    )


def test_a_height_counts_in_any_unit_and_an_impossible_one_not_at_all(with_heights, rows):
    asked = pd.DataFrame(
        {"photo": rows["photo"][0], "height_cm": [10, 0, 900, None], "paddock": list("abcd")}
    )
    results = with_heights.predict(asked)
    assert results["status"].str.contains("cm is not used").tolist() == [False, True, True, False]
    means = quadrat.summarise(results)["total_kg_ha"]
    assert means[0] != means[1] == means[2] == means[3]
    in_mm = with_heights.predict(asked[["photo"]].assign(height_mm=100, ndvi_date="2025-03-01"))
    assert in_mm["total_g"][0] == results["total_g"][0]


def test_a_blend_claims_no_member_s_score_with_heights(with_heights, cuts, small):
    assert "With height" in with_heights.card
    other = quadrat.train("biomass", cuts, set=small | {"seed": 1}, device="cpu")
    assert "With height" not in quadrat.blend([with_heights, other]).card


def test_a_height_that_contradicts_the_photo_is_set_aside(with_heights, rows):
    intervals = with_heights.corrections.intervals
    sure = replace(intervals, low=intervals.low / 4, high=intervals.high / 4)
    model = replace(with_heights, corrections=replace(with_heights.corrections, intervals=sure))
    asked = pd.DataFrame({"photo": rows["photo"][0], "height_cm": [40, None]})
    believed, doubted = with_heights.predict(asked), model.predict(asked)
    assert believed["readings_used"][0] == "height" and "learned heights" in believed["status"][0]
    assert "contradicts the photo" in doubted["status"][0] and doubted["total_g"].nunique() == 1


def test_a_calibration_learns_another_meter_without_complaint(with_heights, local, capsys):
    ruled = local.assign(ruler_height_cm=local["total_g"] / 3)
    farm = quadrat.adapt(ruled, with_heights)
    assert "not used" not in capsys.readouterr().err
    assert farm.height_columns == ["height_cm", "ruler_height_cm"]
    asked = pd.DataFrame({"photo": local["photo"][0], "ruler_height_cm": [15, 40, 0, None]})
    short, tall, slip, none = farm.predict(asked)["total_g"]
    assert short < tall and slip == none


def test_a_calibration_that_does_harm_says_so(model, local):
    estimates = model.predict(local)["total_g"].to_numpy()
    # Neighbouring dates err in opposite ways, so each misleads the next.
    farm = quadrat.adapt(local[:12].assign(total_g=estimates[:12] * np.repeat([1.3, 0.7] * 2, 3)), model)
    assert farm.calibration_helped is False and "did not help" in farm.score_sheet.headline


def test_cuts_with_heights_also_correct_photos_without(with_heights, local):
    local = local.assign(total_g=1.5 * local["total_g"], height_cm=local["total_g"] * 1.5 / 5)
    farm, others = quadrat.adapt(local[::2], with_heights), local[1::2].drop(columns="height_cm")
    before, after = (
        quadrat.evaluate(others, one)["targets"]["total"]["rmse"] for one in (with_heights, farm)
    )
    assert after < 0.6 * before


def test_cuts_of_one_day_narrow_no_interval_and_odd_weights_are_questioned(model, local):
    exact = local.assign(date="2025-03-01", total_g=model.predict(local)["total_g"].to_numpy())
    farm = quadrat.adapt(exact, model)
    assert farm.corrections.intervals.shared == model.corrections.intervals.shared
    assert "optimistic" in farm.score_sheet.headline
    for factors, message in [(4, "dry weights"), ([10] + [1] * 17, r"row 2\) is far out of line")]:
        odd = exact.assign(total_g=exact["total_g"] * factors)
        with pytest.raises(QuadratError, match=f"{message}.*--column total_dry_g=total_g"):
            quadrat.adapt(odd, model)
    assert quadrat.adapt(odd, model, columns={"total_dry_g": "total_g"}).record.calibration
