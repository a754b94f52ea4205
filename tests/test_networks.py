import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import GRAMS, TINY, as_options
from PIL import Image
from safetensors.numpy import load_file
from torchvision.transforms.v2 import functional as v2

import quadrat
from quadrat import QuadratError
from quadrat.biomass.data.targets import CSIRO
from quadrat.biomass.methods.networks.heads import Heads, derivation
from quadrat.biomass.methods.networks.learner import MassLearner, Truth
from quadrat.biomass.methods.networks.views import View, Views, draw_view
from quadrat.biomass.recipe import load_recipe
from quadrat.vision.backbone import Backbone
from quadrat.vision.backbone_spec import resolve_backbone
from quadrat.vision.tiling import Tiling

RECIPES = ["strips", "film", "tile-sum"]
ON_TORCH = {"device": "cpu", "engine": "torch"}


@pytest.fixture
def tiny(backbones):
    shrunk = {"size": 28, "frozen_epochs": 1, "epochs": 2, "folds": 2, "batch_size": 6, "accumulate": 1}
    return shrunk | {"backbone": backbones["dinov2"], "precision": "float32"}


def train(table, recipe, settings, **options):
    return quadrat.train("biomass", table, recipe=recipe, set=settings, **ON_TORCH | options)


def learner_of(tiny, name, **settings):
    """A learner on six random photos whose masses are all (10, 4, 6, 16, 20)."""
    recipe = load_recipe(name, tiny | {"dropout": 0.0} | settings)
    tiling = Tiling(rows=recipe.rows, columns=recipe.columns, size=28, shape=2.0)
    tiles = list(np.random.default_rng(0).integers(0, 255, (6, tiling.count, 28, 28, 3), np.uint8))
    views = Views(tiles, tiling, Backbone(resolve_backbone(recipe.backbone), 28), recipe.pooling, 10**8)
    torch.manual_seed(0)
    return MassLearner(
        views, Truth(CSIRO, np.tile([10.0, 4, 6, 16, 20], (6, 1)), np.arange(6.0)), range(6), recipe
    )


@pytest.mark.parametrize(("recipe", "family"), [*zip(RECIPES, TINY, strict=True), ("strips", "dinov3")])
def test_each_recipe_and_each_architecture(cuts, tiny, backbones, tmp_path, recipe, family):
    model = train(cuts, recipe, tiny | {"backbone": backbones[family]})
    model.save(tmp_path / "m")
    converted = quadrat.load(tmp_path / "m", device="cpu").predict(cuts)[GRAMS]
    assert converted.to_numpy() == pytest.approx(model.predict(cuts)[GRAMS].to_numpy(), abs=0.02)
    assert converted[GRAMS[:3]].sum(axis=1).to_numpy() == pytest.approx(converted["total_g"])
    assert converted["total_g"].nunique() > 20
    assert pd.read_csv(tmp_path / "m/training_log.csv").groupby("network").size().tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
        ),
    ],
)
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_small_set_can_be_overfitted(rows, tiny, tmp_path, recipe, device):
    # Patterns that say nothing of their weights, and that even random weights can tell apart.
    for row, pattern in enumerate(np.random.default_rng(0).integers(0, 255, (10, 2, 4, 3), np.uint8)):
        rows.loc[row, "photo"] = str(tmp_path / f"{row}.png")
        Image.fromarray(np.tile(pattern, (4, 4, 1))).resize((224, 112), Image.Resampling.NEAREST).save(
            rows["photo"][row]
        )
    plain = {
        "flips": [],
        "colour": 0.0,
        "slide": 0.0,
        "tta": [],
        "dropout": 0.0,
        "patience": 0,
        "batch_size": 10,
    }
    quick = {
        "epochs": 150,
        "head_rate": [3e-3, 0.0],
        "backbone_rate": [1e-3, 0.0],
        "target_weights": [],
        "loss_scale": 10.0,
        "precision": "bf16",
    }
    model = train(rows[:10], recipe, tiny | plain | quick, device=device)
    assert quadrat.evaluate(rows[:10], model)["weighted_r2"] > 0.98


@pytest.mark.parametrize(
    ("settings", "changed"),
    [
        ({"unfreeze": 2}, {"heads", "norm", "layers.3", "layers.4"}),
        ({"epochs": 0}, {"heads"}),
        ({"unfreeze": "all"}, {"heads", "norm", *(f"layers.{n}" for n in range(5))}),
    ],
)
def test_only_weights_that_changed_are_stored(cuts, tiny, tmp_path, settings, changed):
    train(cuts, "strips", tiny | settings).save(tmp_path / "m")
    parts = [
        name.removeprefix("0/network/").split(".")
        for name in load_file(tmp_path / "m/weights.safetensors")
        if not name.startswith("field/")
    ]
    assert {".".join(part[: 2 if part[0] == "layers" else 1]) for part in parts} == changed


def test_frozen_weights_get_no_gradient_until_their_stage(tiny):
    learner = learner_of(tiny, "strips", unfreeze=4, unfreeze_stages=4, epochs=8, frozen_epochs=2)
    for epoch, thawed in enumerate(["", "", "4", "4", "34", "34", "234", "234", "1234", "1234"]):
        learner.zero_grad()
        learner([0, 1], epoch).backward()
        moving = [
            name
            for name, layer in learner.tuned.layers.items()
            if any(p.grad is not None for p in layer.parameters())
        ]
        assert "".join(moving) == thawed
    assert all(weight.grad is None for weight in learner.views.backbone.parameters())


def test_frozen_blocks_run_once_per_view(tiny):
    learner, calls = learner_of(tiny, "strips", unfreeze=2, views=2, epochs=9), []
    learner.views.backbone.layers[1].register_forward_hook(lambda *_: calls.append(1))
    first = [learner([0, 1, 2], epoch).item() for epoch in range(10)]
    assert len(calls) == 6
    assert first[0] == pytest.approx(first[2]) != first[1]  # from features, then from the remembered state


def test_checkpointing_changes_no_gradient(tiny):
    gradients = []
    for checkpointing in (False, True):
        learner = learner_of(tiny, "tile-sum", checkpointing=checkpointing)
        learner(range(6), 1).backward()
        gradients.append(torch.cat([p.grad.flatten() for p in learner.parameters()]))
    assert torch.allclose(*gradients)


@pytest.mark.parametrize(("recipe", "share"), [("tile-sum", 6 / 8), ("film", 1)])
def test_slid_tiles_have_scaled_targets_and_half_the_weight(tiny, recipe, share):
    learner = learner_of(tiny, recipe, slide=1.0, loss_scale=2.0)
    view = draw_view(learner.recipe, 0, 0, 28)
    masses = learner.tuned.heads(learner.views.features([view], ()))[0].detach().numpy()[0]
    errors = np.abs(masses - share * np.array([10, 4, 6, 16, 20])) / 2
    assert learner([0], 0).item() == pytest.approx(
        0.5 * 0.1 * np.where(errors < 1, errors**2 / 2, errors - 0.5).sum()
    )
    tiles, slid = (
        learner.views.pixels([View(0)]).numpy(),
        learner.views.pixels([View(0, offset=10)]).numpy(),
    )
    assert len(slid) == 6
    assert np.array_equal(slid[4], np.hstack([tiles[5][:, 10:], tiles[6][:, :10]]))


def test_tile_sum_is_the_sum_of_its_tiles():
    heads = Heads(load_recipe("tile-sum", {}), CSIRO, 8).eval()
    tile = torch.randn(1, 1, 8)
    assert torch.allclose(heads(tile.repeat(1, 8, 1))[0], 8 * heads(tile)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("predicted", "values", "expected"),
    [
        (["green", "clover", "dead"], [10, 6, 4], [10, 4, 6, 16, 20]),
        (["green", "gdm", "total"], [10, 16, 20], [10, 4, 6, 16, 20]),
        (["green", "gdm", "total", "clover"], [10, 16, 20, 7], [10, 4, 7, 16, 20]),
        (CSIRO.names, [1, 2, 3, 4, 5], [1, 2, 3, 4, 5]),
    ],
)
def test_targets_without_a_head_are_derived(predicted, values, expected):
    assert (np.array(values) @ derivation(CSIRO, predicted)).tolist() == expected


def test_rates():
    film = load_recipe("film", {}).schedule_for(33)
    assert [film.rates(epoch)["head"] for epoch in (0, 4, 8, 58)] == pytest.approx([1e-3, 5.1e-4, 2e-5, 1e-6])
    assert (film.thawed(7), film.thawed(8)) == (0, 33)
    linear = load_recipe(
        "strips", {"schedule": "linear", "epochs": 4, "backbone_rate": [4.0, 0.0]}
    ).schedule_for(33)
    assert [linear.rates(epoch)["backbone"] for epoch in range(5)] == [0, 4, 3, 2, 1]


@pytest.mark.parametrize(
    "variant",
    [
        {"columns": 3},
        {"head": "plain"},
        {"head": "residual"},
        {"pooling": "both"},
        {"heads": CSIRO.names},
        {"heads": ["green", "clover", "gdm", "total"], "auxiliary": ["ratio"]},
        {"auxiliary": ["height"]},
        {"crop_bottom": 0.1},
        {"loss": "huber", "loss_delta": 20.0},
        {"schedule": "linear"},
        {"accumulate": 2},
        {"colour": 0.0},
        {"flips": []},
        {"tta": []},
        {"keep": "folds"},
        {"seed": 1},
    ],
    ids=str,
)
def test_each_variant_changes_the_model(rows, tiny, variant):
    rows["Height (cm)"] = rows["total_g"] / 8
    usual, varied = (
        train(rows, "strips", tiny | change).predict(rows[["photo"]][:4])[GRAMS] for change in ({}, variant)
    )
    assert varied.notna().all(axis=None)
    assert not usual.equals(varied)


def test_other_components_and_missing_weights(rows, tiny):
    weedy = rows.rename(columns={"clover_g": "weeds_g"})
    weedy.loc[::3, ["green_g", "weeds_g"]] = np.nan
    results = train(weedy, "tile-sum", tiny).predict(rows[["photo"]])
    assert results[["green_g", "dead_g", "weeds_g"]].sum(axis=1).to_numpy() == pytest.approx(
        results["total_g"]
    )


def test_kept_folds_predict_as_they_were_scored(cuts, tiny):
    model = train(cuts, "strips", tiny | {"keep": "folds", "crop_bottom": 0.1})
    scored = model.out_of_fold["fold"] == 1
    record = model.record.model_copy(update={"members": model.record.members[1:]})
    alone = replace(model, record=record, tensors=model.tensors[1:])
    assert alone.predict(cuts)[GRAMS][scored].to_numpy() == pytest.approx(
        model.out_of_fold[GRAMS][scored].to_numpy(), abs=0.01
    )


def test_early_stopping_never_sees_the_scored_fold(rows, tiny):
    settings = tiny | {"epochs": 30, "patience": 2, "head_rate": [1e-2], "backbone_rate": [1e-3]}
    honest = train(rows, "film", settings)
    log = honest.training_log.query("network == 'fold 1 of 2'")
    assert log["epoch"].max() == log["validation_loss"].argmin() + 1 + 2 < 31
    scored = (honest.out_of_fold["fold"] == 0).to_numpy()
    rows.loc[scored, ["green_g", "dead_g", "clover_g", "total_g"]] *= 7
    assert (
        train(rows, "film", settings)
        .out_of_fold.loc[scored, GRAMS]
        .equals(honest.out_of_fold.loc[scored, GRAMS])
    )


def test_a_killed_run_resumes_to_the_same_weights(run, cuts, tiny, tmp_path, monkeypatch):
    settings = tiny | {"epochs": 25, "patience": 30, "accumulate": 2, "batch_size": 3}
    train(cuts, "tile-sum", settings, cache=False).save(tmp_path / "unbroken")
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path))
    command = [
        "train",
        "biomass",
        cuts,
        "-o",
        tmp_path / "resumed",
        "--recipe",
        "tile-sum",
        "--device",
        "cpu",
        "--engine",
        "torch",
        *as_options(settings),
    ]
    process = subprocess.Popen([sys.executable, "-m", "quadrat", *map(str, command)])
    while process.poll() is None and not any(
        len(pd.read_csv(log)) > 12 for log in tmp_path.glob("*/runs/*/2/metrics.csv")
    ):
        time.sleep(0.02)
    process.kill()
    assert process.wait() != 0
    assert "all cuts: resuming" in run(*command).err
    for name in ("weights.safetensors", "out_of_fold.csv"):
        assert (tmp_path / "resumed" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


@pytest.mark.parametrize(
    "launcher",
    [[], ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]],
    ids=["spawned", "torchrun"],
)
def test_two_processes_learn_what_one_does_with_both_batches(cuts, tiny, tmp_path, monkeypatch, launcher):
    settings = tiny | {"dropout": 0.0, "unfreeze": 2, "head_rate": [1e-2]}
    alone = train(cuts, "strips", settings | {"batch_size": 12})
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path))
    command = [
        "train",
        "biomass",
        cuts,
        "-o",
        tmp_path / "m",
        "--recipe",
        "strips",
        "--device",
        "cpu",
        *as_options(settings | {"devices": 2}),
    ]
    subprocess.run([sys.executable, *launcher, "-m", "quadrat", *map(str, command)], check=True, timeout=300)
    together = quadrat.load(tmp_path / "m", **ON_TORCH)
    assert together.predict(cuts)[GRAMS].to_numpy() == pytest.approx(
        alone.predict(cuts)[GRAMS].to_numpy(), abs=0.05
    )
    assert together.training_log["loss"].to_numpy() == pytest.approx(
        alone.training_log["loss"].to_numpy(), rel=1e-3
    )


@pytest.mark.parametrize("recipe", [*RECIPES, "stacked-ridge"])
def test_a_recipe_too_large_is_refused_with_settings_that_fit(cuts, monkeypatch, recipe):
    class Downloading(Exception):
        pass

    def fetch(*_):
        raise Downloading

    monkeypatch.setattr("quadrat.vision.backbone_spec.fetch", fetch)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 8 * 2**30}))
    with pytest.raises(QuadratError, match=r"needs about \d+ GB") as refusal:
        train(cuts, recipe, {})
    advice = dict(setting.strip().split("=") for setting in str(refusal.value).split("--set ")[1:])
    with pytest.raises(Downloading):
        train(cuts, recipe, advice)


def test_warmup():
    schedule = load_recipe("strips", {"warmup": 2.0, "backbone_rate": [4.0]}).schedule_for(33)
    assert [schedule.rates(epoch)["backbone"] for epoch in range(5)] == [0, 0, 2, 4, 4]


def test_views_in_a_batch_are_the_views_alone(tiny, monkeypatch):
    asked = [View(0), View(1, "both"), View(0), View(2, colour=(1.1, 0.9, 1.0))]
    alone = learner_of(tiny, "film").views.features(asked, ())
    monkeypatch.setattr(Views, "batched", True)
    views = learner_of(tiny, "film").views
    views.states(asked[:1], 2, (2,))
    torch.testing.assert_close(views.features(asked, (2,)), alone, atol=1e-4, rtol=0)


def test_a_batch_is_flipped_as_predict_flips_and_recoloured_as_torchvision_does(tiny):
    views = learner_of(tiny, "film").views
    plain = views.pixels([View(1)])
    flips = ["none", "horizontal", "vertical", "both"]
    for flip, tiles in zip(flips, views.pixels([View(1, flip) for flip in flips]).chunk(4), strict=True):
        assert np.array_equal(tiles, views.tiling.flipped(plain.numpy(), flip))
    expected = plain.flatten(0, 1).permute(2, 0, 1) / 255
    expected = v2.adjust_saturation(v2.adjust_contrast(v2.adjust_brightness(expected, 1.2), 0.8), 1.15)
    recoloured = views.pixels([View(0), View(1, colour=(1.2, 0.8, 1.15))]).chunk(2)[1]
    assert (recoloured.flatten(0, 1).permute(2, 0, 1) - 255 * expected).abs().max() <= 1
