"""How a photo's ground is settled, apart from the frame finder."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from quadrat.errors import QuadratError
from quadrat.io.photos.exif import Camera
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import Photo
from quadrat.run.framing import Framer, framed, framing_columns
from quadrat.run.framing.crops import is_crop
from quadrat.run.framing.lens import ground_cm, proportions
from quadrat.run.sources import list_photos
from quadrat.vision.engines import Runtime
from quadrat.vision.frames.synthetic.scene import View

PHONE = {"make": "Google", "model": "Pixel 7", "focal_35mm": 26.0}
SLANTED = Outline.of([(40, 30), (260, 20), (290, 150), (20, 170)], 2.0)


def header(size, **camera):
    return Photo(None, "", size, taken=None, position=None, camera=Camera(**camera))


def save_blank(path, size, focal_35mm=None):
    exif = Image.Exif()
    if focal_35mm:
        exif[ExifTags.Base.Make] = "Google"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = focal_35mm
    Image.new("RGB", size, "green").save(path, exif=exif)
    return path


def settled(source, **options):
    entries = framed(list_photos(source), **{"frame_cm": [70, 30], "needs_scale": True} | options)
    return [entry.framing for entry in Framer(Runtime.choose("cpu")).settle_all(entries)]


@pytest.mark.parametrize(
    ("size", "camera", "expected"),
    [
        ((2000, 1000), {}, True),  # the competition's
        ((2873, 1240), PHONE, True),
        ((1800, 1800), {}, True),
        ((1428, 666), {}, True),  # 19.3:9, by chance
        ((3200, 1800), PHONE | {"recorded_size": (4032, 3024)}, True),
        ((2100, 900), PHONE | {"software": "Adobe Photoshop 25"}, True),
        ((4000, 1800), PHONE | {"recorded_size": (4000, 1800)}, False),
        ((1816, 4032), PHONE, False),
        ((1600, 720), {}, False),  # 20:9, through a messenger
        ((1920, 1080), {}, False),
        ((4032, 2016), {}, False),
        ((4000, 2000), PHONE, False),
        ((3024, 3024), PHONE, False),
        ((4000, 1868), PHONE, False),
        ((1224, 1632), PHONE | {"recorded_size": (3264, 2448), "software": "Lightroom"}, False),
    ],
)
def test_a_crop_is_told_from_a_cameras_own_picture(size, camera, expected):
    assert is_crop(header(size, **camera)) is expected


def test_the_ground_follows_from_the_angle_of_view():
    # An iPhone 6 has a 4.15 mm lens, which it calls 29 mm, on 3264 × 2448 pixels of 1.5 µm.
    true = np.array([2448, 3264]) * 0.0015 / 4.15 * 100
    assert ground_cm(header((1224, 1632), focal_35mm=29), 100) == pytest.approx(true, rel=0.02)
    wide = header((3264, 1836), focal_35mm=29)
    assert ground_cm(wide, 100)[0] == pytest.approx(true[1], rel=0.02)
    half = header((1632, 1000), focal_35mm=29, recorded_size=(3264, 2448))
    assert ground_cm(half, 100)[0] == pytest.approx(true[1] / 2, rel=0.02)


@given(
    shape=st.sampled_from([1.0, 7 / 3]),
    turn=st.floats(0, 180),
    tilt=st.tuples(st.floats(-35, 35), st.floats(-15, 15)),
    focal=st.floats(24, 40),
    has_exif=st.booleans(),
)
def test_perspective_gives_a_frames_proportions(shape, turn, tilt, focal, has_exif):
    view = View.of_camera((4000, 3000), (shape, 1), turn=turn, tilt=tilt, shift=(0.5, -0.5), focal_35mm=focal)
    photo = header((4000, 3000), focal_35mm=focal if has_exif else None)
    seen = proportions(Outline.of(view.corners), photo)
    assert seen.likeliest == pytest.approx(shape, rel=0.002 if has_exif else 0.15)
    assert seen.allow(shape) and not seen.allow(7 / 3 / shape)


def test_points_and_maps_go_between_the_photo_and_its_straightened_view():
    width, height = SLANTED.size
    in_view = [(0, 0), (width, 0), (width, height), (0, height)]
    assert np.allclose(SLANTED.to_photo(in_view), SLANTED.corners, atol=1e-3)
    assert np.allclose(SLANTED.to_view(SLANTED.corners), in_view, atol=1e-3)
    assert SLANTED.contains([(150, 90), (25, 40)]).tolist() == [True, False]

    quarters = np.array([[1, 2], [3, 4]], np.uint8)
    laid = SLANTED.laid_back(quarters, onto=np.zeros((200, 300), np.uint8))
    assert [laid[y, x] for x, y in [(50, 40), (250, 30), (30, 160), (280, 140), (5, 5)]] == [1, 2, 3, 4, 0]
    assert np.count_nonzero(laid) == pytest.approx(SLANTED.area, rel=0.015)
    shares = np.bincount(SLANTED.straightened_mask(laid).ravel())[1:] / (width * height)
    assert shares == pytest.approx([0.25] * 4, abs=0.01)


def test_each_kind_of_framing_is_settled_and_survives_being_fed_back(tmp_path):
    crop = save_blank(tmp_path / "crop.jpg", (140, 61))
    phone = save_blank(tmp_path / "phone.jpg", (200, 90), focal_35mm=26)
    stripped = save_blank(tmp_path / "stripped.jpg", (200, 90))
    rows = [
        {"photo": crop},
        {"photo": phone},
        {"photo": phone, "framing": "Cropped"},
        {"photo": phone, "Camera height (m)": 1.3},
        {"photo": stripped, "Camera height (m)": 1.3},
        {"photo": phone, "corners": "150,20 150,80 10,20 10,80"},
        {"photo": phone, "corners": "10,20 70,20 70,80 10,80"},
    ]
    framings = settled(pd.DataFrame(rows).astype({"photo": str}))
    columns = framing_columns(framings)
    kinds = ["cropped", "unknown", "cropped", "camera height", "unknown", "corners", "corners"]
    assert columns["framing"].tolist() == kinds
    assert columns.loc[5, "x1":"y4"].tolist() == [10, 20, 150, 20, 150, 80, 10, 80]
    across = 130 * (math.hypot(36, 24) * 4 / 5) / 26
    grounds = [(70, 30), None, (70, 30), pytest.approx((across, across * 0.45)), None, (70, 30), None]
    assert [framing.ground_cm for framing in framings] == grounds
    assert "focal length" in framings[4].doubt
    assert "square, not 70×30 cm" in framings[6].doubt and "--frame" in framings[6].doubt

    fed_back = settled(columns.assign(photo=[str(row["photo"]) for row in rows]))
    assert framing_columns(fed_back).equals(columns)
    assert [framing.ground_cm for framing in fed_back] == grounds


def test_options_settle_every_photo(tmp_path):
    phone = save_blank(tmp_path / "phone.jpg", (90, 200), focal_35mm=26)
    assert settled(phone, cropped=True)[0].ground_cm == (30, 70)
    assert "--frame" in settled(phone, cropped=True, frame_cm=[50, 50])[0].doubt
    assert settled(phone, camera_height=100)[0].kind == "camera height"
    assert settled(phone, needs_scale=False, frame_cm=None)[0].kind == "whole photo"


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ({"framing": "croped"}, {}, "row .*no framing 'croped'"),
        ({"camera_height_cm": 1.2}, {}, "row .*in cm, from 15 to 1000"),
        ({"corners": "1,2 3,4"}, {}, "eight numbers, not 4"),
        ({"corners": "0,0 1,0 1,1 0,1"}, {}, "given in pixels"),
        ({}, {"camera_height": 0}, "--camera-height: .* cannot be 0"),
        ({}, {"camera_height": 100, "cropped": True}, "--cropped .* or --camera-height"),
    ],
)
def test_what_cannot_be_meant_is_refused(tmp_path, cells, options, message):
    table = pd.DataFrame([{"photo": str(save_blank(tmp_path / "a.jpg", (90, 60)))} | cells])
    with pytest.raises(QuadratError, match=message):
        framed(list_photos(table), **options)
