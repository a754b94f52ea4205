"""Shares that can be published: inside the frame, corrected by points, pooled by plot, and over time."""

import re

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from drawing import COVER, draw_cover, write_mosaic
from PIL import Image

import quadrat
from quadrat.cover.outputs.history import diversity
from quadrat.cover.points.correction import Corrector, Sample
from quadrat.io.photos.outline import Outline

NAMES = np.array(list(COVER))
GOOD, USELESS = np.array([[0.93, 0.07], [0.1, 0.9]]), np.array([[0.3, 0.7], [0.35, 0.65]])


def sample(rng, shares, really, points):
    """`really` is what each mapped class is."""
    mapped = rng.choice(2, points, p=shares)
    return Sample(shares, mapped, (rng.random(points) < really[mapped, 1]).astype(int))


@pytest.mark.parametrize(("really", "most_width"), [(GOOD, 0.7), (USELESS, 1.05)])
def test_corrected_shares_are_unbiased_and_their_intervals_cover(really, most_width):
    rng, shares = np.random.default_rng(0), np.array([0.6, 0.4])
    truth = (shares @ really)[1]
    samples = [[sample(rng, shares, really, 60)] for _ in range(1500)]
    estimates = [Corrector(one, 2).estimate(one) for one in samples]
    found, low, high = np.array([(each.shares[1], each.low[1], each.high[1]) for each in estimates]).T
    assert abs(found.mean() - truth) < 3 * found.std() / np.sqrt(len(found))
    assert 0.86 < np.mean((low <= truth) & (truth <= high)) < 0.94
    assert np.mean(high - low) < most_width * 2 * 1.645 * np.sqrt(truth * (1 - truth) / 60)


@pytest.mark.parametrize(("checked", "points"), [(20, 1), (20, 4), (6, 25)])
def test_a_groups_interval_covers_its_mean_though_some_photos_have_no_points(checked, points):
    rng = np.random.default_rng(1)
    shares = rng.dirichlet([4, 3], 20)
    reallies = [GOOD + rng.uniform(-0.06, 0.1) * np.array([-1, 1]) for _ in shares]
    truth = np.mean([(share @ really)[1] for share, really in zip(shares, reallies, strict=True)])
    covered = []
    for _ in range(300):
        counts = rng.permutation([points] * checked + [0] * (20 - checked))
        group = [sample(rng, *each) for each in zip(shares, reallies, counts, strict=True)]
        estimate = Corrector(group, 2).estimate(group)
        covered.append(estimate.low[1] <= truth <= estimate.high[1])
    assert 0.85 <= np.mean(covered) <= 0.97


def test_points_correct_a_wrong_map_for_polygons_and_survive_a_rerun(cover_model, tmp_path):
    image, mask = draw_cover(7, (300, 200))
    mosaic, truth = write_mosaic(tmp_path / "a.tif", image), np.minimum(mask, 1)  # its water is plants
    halves = [shapely.box(500_000 + left, 6e6 - 4, 500_003 + left, 6e6) for left in (0, 3)]
    geopandas.GeoDataFrame({"plot": ["3,2", "B"]}, geometry=halves, crs=32755).to_file(tmp_path / "p.gpkg")
    points = quadrat.points(mosaic, 150, polygons=tmp_path / "p.gpkg", seed=0)
    points["class"] = NAMES[truth[points["y"], points["x"]]]
    options = {"polygons": tmp_path / "p.gpkg", "points": points}
    results = cover_model.predict(mosaic, report=tmp_path / "r.html", **options)
    assert results["points"].tolist() == [150, 150]
    for row, half in zip(results.itertuples(), np.hsplit(truth, 2), strict=True):
        assert row.plant_percent == pytest.approx(100 * half.mean(), abs=3)
        assert row.plant_percent_low < row.plant_percent < row.plant_percent_high < row.plant_percent_low + 10
        assert row.plant_percent_on_map < row.plant_percent - 10
        assert row.plant_m2 == pytest.approx(row.area_m2 * row.plant_percent / 100, rel=1e-4)
    assert "3,2" in (tmp_path / "r.html").read_text(encoding="utf-8")
    first, again = (cover_model.predict(mosaic, **options) for _ in range(2))
    pd.testing.assert_frame_equal(first, again)


def test_only_the_inside_of_a_slanted_frame_counts_and_its_map_lies_over_the_photo(cover_model, tmp_path):
    ground = np.zeros((100, 100), np.uint8)
    ground[:50] = 1  # the far half, which has fewer pixels in the photo
    corners = [(60, 20), (140, 20), (180, 130), (20, 130)]
    classes = Outline.of(corners).laid_back(ground, np.full((150, 200), 2, np.uint8))
    Image.fromarray(np.array(list(COVER.values()), np.uint8)[classes]).save(tmp_path / "a.png")
    cells = dict(zip(["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"], np.ravel(corners), strict=True))
    table = pd.DataFrame([{"photo": tmp_path / "a.png", **cells}])
    row = cover_model.predict(table, maps=tmp_path / "maps").iloc[0]
    assert (row["framing"], row["x3"], row["y3"]) == ("corners", 180, 130)
    assert row["plant_percent"] == pytest.approx(50, abs=3)
    assert row["water_percent"] < 2
    assert np.mean(np.asarray(Image.open(row["map"])) == np.where(classes == 2, 255, classes)) > 0.96
    Image.fromarray(np.where(classes == 2, 0, classes).astype(np.uint8)).save(tmp_path / "mask.png")
    assert quadrat.evaluate(table.assign(mask=tmp_path / "mask.png"), cover_model)["accuracy"] > 0.93


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Two plots in two years, with two photos of each visit; and each photo's true plant share."""
    folder, rows = tmp_path_factory.mktemp("survey"), []
    for number in range(8):
        image, mask = draw_cover(100 + number)
        image.save(path := folder / f"{number}.png")
        date = f"{2024 - number // 2 % 2}-06-01"
        rows.append((path, "AB"[number // 4], date, 100 * np.mean(np.asarray(mask) == 1)))
    return pd.DataFrame(rows, columns=["photo", "plot", "date", "truth"])


def test_change_is_each_plots_later_mean_less_its_earlier(cover_model, survey, tmp_path):
    photos = survey.drop(columns="truth")
    change = cover_model.predict(photos, "change", report=tmp_path / "r.html").set_index("plot")
    means = survey.pivot_table("truth", "plot", "date")
    assert change["plant_change"].tolist() == pytest.approx(
        means["2024-06-01"] - means["2023-06-01"], abs=1.5
    )
    assert (change["from"]["A"], change["days"]["A"]) == ("2023-06-01", 366)
    years = [cover_model.predict(rows) for _, rows in photos.groupby("date")]
    assert quadrat.summarise(years, "change")["plant_change"].tolist() == change["plant_change"].tolist()
    assert quadrat.summarise(years)["photos"].tolist() == [2] * 4
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.search("Plots over time.*leaving out soil, water.*richness.*Shannon", page, re.DOTALL)


def test_a_report_says_which_map_is_missing(cover_model, survey, tmp_path):
    results = cover_model.predict(survey[:2], maps=tmp_path / "maps")
    (tmp_path / "maps/1.png").unlink()
    quadrat.report(results, tmp_path / "r.html")
    assert re.findall(r"(\d.png) was not found", (tmp_path / "r.html").read_text(encoding="utf-8")) == [
        "1.png"
    ]


def test_diversity_ignores_specks():
    assert diversity(np.array([0.2, 0.2, 0.2, 0.001])) == (3, pytest.approx(np.log(3)))
    assert diversity(np.array([0.0, 0.001])) == (0, 0)


def test_the_intervals_of_two_classes_mirror_each_other():
    rng = np.random.default_rng(0)
    for _ in range(300):
        samples = []
        for share in rng.choice([0.002, 0.02, 0.5], 3):
            mapped = (rng.random(20) < 3 * share).astype(np.int64)
            samples.append(Sample(np.array([1 - share, share]), mapped, mapped * (rng.random(20) < 0.5)))
        estimate = Corrector(samples, 2).estimate(samples[:1])
        assert estimate.low == pytest.approx(1 - estimate.high[::-1])
