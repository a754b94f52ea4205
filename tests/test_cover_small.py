"""The small network: its views, its teacher, and the built-in green-cover."""

import cv2
import numpy as np
import pytest
import torch
from drawing import draw_cover, write_mosaic

import quadrat
from quadrat import QuadratError
from quadrat.cover.methods.small import learner
from quadrat.cover.methods.small.gallery import Gallery
from quadrat.cover.methods.small.learner import least_scale
from quadrat.cover.methods.small.variety import relit


def chequered(seed, cell):
    labels = np.kron(np.random.default_rng(seed).integers(0, 2, (5, 7)), np.ones((cell, cell))).astype(
        np.uint8
    )
    return np.dstack([labels * 200 + 20] * 3), labels


def views_of(pictures, which, scale, centre=(0.1, 0.9), **options):
    torch.manual_seed(0)
    which = torch.tensor(which)
    centres, scales = torch.tensor(centre).expand(len(which), 2), torch.full(which.shape, float(scale))
    return Gallery(pictures, torch.device("cpu"), **options).views(which, centres, scales, 64)


@pytest.mark.parametrize("scale", [0.11, 0.3, 1, 1.9])
def test_labels_stay_on_their_pixels_at_any_scale(scale):
    pixels, labels = views_of([chequered(seed, 96) for seed in (1, 2)], [0, 1, 1, 0], scale)
    assert ((pixels[:, 1] > 120 / 255) == labels).float().mean() > 0.97


@pytest.mark.parametrize("scale", [0.15, 0.5, 0.8, 1, 2])
def test_a_view_shows_the_asked_place_at_the_asked_scale(scale):
    radius = round(16 / scale)
    disc = cv2.circle(np.zeros((700, 900), np.uint8), (540, 280), radius, 1, -1)
    pictures = [chequered(0, 3), (np.dstack([disc] * 3), disc)]
    for labels in views_of(pictures, [1] * 4, scale, centre=(0.4, 0.6))[1].numpy():
        assert labels.sum() == pytest.approx(np.pi * (radius * scale) ** 2, rel=0.05)
        assert np.argwhere(labels).mean(0) == pytest.approx([32, 32], abs=1.5)


def test_a_view_at_the_pictures_own_scale_is_not_softened():
    pixels, _ = views_of([chequered(0, 1)], [0] * 8, 1)
    assert (255 * pixels).round().unique().tolist() == [20, 220]


def test_leaves_too_thin_to_see_keep_their_share():
    stripes = np.tile(np.uint8([255, 0, 0, 0]), (256, 64))
    _, shares = views_of([(np.dstack([stripes] * 3), stripes)], [0], 1 / 9, shares=True)
    assert shares.numpy() == pytest.approx(0.25, abs=0.01)


def test_without_a_change_of_light_the_colours_stay():
    torch.manual_seed(0)
    pixels = torch.rand(6, 3, 16, 16)
    assert torch.allclose(relit(pixels, 0), pixels, atol=1e-3)
    assert (relit(pixels, 1) - pixels).abs().mean() > 0.05


def test_a_picture_shrinks_only_while_its_leaves_are_two_pixels_wide():
    stripes = np.tile(np.arange(400) % 40 < 10, (50, 1)).astype(np.uint8)
    assert least_scale(stripes) == pytest.approx(2 / 10, rel=0.3)
    assert least_scale(np.zeros((50, 50), np.uint8)) == 0


@pytest.mark.parametrize("memory", [2**30, 0], ids=["kept on the device", "too large to keep"])
def test_a_teacher_passes_its_classes_on_from_an_unlabelled_mosaic(
    cover_model, tmp_path, monkeypatch, memory
):
    monkeypatch.setattr(learner, "free_memory", lambda: memory)
    cover_model.save(tmp_path / "teacher")
    mosaic = write_mosaic(tmp_path / "ortho.tif", draw_cover(5, (192, 192))[0])
    settings = {"teacher": tmp_path / "teacher", "start_from": "green-cover", "size": 64, "largest_window": 0}
    settings |= {"views": 64, "epochs": 8, "final_epochs": 0, "batch_size": 8, "precision": "float32"}
    student = quadrat.train("cover", mosaic, recipe="small", set=settings, device="cpu", engine="torch")
    picture, truth = draw_cover(6, (128, 128))
    assert np.mean(student.segment(picture) == np.asarray(truth)) > 0.9
    assert student.record.resolution_cm == pytest.approx([2, 2], rel=0.01)
    assert student.validation.optimistic
    assert "not true labels" in student.card

    with pytest.raises(QuadratError, match="recipe 'small'"):
        quadrat.train("cover", mosaic, recipe="small", set=settings | {"start_from": tmp_path / "teacher"})


@pytest.fixture(scope="module")
def green():
    return quadrat.load("green-cover", device="cpu")


@pytest.fixture(scope="module")
def sward():
    """Synthetic leaves on cloddy soil, and where they are."""
    rng, leaves = np.random.default_rng(0), np.zeros((256, 256), np.uint8)
    for _ in range(40):
        cv2.ellipse(leaves, rng.integers(256, size=2).tolist(), (18, 7), rng.uniform(0, 180), 0, 360, 1, -1)
    relief = sum(cv2.resize(rng.normal(0, 0.09, (cells, cells)), (256, 256)) for cells in (16, 48, 128, 256))
    colours = np.array([[135, 110, 85], [75, 140, 55]])[leaves]
    return (colours * (1 + relief)[..., None]).clip(0, 255).astype(np.uint8), leaves


def test_green_cover_finds_the_leaves(green, sward):
    pixels, leaves = sward
    assert green.classes == {0: "soil", 1: "plant"}
    classes = green.segment(pixels)
    assert np.mean(classes == leaves) > 0.97


def test_green_cover_reads_any_drone_resolution_and_doubts_only_bad_pictures(green, sward, tmp_path):
    pixels, leaves = sward
    mosaics = [write_mosaic(tmp_path / f"{cm}.tif", pixels, (cm / 100,) * 2) for cm in (0.1, 1, 5, 10, 40)]
    table = green.predict(mosaics)
    assert table["status"][:4].tolist() == ["ok"] * 4
    assert table["plant_percent"][:4].tolist() == pytest.approx([100 * leaves.mean()] * 4, abs=2.5)
    assert table["status"][4].startswith("wrong resolution")

    crimson = np.where(leaves[..., None], [75, 75, 80], [100, 30, 40]).astype(np.uint8) + pixels[..., :1] // 2
    bad = [pixels // 6, cv2.GaussianBlur(pixels, (0, 0), 4), crimson]
    reasons = [status.partition(": ")[2] for status in green.predict(bad, cropped=True)["status"]]
    assert reasons == ["too dark", "blurred or blank", "false colour"]


def test_enlarging_is_not_blur(green, sward, tmp_path):
    coarse = write_mosaic(tmp_path / "coarse.tif", sward[0][:64, :64], (0.4, 0.4))
    assert "blurred" not in green.with_settings({"coarsest": 10.0}).predict(coarse)["status"][0]


def test_green_cover_on_a_real_trial_and_a_town(green, data):
    table = green.predict(
        [data / "formats/geotiff/rows-2cm.tif", data / "dubai/images/tile5_009.jpg"], cropped=True
    )
    assert table["status"].tolist() == ["ok", "unfamiliar: not ground or plants from above"]
    assert 2 < table["plant_percent"][0] < 8


def test_a_few_crimson_seedlings_are_infrared_but_red_soil_and_flowers_are_not(green, sward):
    pixels, leaves = sward
    soil = np.where(leaves[..., None], pixels * [135 / 75, 110 / 140, 85 / 55], pixels)
    few = (leaves * (np.arange(256) < 40))[..., None]
    seedlings, flowers = (
        np.where(few, pixels[..., [1, 2, 0]] * [1.3, 1, 1], ground) for ground in (soil, pixels)
    )
    pictures = [
        picture.clip(0, 255).astype(np.uint8) for picture in (seedlings, flowers, soil * [1.3, 0.7, 0.65])
    ]
    assert green.predict(pictures, cropped=True)["status"].tolist() == [
        "unfamiliar: false colour",
        "ok",
        "ok",
    ]
