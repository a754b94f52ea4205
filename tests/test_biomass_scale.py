"""Biomass from photos that are cropped, framed, taken from a known height, or of unknown scale."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import GRAMS
from PIL import ExifTags, Image

import quadrat
from quadrat import QuadratError
from quadrat.biomass.data.synthetic import in_phone_photo

CORNERS = [f"{axis}{number}" for number in range(1, 5) for axis in "xy"]
SLANTED = np.float32([[300, 290], [1310, 330], [1320, 850], [260, 800]])


@pytest.fixture
def sward(rows):
    """A crop of a 60×30 cm frame."""
    return Image.open(rows["photo"][5])


@pytest.fixture
def slanted(sward, tmp_path):
    """A table of that sward in a larger photo, with its corners."""
    warp = cv2.getPerspectiveTransform(np.float32([[0, 0], [1000, 0], [1000, 500], [0, 500]]), SLANTED)
    photo = cv2.warpPerspective(np.asarray(sward), warp, (1600, 1200), flags=cv2.INTER_LANCZOS4)
    Image.fromarray(photo).save(tmp_path / "slanted.bmp")
    corners = dict(zip(CORNERS, SLANTED[[2, 0, 1, 3]].ravel(), strict=True))
    return pd.DataFrame([{"photo": tmp_path / "slanted.bmp"} | corners])


def frameless(sward, path, ground_cm):
    """A 4:3 photo of this much of the sward and its mirror images. Returns the camera's height."""
    width = round(ground_cm / 60 * 1000)
    ground = np.pad(np.asarray(sward), [(0, 1500), (0, 1500), (0, 0)], "symmetric")[: width * 3 // 4, :width]
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    Image.fromarray(ground).resize((1200, 900)).save(path, exif=exif, quality=95)
    return ground_cm * 26 / (0.8 * np.hypot(36, 24))


def test_a_turned_photo_gives_the_same_answer(model, sward):
    results = model.predict([sward.rotate(90 * turns, expand=True) for turns in range(4)])
    assert np.ptp(results[GRAMS].to_numpy(), axis=0).max() == 0
    assert set(results["framing"]) == {"cropped"} and set(results["frame_cm"]) == {"60x30"}


def test_a_found_frame_weighs_what_its_crop_does(model, sward):
    results = model.predict([in_phone_photo(sward, np.random.default_rng(0)), sward])
    assert results["framing"].tolist() == ["found", "cropped"]
    assert results["total_g"][0] == pytest.approx(results["total_g"][1], rel=0.05)


def test_corners_undo_perspective_and_results_can_be_fed_back(model, sward, slanted):
    results = model.predict(slanted)
    assert results[["status", "framing"]].to_numpy().tolist() == [["ok", "corners"]]
    assert results["total_g"][0] == pytest.approx(model.predict(sward)["total_g"][0], rel=0.05)
    assert results[CORNERS].to_numpy()[0] == pytest.approx(SLANTED.ravel())
    again = model.predict(results)
    assert again[["total_g", "framing", *CORNERS]].equals(results[["total_g", "framing", *CORNERS]])
    assert "outside the photo" in model.predict(slanted.assign(x1=1800))["status"][0]


def test_a_frame_of_other_proportions_gets_no_number_until_its_size_is_given(model, slanted):
    square = slanted.assign(**dict(zip(CORNERS, [500, 330, 950, 330, 950, 780, 500, 780], strict=True)))
    results = model.predict(square)
    assert "square" in results["status"][0] and "--frame" in results["status"][0]
    assert results["total_g"].isna().all()
    with pytest.raises(QuadratError, match="None of the 1 photo can be used"):
        quadrat.summarise(results)
    assert model.predict(results, frame="27x27")["total_g"].notna().all()


def test_another_frame_is_tiled_at_the_learned_scale(model, sward, tmp_path):
    Image.fromarray(np.tile(sward, (1, 2, 1))).save(tmp_path / "two.png")
    one = model.predict(sward)
    two = model.predict(pd.DataFrame({"photo": [tmp_path / "two.png"], "Quadrat size": "120 x 30 cm"}))
    assert two["total_g"][0] == pytest.approx(2 * one["total_g"][0], rel=0.05)
    assert two["total_kg_ha"][0] == pytest.approx(one["total_kg_ha"][0], rel=0.05)
    assert model.predict(tmp_path / "two.png", cropped=True)["status"][0].startswith("needs frame")


def test_a_cameras_height_gives_the_scale(model, sward, tmp_path):
    photos = [tmp_path / "near.jpg", tmp_path / "far.jpg"]
    heights = [frameless(sward, path, ground) for path, ground in zip(photos, (60, 120), strict=True)]
    results = model.predict(pd.DataFrame({"photo": photos, "camera_height_cm": heights}))
    assert set(results["framing"]) == {"camera height"} and set(results["status"]) == {"ok"}
    assert results["total_kg_ha"].to_numpy() == pytest.approx(model.predict(sward)["total_kg_ha"][0], rel=0.1)
    assert "too far" in model.predict(photos[0], camera_height=900)["status"][0]


@pytest.mark.parametrize("has_ridge", [True, False])
def test_an_unknown_scale_widens_the_interval_even_of_a_mean(model, sward, tmp_path, has_ridge):
    if not has_ridge:
        model = replace(model, corrections=replace(model.corrections, rough=None))
    for ground in (70, 80, 90, 100):
        height = frameless(sward, tmp_path / f"{ground}.jpg", ground)
    rough, exact = model.predict(tmp_path), model.predict(tmp_path / "100.jpg", camera_height=height)
    assert rough["status"].str.startswith("rough").all() and set(rough["framing"]) == {"unknown"}
    assert rough["total_kg_ha_low"].max() < exact["total_kg_ha"][0] < rough["total_kg_ha_high"].min()
    mean = quadrat.summarise(rough).iloc[0]
    assert (mean["photos"], mean["rough_photos"]) == (4, 4)
    assert mean["total_kg_ha_high"] > (1 + 1.645 * 0.15) * mean["total_kg_ha"]


def test_training_needs_the_scale_of_most_photos(rows, small, tmp_path):
    rows = rows[::2].assign(
        photo=lambda table: [tmp_path / f"{row}.jpg" for row in table.index], crop=rows["photo"]
    )
    for photo, crop in zip(rows["photo"], rows.pop("crop"), strict=True):
        height = frameless(Image.open(crop), photo, 70)
    with pytest.raises(QuadratError, match=r"scale of 12 of the 12 photos is not known.*--camera-height"):
        quadrat.train("biomass", rows, set=small)
    trained = quadrat.train("biomass", rows, set=small, camera_height=height, device="cpu")
    assert trained.record.members[0].preprocessing[0].shape == pytest.approx(2, abs=0.01)


def test_a_mosaic_is_refused(model, sward, tmp_path):
    import rasterio

    place = {"crs": "EPSG:32755", "transform": rasterio.Affine(0.01, 0, 500_000, 0, -0.01, 5_000_000)}
    with rasterio.open(tmp_path / "ortho.tif", "w", "GTiff", 1000, 500, 3, dtype="uint8", **place) as mosaic:
        mosaic.write(np.asarray(sward).transpose(2, 0, 1))
    with pytest.raises(QuadratError, match=r"ortho\.tif is a mosaic"):
        model.predict(tmp_path / "ortho.tif")


def test_maps_show_where_the_mass_is_on_one_scale(model, rows, tmp_path):
    light, heavy = rows.sort_values("total_g")["photo"].iloc[[0, -1]]
    halves = [np.asarray(Image.open(name))[:, :500] for name in (light, heavy)]
    Image.fromarray(np.hstack(halves)).save(tmp_path / "half.png")
    model.predict([tmp_path / "half.png", light, heavy], maps=tmp_path / "maps", keep_unfamiliar=True)
    sheets = [np.asarray(Image.open(path), float) for path in sorted((tmp_path / "maps").glob("*.jpg"))]
    heat = sheets[0][480:880, :, 1]
    assert heat[:, 500:].mean() > heat[:, :400].mean() + 10
    tops = [sheet[-30:, -100:] for sheet in sheets]  # where the scale's top is written
    assert np.abs(tops[1] - tops[2]).max() < 40


def test_an_overlay_lies_inside_the_frame(model, slanted):
    overlay = model.overlay(slanted)
    opacity = np.asarray(overlay.image)[..., 3] / 255
    assert opacity.shape == (675, 900)
    assert opacity.mean() == pytest.approx(cv2.contourArea(SLANTED) / 1600 / 1200, rel=0.02)
