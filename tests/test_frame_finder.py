import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from quadrat.io.photos.photo import Photo
from quadrat.run.framing import Framer, framed
from quadrat.run.sources import list_photos
from quadrat.vision.engines import Runtime
from quadrat.vision.frames.fit import fit_frame
from quadrat.vision.frames.synthetic.materials import Material
from quadrat.vision.frames.synthetic.scene import Scene, View, draw_grass

CELLS = (256, 192)
PIPE = Material(np.array([0.95, 0.95, 0.9]), width=0.04, roundness=0.5)
WIRE = Material(np.array([0.9, 0.2, 0.1]), width=0.015)


def gap(found, true, size):
    """The worst corner's, as a share of the diagonal."""
    distances = np.linalg.norm(np.array(found)[:, None] - np.array(true), axis=2)
    return distances.min(axis=0).max() / np.hypot(*size)


def marks_of(*bars):
    """Of bars 3 cells wide, between pairs of points."""
    fine = np.zeros((CELLS[1] * 4, CELLS[0] * 4), np.float32)
    cv2.polylines(fine, [np.int32(np.multiply(bar, 4)) for bar in bars], False, 1.0, 11)
    return cv2.resize(fine, CELLS, interpolation=cv2.INTER_AREA)


def sure_corners(marks):
    fit = fit_frame(marks)
    return fit.corners if fit and fit.is_clear else None


def sides_of(corners):
    return list(zip(corners, np.roll(corners, -1, axis=0), strict=True))


BOX = [(40, 50), (210, 50), (210, 160), (40, 160)]


@given(
    turn=st.floats(0, 180),
    tilt=st.floats(-30, 30),
    fill=st.floats(0.55, 0.95),
    shape=st.sampled_from([1, 7 / 3]),
)
def test_four_bars_give_their_inside_corners(turn, tilt, fill, shape):
    view = View.of_camera(CELLS, (shape, 1), fill=fill, turn=turn, tilt=(tilt, 0))
    scene = Scene(np.zeros((*CELLS[::-1], 3), np.uint8), np.random.default_rng(0))
    scene.lay_frame(view, [PIPE] * 4)
    assert gap(sure_corners(scene.bars / np.float32(255)), view.corners, CELLS) < 0.005


@pytest.mark.parametrize(
    "extra",
    [
        [[(0, 30), (256, 26)]],
        [[(125, 50), (125, 160)], [(40, 105), (210, 105)]],
        [[(10, 10), (250, 180)]],
    ],
    ids=["a tape beside it", "cross-bars", "a pole across it"],
)
def test_other_bars_do_not_move_the_frame(extra):
    assert gap(sure_corners(marks_of(*sides_of(BOX), *extra)), BOX, CELLS) < 0.01


@pytest.mark.parametrize(
    "bars",
    [
        [],
        sides_of(BOX)[:3],
        [[(x, 0), (x + 5, 192)] for x in range(20, 256, 40)],
        [*sides_of(BOX)[1:], [(0, 8), (256, 8)]],
        [
            *sides_of([(10, 40), (110, 40), (110, 140), (10, 140)]),
            *sides_of([(140, 40), (240, 40), (240, 140), (140, 140)]),
        ],
    ],
    ids=["nothing", "three sides", "rows", "three sides and a tape", "two frames"],
)
def test_the_fit_abstains(bars):
    assert sure_corners(marks_of(*bars)) is None


def framings(source, **options):
    entries = Framer(Runtime.choose("cpu")).settle_all(framed(list_photos(source), **options))
    return [entry.framing for entry in entries]


def photograph(size, sides, material, **camera):
    rng = np.random.default_rng(0)
    scene, view = Scene(draw_grass(rng, size), rng), View.of_camera(size, sides, **camera)
    scene.lay_frame(view, [material] * 4)
    scene.overgrow(0.15)
    return Image.fromarray(scene.picture()), view.corners


def test_frames_are_found_in_phone_photos_and_checked_against_the_models(tmp_path):
    wide, wide_corners = photograph((1000, 450), (70, 30), PIPE, turn=6, tilt=(15, 0))
    wide.save(tmp_path / "a.jpg")
    upright, upright_corners = photograph((600, 800), (30, 70), WIRE, turn=-25)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(tmp_path / "b.jpg", exif=exif)
    photograph((800, 600), (50, 50), PIPE, tilt=(-25, 0))[0].save(tmp_path / "c.jpg")
    Image.fromarray(draw_grass(np.random.default_rng(1), (1000, 450))).save(tmp_path / "d.jpg")

    first, second, square, bare = framings(tmp_path, frame_cm=[70, 30], needs_scale=True)
    assert (first.kind, first.ground_cm, second.ground_cm) == ("found", (70, 30), (30, 70))
    assert gap(first.outline.corners, wide_corners, wide.size) < 0.01
    assert gap(second.outline.corners, upright_corners, upright.size) < 0.01
    assert square.kind == "found" and square.ground_cm is None and "square" in square.doubt
    assert bare.kind == "unknown"


@pytest.mark.parametrize(
    ("material", "fill"),
    [(Material(np.ones(3), width=0.08), 0.8), (Material(np.zeros(3), width=0.05), 0.8), (WIRE, 0.45)],
    ids=["burnt-out white", "flat black", "small and thin"],
)
def test_stark_and_small_frames_are_found(tmp_path, material, fill):
    photo, corners = photograph((1000, 750), (70, 30), material, fill=fill, turn=20)
    photo.save(tmp_path / "a.jpg")
    assert gap(framings(tmp_path)[0].outline.corners, corners, photo.size) < 0.01


def test_a_small_rectangle_off_to_one_side_is_no_frame(tmp_path):
    tray, _ = photograph((500, 375), (70, 30), Material(np.ones(3), width=0.08), fill=0.85, turn=0)
    for name, place in [("aside", (0, 0)), ("middle", (250, 188))]:
        ground = Image.fromarray(draw_grass(np.random.default_rng(0), (1000, 750)))
        ground.paste(tray, place)
        ground.save(tmp_path / f"{name}.jpg")
    assert [framing.kind for framing in framings(tmp_path)] == ["whole photo", "found"]


def test_a_photo_is_searched_once(tmp_path, monkeypatch):
    photograph((640, 480), (50, 50), PIPE)[0].save(tmp_path / "a.jpg")
    first = framings(tmp_path)
    monkeypatch.delattr(Photo, "pixels")
    assert framings(tmp_path) == first and first[0].kind == "found"


def test_real_frames_are_found(data):
    # Model-labelled: the inside corners as shares of the photo, read from its picture.
    sticks = [(0.105, 0.035), (0.95, 0.025), (0.93, 0.965), (0.02, 0.965)]
    rule_and_laths = [(0.0, 0.037), (0.955, 0.0), (0.995, 1.0), (0.055, 0.945)]
    paths = sorted(data.glob("plantclef/quadrats/*.jpg"))
    for path, framing, shares in zip(paths, framings(paths), [sticks, rule_and_laths], strict=True):
        size = Image.open(path).size
        assert gap(framing.outline.corners, np.multiply(shares, size), size) < 0.025


def test_real_crops_and_frameless_photos_get_no_frame(data):
    crops, bare = sorted(data.glob("csiro/train/*.jpg"))[-12:], sorted(data.glob("dock/images/*.jpg"))[-3:]
    kinds = [framing.kind for framing in framings(crops + bare, frame_cm=[70, 30], needs_scale=True)]
    assert kinds == ["cropped"] * 12 + ["unknown"] * 3
