"""Windows over a picture, and the map that is stitched from them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from quadrat.cover.inference.stitch import Job, classify
from quadrat.cover.inference.windows import Axis
from quadrat.io.scene import Picture
from quadrat.run.pipeline import Measured


def stitched(pixels, infer, size, factor=1, overlap=0.25, largest=0):
    job = Job(Picture(Image.fromarray(pixels)), (factor, factor), size, overlap, largest)
    return np.concatenate([rows for _, strips in classify([job], infer) for _, rows in strips])


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([0, 128]), st.sampled_from([1, 1, 0.4, 1.7]))
def test_windows_put_every_pixel_back_in_its_place(width, height, largest, factor):
    def infer(windows):
        for (window,) in windows:
            yield Measured(None, [np.stack([window[..., 0] // 128, window[..., 1]])])

    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    classes = stitched(pixels, infer, 64, factor, largest=largest)
    assert classes.shape == (height, width)
    assert factor != 1 or (classes == pixels[..., 0] // 128).all()


@pytest.mark.parametrize(("height", "width", "overlap"), [(70, 90, 0.25), (33, 57, 0.25), (20, 81, 0.5)])
def test_two_classes_blend_as_their_logits_do(height, width, overlap):
    rng, logits = np.random.default_rng(0), []

    def infer(windows):
        for _ in windows:
            logits.append(rng.integers(-100, 100, (32, 32)) + 0.5)
            yield Measured(None, [np.stack([logits[-1] > 0, np.abs(logits[-1])]).astype(np.uint8)])

    classes = stitched(np.zeros((height, width, 3), np.uint8), infer, 32, overlap=overlap)
    down, across = Axis.covering(height, 32, overlap), Axis.covering(width, 32, overlap)
    blend = np.zeros((height + 32, width + 32))
    for (row, column), window in zip(np.ndindex(len(down.starts), len(across.starts)), logits, strict=True):
        top, left = down.starts[row], across.starts[column]
        blend[top : top + 32, left : left + 32] += window * np.outer(down.fade(row), across.fade(column))
    blend = blend[:height, :width]
    assert (classes == (blend > 0))[np.abs(blend) > 1e-3].all()


@pytest.mark.parametrize(
    ("length", "side", "starts"),
    [(100, 256, [0]), (640, 640, [0]), (960, 512, [0, 448]), (1500, 768, [0, 732])],
)
def test_windows_grow_to_fit_the_picture(length, side, starts):
    assert Axis.covering(length, 256, 0.125, largest=768) == Axis(side, starts)


@pytest.mark.parametrize("factor", [1, 0.5])
def test_ground_with_no_data_gets_no_class(factor):
    def infer(windows):
        return (Measured(None, [np.ones((2, *window.shape[1:3]), np.uint8)]) for window in windows)

    has_data = np.random.default_rng(0).random((150, 203)) > 0.3
    has_data[:80, :140] = False
    picture = Picture(Image.new("RGB", (203, 150)), Image.fromarray(has_data * np.uint8(255)))
    jobs = classify([Job(picture, (factor, factor), 32, 0.25)], infer)
    classes = np.concatenate([rows for _, strips in jobs for _, rows in strips])
    assert (classes == np.where(has_data, 1, 255)).all()
