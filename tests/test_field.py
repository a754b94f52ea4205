"""Intervals, unfamiliar photos, readings, corners, frames and calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import GRAMS
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import quadrat
from quadrat import QuadratError
from quadrat.biomass.corrections.intervals import fit_band
from quadrat.biomass.data.synthetic import write_swards
from quadrat.io.outline import Outline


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
    low, high = fit_band(measured[:1000], predicted[None, :1000], np.arange(1000) // 5).around(
        predicted[1000:]
    )
    inside, heavy = (low <= measured[1000:]) & (measured[1000:] <= high), predicted[1000:] > 110
    assert [inside[heavy].mean(), inside[~heavy].mean()] == pytest.approx([0.9, 0.9], abs=0.035)


def test_every_estimate_lies_in_an_interval_that_grows_with_it(model, cuts):
    results = model.predict(cuts).sort_values("total_g")
    for name in (own.replace("_g", "_kg_ha") for own in GRAMS):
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


def test_a_mass_beyond_the_training_range_is_flagged(model, rows):
    assert model.data.total_range == pytest.approx(rows["total_g"].agg(["min", "max"]) / 0.018)
    narrow = model.data.model_copy(update={"total_range": [2000.0, 3000.0]})
    results = replace(model, record=model.record.model_copy(update={"data": narrow})).predict(rows)
    inside = results["total_kg_ha"].between(2000, 3000)
    assert 0 < inside.mean() < 1 and inside.equals(results["status"] == "ok")
    assert set(results["status"][~inside]) == {"outside range: the model learned from 2000 to 3000 kg/ha"}


def test_a_turned_photo_gives_the_same_answer(model, sward, tmp_path):
    for turns in range(4):
        sward.rotate(90 * turns, expand=True).save(tmp_path / f"{turns}.png")
    assert np.ptp(model.predict(tmp_path)[GRAMS].to_numpy(), axis=0).max() == 0


def test_corners_undo_perspective(model, sward, tmp_path):
    import cv2

    corners = np.float32([[260, 180], [1330, 260], [1390, 840], [170, 760]])
    warp = cv2.getPerspectiveTransform(np.float32([[0, 0], [1000, 0], [1000, 500], [0, 500]]), corners)
    slanted = cv2.warpPerspective(np.asarray(sward), warp, (1600, 1200), flags=cv2.INTER_LANCZOS4)
    Image.fromarray(slanted).save(tmp_path / "slanted.png")
    sward.save(tmp_path / "straight.png")
    named = {f"{axis}{n + 1}": corners[[2, 0, 1, 3][n], k] for n in range(4) for k, axis in enumerate("xy")}
    table = pd.DataFrame([{"photo": tmp_path / "slanted.png"} | named, {"photo": tmp_path / "straight.png"}])
    results = model.predict(table)
    assert results["status"].tolist() == ["ok", "ok"]
    assert results["total_g"][0] == pytest.approx(results["total_g"][1], rel=0.05)
    assert "outside the photo" in model.predict(table.assign(x1=[1700, None]))["status"][0]
    with pytest.raises(QuadratError, match=r"row 2.*eight numbers"):
        model.predict(table.assign(x1=None))


@given(st.permutations([(10, 20), (300, 5), (320, 200), (0, 170)]))
def test_corners_may_come_in_any_order(corners):
    assert Outline.of(corners, 2.0).corners == ((10, 20), (300, 5), (320, 200), (0, 170))


def test_another_frame_is_tiled_at_the_learned_scale(model, sward, tmp_path):
    sward.save(tmp_path / "one.png")
    Image.fromarray(np.tile(sward, (1, 2, 1))).save(tmp_path / "two.png")
    one, two = model.predict(tmp_path / "one.png"), model.predict(tmp_path / "two.png", frame="120x30")
    assert two["total_g"][0] == pytest.approx(2 * one["total_g"][0], rel=0.05)
    assert two["total_kg_ha"][0] == pytest.approx(one["total_kg_ha"][0], rel=0.05)
    assert model.predict(tmp_path / "two.png")["status"][0].startswith("centre only")


def test_the_map_is_bright_where_the_mass_is(model, rows, tmp_path):
    light, heavy = (np.asarray(Image.open(own)) for own in rows.sort_values("total_g")["photo"].iloc[[0, -1]])
    Image.fromarray(np.hstack([light[:, :500], heavy[:, :500]])).save(tmp_path / "half.png")
    model.predict(tmp_path / "half.png", maps=tmp_path / "maps", keep_unfamiliar=True)
    heat = np.asarray(Image.open(tmp_path / "maps/half.jpg"), float)[480:880, :, 1]
    assert heat[:, 500:].mean() > heat[:, :400].mean() + 20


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
    before, after = (quadrat.evaluate(others, own)["targets"]["total"] for own in (model, farm))
    assert abs(after["bias"]) < 0.2 * abs(before["bias"]) and after["rmse"] < 0.75 * before["rmse"]
    results = farm.predict(others)
    np.testing.assert_allclose(results[GRAMS[:3]].sum(axis=1), results["total_g"], atol=0.01)
    assert len(quadrat.adapt(others, farm).record.calibration.digests) == len(local)
    with pytest.raises(QuadratError, match="already calibrated"):
        quadrat.adapt(local, farm)
    with pytest.raises(QuadratError, match="4 usable cuts"):
        quadrat.adapt(local[:4], model)


def visit(paddock, day, totals, shared=200.0):
    totals = np.array(totals, float)
    about = {"photo": "a.jpg", "status": "ok", "paddock": paddock, "date": day, "visit_sd_kg_ha": shared}
    masses = {"green_kg_ha": 0.75 * totals, "dead_kg_ha": 0.25 * totals, "total_kg_ha": totals}
    ends = {
        f"{key}_{end}": own + by for key, own in masses.items() for end, by in [("low", -500), ("high", 500)]
    }
    return pd.DataFrame(about | masses | ends)


def test_paddock_means_composition_and_growth():
    visits = [visit("north ", "2025-03-11", [2400, 2600]), visit("North", "2025-03-01", [1900, 2000, 2100])]
    summary = quadrat.summarise(pd.concat([*visits, visit("South", "2025-03-11", [1000])]))
    assert summary["total_kg_ha"].tolist() == [2000, 2500, 1000]
    assert summary["green_percent"].tolist() == [75] * 3
    np.testing.assert_array_equal(summary["growth_kg_ha_day"], [np.nan, 50, np.nan])


def test_more_photos_never_average_away_the_error_that_a_visit_shares():
    few, many = (quadrat.summarise(visit("a", "2025-03-01", [1900, 2100] * n)).iloc[0] for n in (2, 2000))
    assert many["total_kg_ha_high"] - 2000 == pytest.approx(1.645 * 200, abs=1)
    assert few["total_kg_ha_high"] > many["total_kg_ha_high"] + 50


def test_paddocks_come_from_subfolders_or_from_polygons(model, sward, rows, tmp_path):
    import geopandas
    from shapely import box

    for folder in ("East/2025-03-01", "West/2025-03-02"):
        (tmp_path / folder).mkdir(parents=True)
        sward.save(tmp_path / folder / "a.jpg")
    filed = model.predict(tmp_path, "paddocks")
    assert filed[["paddock", "date"]].to_numpy().tolist() == [["East", "2025-03-01"], ["West", "2025-03-02"]]
    shapes = [box(147, -42, 147.01, -41.99), box(147.01, -42, 147.02, -41.99)]
    farm = geopandas.GeoDataFrame({"name": ["Top", "Creek"]}, geometry=shapes, crs=4326)
    farm.to_crs(32755).to_file(tmp_path / "farm.gpkg")
    table = rows[["photo"]][:3].assign(latitude=-41.995, longitude=[147.015, 147.005, 148])
    assert model.predict(table, polygons=tmp_path / "farm.gpkg")["paddock"].tolist() == ["Creek", "Top", ""]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["N/14-10-2024", "S/14-10-2024"], [["N", "2024-10-14"], ["S", "2024-10-14"]]),
        (["farm/20241014/N", "farm/3 Nov 2024/S"], [["N", "2024-10-14"], ["S", "2024-11-03"]]),
        (["N/100APPLE", "S/100APPLE"], [["N/100APPLE", ""], ["S/100APPLE", ""]]),
        (["N/03-04-2024", "S/03-04-2024"], [["N/03-04-2024", ""], ["S/03-04-2024", ""]]),
    ],
)
def test_folders_of_two_paddocks_are_never_merged(folders, expected):
    results = visit("", "", [1, 2]).drop(columns=["paddock", "date"])
    summary = quadrat.summarise(results.assign(photo=[f"{own}/a.jpg" for own in folders]))
    assert summary[["paddock", "date"]].fillna("").to_numpy().tolist() == expected


def test_a_users_own_headers_and_columns_keep_their_meaning(tmp_path):
    results = visit("1", "2025-03-01", [1000, 3000]).assign(farm=["A", "B"], urea_kg_ha=80, score=3)
    results = results.rename(columns={"paddock": "Paddock No", "date": "Date sampled"})
    summary = quadrat.summarise(results)
    assert summary[["paddock", "date"]].to_numpy().tolist() == [["A/1", "2025-03-01"], ["B/1", "2025-03-01"]]
    assert [key for key in summary if key.endswith("_percent")] == ["green_percent", "dead_percent"]
    quadrat.report(results, tmp_path / "r.html")
    assert "Feed wedge" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_date_that_the_report_cannot_read_stops_the_run_at_once(run, model_folder, rows, tmp_path):
    rows[["photo"]].assign(date="03/04/2025").to_csv(tmp_path / "t.csv", index=False)
    done = run("predict", tmp_path / "t.csv", "-m", model_folder, "--report", tmp_path / "r.html")
    assert (done.status, done.out) == (2, "") and "day/month" in done.err


def test_corners_of_another_shape_fit_only_if_a_slant_explains_it():
    assert not Outline.of([(0, 0), (500, 0), (500, 300), (0, 300)], 70 / 30).fits
    assert Outline.of([(60, 0), (640, 0), (700, 210), (0, 210)], 70 / 30).fits


@pytest.fixture(scope="module")
def with_heights(cuts, small):
    rows = pd.read_csv(cuts)
    table = rows[["date", "frame"]].assign(photo=[str(cuts.parent / name) for name in rows["photo"]])
    totals = rows["total_g"] * np.random.default_rng(0).uniform(0.5, 2, len(rows))
    return quadrat.train(
        "biomass", table.assign(total_g=totals, height_cm=totals / 5), set=small, device="cpu"
    )


def test_a_height_counts_in_any_unit_and_is_flagged_beyond_those_learned(with_heights, rows):
    asked = pd.DataFrame({"photo": rows["photo"][0], "height_cm": [10, 0, 900]})
    results = with_heights.predict(asked)
    assert results["status"].str.contains("learned heights").tolist() == [False, True, True]
    in_mm = with_heights.predict(asked[["photo"]].assign(height_mm=100, ndvi_date="2025-03-01"))
    assert in_mm["total_g"][0] == results["total_g"][0]


def test_cuts_with_heights_also_correct_photos_without(with_heights, local):
    local = local.assign(total_g=1.5 * local["total_g"], height_cm=local["total_g"] * 1.5 / 5)
    farm, others = quadrat.adapt(local[::2], with_heights), local[1::2].drop(columns="height_cm")
    before, after = (
        quadrat.evaluate(others, own)["targets"]["total"]["rmse"] for own in (with_heights, farm)
    )
    assert after < 0.6 * before


def test_cuts_of_one_day_narrow_no_interval_and_odd_weights_are_questioned(model, local, capsys):
    exact = local.assign(date="2025-03-01", total_g=model.predict(local)["total_g"].to_numpy())
    farm = quadrat.adapt(exact, model)
    assert farm.field.band.shared == model.field.band.shared and "optimistic" in farm.score_sheet.headline
    assert "Check" not in capsys.readouterr().err
    quadrat.adapt(exact.assign(total_g=exact["total_g"] * ([20] + [4] * 17)), model)
    warnings = capsys.readouterr().err
    assert "dry weights" in warnings and warnings.count("out of line") == 1
