"""Paddock means, growth and the farm's feed budget, against sums done by hand."""

import geopandas
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from shapely import box

import quadrat
from quadrat import QuadratError


def visit(paddock, day, totals, shared=200.0, **more):
    totals = np.array(totals, float)
    names = [f"{paddock}-{day}-{number}.jpg" for number in range(len(totals))]
    about = {"photo": names, "status": "ok", "paddock": paddock, "date": day, "visit_sd_kg_ha": shared}
    masses = {"green_kg_ha": 0.75 * totals, "dead_kg_ha": 0.25 * totals, "total_kg_ha": totals}
    low = {f"{key}_low": values - 500 for key, values in masses.items()}
    high = {f"{key}_high": values + 500 for key, values in masses.items()}
    return pd.DataFrame(about | more | masses | low | high).assign(model="pasture 0123abcd")


@pytest.fixture
def walks():
    """A table for each of three weeks. The 4 ha paddock is grazed in the second."""
    covers = {
        ("Small", 1): [1000, 1700, 2400],
        ("Big", 15): [2000, 2140, 2420],
        ("Mid", 4): [3000, 1500, 1850],
    }
    return [
        pd.concat(
            visit(name, day, [totals[week]] * 2, area_ha=area) for (name, area), totals in covers.items()
        )
        for week, day in enumerate(["2025-09-01", "2025-09-08", "2025-09-15"])
    ]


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


@pytest.mark.parametrize("option", [{"target": "2800,1500"}, {"demand": 900}])
def test_a_budget_is_refused_where_it_has_no_effect(walks, option):
    with pytest.raises(QuadratError, match="no effect without --format farm"):
        quadrat.summarise(walks, **option)


def test_days_since_grazing_are_neither_an_answer_nor_a_date():
    rested = visit("a", "2025-03-01", [1900, 2100], days_since_grazed=12, grazed_by="ewes")
    assert quadrat.summarise(rested)["total_kg_ha"].tolist() == [2000]


def test_the_farm_by_hand(walks):
    farm = quadrat.summarise([*walks, walks[0]], "farm", target="2800,1600", demand=1000)
    assert farm["date"].tolist() == ["2025-09-01", "2025-09-08", "2025-09-15"]
    assert farm["photos"].tolist() == [6, 6, 6]
    assert farm["total_kg_ha"].tolist() == [2150, 1990, 2305]
    np.testing.assert_allclose(farm["growth_kg_ha_day"], [np.nan, (100 + 15 * 20) / 16, 45])
    assert farm["growth_weeks_kg_ha_day"][2] == pytest.approx(
        (1400 + 15 * 420 + 4 * 350) / (16 * 14 + 4 * 7), abs=0.1
    )
    assert farm["days_of_feed"].tolist() == [11, 7.8, 14.1]
    assert "Mid" in farm["note"][1] and not farm["note"][2]
    assert (farm["total_kg_ha_high"] - farm["total_kg_ha"]).min() > 1.645 * 200
    reach = farm.filter(like="_day_high").iloc[2].to_numpy() - farm.filter(regex="_day$").iloc[2].to_numpy()
    assert reach[1] < 0.6 * reach[0]  # the middle walk's error cancels


@pytest.mark.parametrize(
    ("second", "more", "reason"),
    [
        (1900, {}, ""),
        (1500, {}, "fell"),
        (1500, {"grazed": "no"}, ""),
        (2100, {"grazed": "Yes"}, "grazed"),
        (2100, {"last_grazed": "2025-03-04"}, "grazed"),
        (2100, {"grazed": ["no", "4 Mar 2025"]}, "grazed"),
        (2100, {"last_grazed": "2025-02-20"}, ""),
        (2100, {"model": "calibrated 4567ef01"}, "another model"),
    ],
)
def test_what_is_no_growth(second, more, reason):
    later = visit("a", "2025-03-11", [second] * 2).assign(**more)
    row = quadrat.summarise([visit("a", "2025-03-01", [2000]), later]).iloc[1]
    assert row["growth_left_out"] == reason
    np.testing.assert_equal(row["growth_kg_ha_day"], np.nan if reason else (second - 2000) / 10)


def test_a_walk_may_take_two_days_and_miss_a_paddock():
    days = [("a", "2025-03-01"), ("b", "2025-03-02"), ("a", "2025-03-03")]
    farm = quadrat.summarise(pd.concat(visit(*day, [2000], **{"Area (acres)": 10}) for day in days), "farm")
    assert farm[["date", "area_ha"]].to_numpy().tolist() == [["2025-03-02", 8.09], ["2025-03-03", 4.05]]
    assert farm["note"].tolist() == ["", "not measured: b"]


def test_areas_are_never_guessed(walks):
    without = walks[0].drop(columns="area_ha")
    assert "counts alike" in quadrat.summarise(without, "farm")["note"][0]
    for table, message in [
        (without, "need each paddock's area"),
        (walks[0].assign(area_ha=[1, 1, 15, 15, None, None]), "area of Mid is not known"),
        (walks[0].assign(area_ha=[1, 2, 15, 15, 4, 4]), "'Small' has two areas"),
        (walks[0].rename(columns={"area_ha": "Area"}), "--column area_ha=Area"),
    ]:
        with pytest.raises(QuadratError, match=message):
            quadrat.summarise(table, "farm", demand=1000)


def test_paddocks_and_areas_come_from_folders_or_from_polygons(model, rows, tmp_path):
    for folder in ("top/2025-03-01", "Creek/2025-03-02"):
        (tmp_path / "walk" / folder).mkdir(parents=True)
        Image.open(rows["photo"][5]).save(tmp_path / "walk" / folder / "a.jpg")
    shapes = [box(500_000, 5_350_000, 500_100, 5_350_200), box(500_100, 5_350_000, 500_400, 5_350_200)]
    farm = geopandas.GeoDataFrame({"id": [7, 7], "name": ["Top", "Creek"]}, geometry=shapes, crs=32755)
    farm.to_crs(3857).to_file(polygons := tmp_path / "farm.gpkg")
    filed = model.predict(tmp_path / "walk", "paddocks", polygons=polygons)
    assert filed[["paddock", "date"]].to_numpy().tolist() == [["Creek", "2025-03-02"], ["Top", "2025-03-01"]]
    assert filed["area_ha"].tolist() == pytest.approx([6, 2], rel=0.002)

    middles = farm.centroid.to_crs(4326)
    table = rows[["photo"]][:3].assign(latitude=middles.y[0], longitude=[middles.x[1], middles.x[0], 148])
    results = model.predict(table, polygons=polygons)
    assert results["paddock"].tolist() == ["Creek", "Top", ""]
    cover = np.average(results["total_kg_ha"][:2], weights=[3, 1])
    for summary in (
        quadrat.summarise(results, "farm"),
        quadrat.summarise(model.predict(table), "farm", polygons=polygons),
    ):
        assert summary["total_kg_ha"].tolist() == pytest.approx([cover], abs=0.2)
        assert summary["note"][0] == "1 photo left out"


def test_the_report_tells_the_season(walks, tmp_path):
    quadrat.report(pd.concat(walks), tmp_path / "r.html", target="2800,1600", demand=1000)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    expected = [
        "<b>2,305</b>",
        "3 paddocks and 6 photos",
        "<b>14</b>days of feed",
        "Cover over time",
        "Mid · <time>2025-09-08</time>",
    ]
    assert [text for text in expected if text not in page] == []


def test_a_users_headers_and_columns_keep_their_meaning():
    results = visit("1", "2025-03-01", [1000, 3000], farm=["A", "B"], urea_kg_ha=80, score=3)
    summary = quadrat.summarise(results.rename(columns={"paddock": "Paddock No", "date": "Date sampled"}))
    assert summary[["paddock", "date"]].to_numpy().tolist() == [["A/1", "2025-03-01"], ["B/1", "2025-03-01"]]
    assert [key for key in summary if key.endswith("_percent")] == ["green_percent", "dead_percent"]


def test_a_date_that_the_report_cannot_read_stops_the_run_at_once(run, model_folder, rows, tmp_path):
    rows[["photo"]].assign(date="03/04/2025").to_csv(tmp_path / "t.csv", index=False)
    done = run("predict", tmp_path / "t.csv", "-m", model_folder, "--report", tmp_path / "r.html")
    assert (done.status, done.out) == (2, "") and "day/month" in done.err
