"""Tiles that are cut as on a GPU, against the ordinary reader's. Without a card, the device is the CPU."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageFilter

import quadrat
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import read_photo
from quadrat.run.framing.shot import Shot
from quadrat.vision import device_cutter
from quadrat.vision.clarity import clarity
from quadrat.vision.device_cutter import DeviceCutter
from quadrat.vision.engines import Runtime
from quadrat.vision.tiling import Tiling

pytestmark = pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
        ),
    ],
)
HALVES = Tiling(rows=1, columns=2, size=56, shape=2.0, any_way_up=True, opposed=True)
SLANTED = Outline.of([(60, 50), (590, 30), (610, 290), (40, 270)], 2.0)


def blotches(seed, size=(640, 320)):
    """Synthetic, with detail that a shift of a pixel or any flip would change, and one brighter corner."""
    noise = np.random.default_rng(seed).integers(0, 200, (size[1] // 10, size[0] // 10, 3), np.uint8)
    noise[:12, :12] += 55
    return Image.fromarray(noise).resize(size, Image.Resampling.NEAREST).filter(ImageFilter.GaussianBlur(3))


def assert_alike(tiles, expected):
    gap = np.abs(tiles.cpu().numpy().astype(int) - expected).mean()
    shifted = np.abs(np.roll(expected, 1, axis=2).astype(int) - expected).mean()
    assert gap < shifted / 4


def cut(orders, device):
    return DeviceCutter(torch.device(device)).cut(orders)


def assert_cut_alike(paths, tiler, device, outline=None):
    shots = [Shot(read_photo(path), on_device=True) for path in paths]
    for shot in shots:
        shot.outline = outline
    for shot, (tiles, scores) in zip(shots, cut([shot.order(tiler) for shot in shots], device), strict=True):
        expected = tiler.tiles(shot.photo.pixels(tiler.reduction(shot.photo.size)))
        assert_alike(tiles, expected)
        assert scores.cpu().numpy() == pytest.approx(clarity(expected), rel=0.15, abs=0.03)


@pytest.mark.parametrize(
    "tiler",
    [
        HALVES,
        Tiling(rows=2, columns=4, size=140, shape=2.0, flip="both"),
        Tiling(rows=1, columns=4, size=42, shape=2.0, crop_bottom=0.1, flip="horizontal"),
        HALVES.model_copy(update={"extent": (1.5, 1.2)}),
    ],
)
def test_every_exif_orientation_gives_the_ordinary_tiles(device, tiler, tmp_path):
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        blotches(orientation).save(tmp_path / f"{orientation}.jpg", exif=exif, quality=95, subsampling=0)
    assert_cut_alike(sorted(tmp_path.iterdir()), tiler, device)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("part", [None, Outline.of([(-20, 40), (290, 20), (310, 290), (30, 270)])])
def test_the_frame_finder_sees_the_ordinary_overview(device, orientation, part, tmp_path):
    (exif := Image.Exif())[0x0112] = orientation
    blotches(0).save(path := tmp_path / "a.jpg", exif=exif, quality=95, subsampling=0)
    ((tiles, _),) = cut([Shot(read_photo(path), on_device=True).overview(part, 64)], device)
    assert_alike(tiles, Shot(read_photo(path)).overview(part, 64))


def test_a_photo_is_decoded_once_for_the_finder_and_the_model(device, tmp_path):
    blotches(0).save(path := tmp_path / "a.jpg")
    shot, cutter = Shot(read_photo(path), on_device=True), DeviceCutter(torch.device(device))
    overview, order = shot.overview(None, 64), shot.order(HALVES)
    cutter.cut([overview])
    path.unlink()
    assert cutter.cut([order]) != [None]
    assert cutter.cut([order]) == [None]  # and then it is forgotten


def test_a_slanted_frame_is_straightened_alike(device, tmp_path):
    blotches(0).save(tmp_path / "a.jpg", quality=95, subsampling=0)
    assert_cut_alike(sorted(tmp_path.iterdir()), HALVES, device, SLANTED)


def test_other_formats_and_colour_spaces_take_the_ordinary_reader(device, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA001] = 2  # Adobe RGB
    blotches(0).save(tmp_path / "adobe.jpg", exif=exif, quality=95)
    blotches(1).convert("CMYK").save(tmp_path / "cmyk.jpg", quality=95)
    blotches(2).save(tmp_path / "plain.webp", lossless=True)
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    blotches(3).save(tmp_path / "srgb.jpg", icc_profile=srgb, quality=95, subsampling=0)
    orders = [Shot(read_photo(path), on_device=True).order(HALVES) for path in sorted(tmp_path.iterdir())]
    assert [order is not None for order in orders] == [False, False, False, True]


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("decoder_works", [False, True])
def test_a_whole_run_gives_the_ordinary_table(
    device, cropped, decoder_works, model_folder, rows, tmp_path, monkeypatch
):
    for number, photo in enumerate(rows["photo"][:5]):
        Image.open(photo).save(tmp_path / f"{number}.jpg", quality=95, subsampling=0)
    whole = (tmp_path / "0.jpg").read_bytes()
    (tmp_path / "cut short.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "hole.jpg").write_bytes(whole[: len(whole) // 2] + whole[len(whole) // 2 + 9000 :])
    expected = quadrat.load(model_folder, device="cpu", engine="torch").predict(tmp_path, cropped=cropped)

    def refuse(*_):
        raise RuntimeError("nvjpegDecodeBatched failed")

    monkeypatch.setattr(Runtime, "cuts_on_device", True)
    if not decoder_works:
        monkeypatch.setattr(device_cutter.io, "decode_jpeg", refuse)
    found = quadrat.load(model_folder, device=device, engine="torch", cache=False).predict(
        tmp_path, cropped=cropped
    )
    assert found["status"].tolist() == expected["status"].tolist()
    assert found["total_g"].isna().tolist() == [False] * 5 + [True] * 2
    np.testing.assert_allclose(found["total_g"], expected["total_g"], rtol=0.04 if decoder_works else 0.002)
