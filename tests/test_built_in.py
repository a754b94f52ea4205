"""The built-in models on real and synthetic photos. Downloads their backbones."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import GRAMS
from PIL import Image

import quadrat
from quadrat.biomass.data.synthetic import draw_sward


@pytest.fixture(scope="module")
def photos(data):
    return sorted(data.glob("csiro/train/*.jpg"))[::8]


@pytest.fixture(scope="module")
def exact(photos):
    return quadrat.load("pasture", device="cpu", engine="torch", precision="float32").predict(photos)


@pytest.fixture(scope="module")
def sward():
    return draw_sward({"green": 30, "dead": 10, "clover": 8}, 1.0, np.random.default_rng(0))[0]


def test_pastures_golden_answer(sward):
    """38.3 g is what benchmarks/plain_predict.py gives in float32, with none of Quadrat's code."""
    found = quadrat.load("pasture").predict(sward, cropped=True, keep_unfamiliar=True)
    assert found["total_g"][0] == pytest.approx(38.3, abs=1.5)


def test_its_card_is_honest(run):
    card = run("show", "pasture").out
    assert all(fact in card for fact in ("CC BY-SA 4.0", "Liao", "apache-2.0", "each state left out"))


def test_it_tracks_the_cut_weights(data, exact):
    assert (
        quadrat.evaluate(data / "csiro/train.csv", predictions=exact)["weighted_r2"] > 0.9
    )  # its own photos


@pytest.mark.parametrize(
    "options",
    [
        {"device": "cpu"},
        {"device": "cpu", "precision": "bf16"},
        {"device": "cpu", "engine": "torch"},
        pytest.param(
            {"device": "cuda"},
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
        ),
    ],
)
def test_every_engine_gives_the_same_answer(photos, exact, options):
    model = quadrat.load("pasture", **options)
    gaps = model.predict(photos)[GRAMS] - exact[GRAMS]
    rmse = np.array([score.rmse for score in model.validation.targets.values()]) / 47.62
    assert ((gaps**2).mean() ** 0.5 < 0.05 * rmse).all()
    assert gaps["total_g"].abs().max() < 0.1 * rmse[-1]
    assert (gaps.mean().abs() < 0.03 * rmse).all()


def test_the_competitions_own_files(run, data, tmp_path):
    assert (
        run("predict", data / "csiro/test.csv", "--format", "submission", "-o", tmp_path / "s.csv").status
        == 0
    )
    ours, sample = pd.read_csv(tmp_path / "s.csv"), pd.read_csv(data / "csiro/sample_submission.csv")
    assert (list(ours), ours["sample_id"].tolist()) == (list(sample), sample["sample_id"].tolist())


def test_a_photo_upside_down_weighs_the_same(photos, tmp_path):
    for turns in range(4):
        Image.open(photos[0]).rotate(90 * turns, expand=True).save(
            tmp_path / f"{turns}.png", compress_level=1
        )
    assert quadrat.load("pasture").predict(tmp_path)["total_g"].nunique() == 1


def test_green_cover_matches_masks_that_it_never_saw(data):
    table = pd.read_csv(data / "wheat/test.csv")[:3]
    found = quadrat.load("green-cover").predict([data / "wheat" / name for name in table["photo"]])
    drawn = [100 * np.mean(np.asarray(Image.open(data / "wheat" / name)) == 1) for name in table["mask"]]
    assert found["status"].tolist() == ["ok"] * 3
    assert found["plant_percent"].tolist() == pytest.approx(drawn, abs=8)
