"""Views of labelled pictures from any height, in any light, and mixed with each other.

A small network knows only what it has seen, so these stand in for the flights and fields that it has not.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.masks import Mask
from quadrat.io.scene import Pixels

View = tuple[Pixels, Mask]

_THINNEST = 2.0  # pixels across a typical leaf or gap
_NEARLY_PURE = 0.04  # a picture with less than this of other classes is one class at any scale
_LUMA = np.array([0.3, 0.59, 0.11])
# Turns colours about the grey axis, when multiplied by a small angle.
_HUE_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


def least_scale(labels: Mask) -> float:
    """How far a picture can shrink before its classes run together, and its labels are only noise."""
    labelled = labels != IGNORE
    areas = np.bincount(labels[labelled])
    rest = areas.sum() - areas.max()
    if rest < _NEARLY_PURE * areas.sum():
        return 0
    down = (labels[1:] != labels[:-1]) & labelled[1:] & labelled[:-1]
    across = (labels[:, 1:] != labels[:, :-1]) & labelled[:, 1:] & labelled[:, :-1]
    edges = (down.sum() + across.sum()) * math.pi / 4  # a slanted edge is counted in both directions
    return float(_THINNEST * edges / (2 * rest))  # a stripe's width is its area over half its edges


def view_at(picture: View, spot: tuple[int, int], size: int, scale: float, rng: np.random.Generator) -> View:
    """A window around `spot` (row, column), turned at random. A picture that is too small is mirrored."""
    reach = math.ceil(size / scale)
    top, left = (max(0, place - reach) for place in spot)
    pixels, labels = (array[top : spot[0] + reach, left : spot[1] + reach] for array in picture)
    centre = np.array([spot[1] - left, spot[0] - top]) + rng.uniform(-0.2, 0.2, 2) * size / scale

    # Halving averages the pixels, as a camera does. Labels are sampled, which keeps their shares.
    halvings = max(0, min(math.floor(-math.log2(scale) + 0.3), int(math.log2(min(labels.shape)))))
    step = 2**halvings
    height, width = (side // step * step for side in labels.shape)
    pixels, labels = pixels[:height, :width], labels[:height, :width]
    for _ in range(halvings):
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    angle, mirror = rng.uniform(0, 2 * math.pi), rng.choice([-1, 1])
    cos, sin = math.cos(angle) / scale, math.sin(angle) / scale
    turn = np.array([[cos * mirror, -sin], [sin * mirror, cos]])
    to_labels = np.column_stack([turn, centre - turn @ [size / 2, size / 2]])
    margin = math.ceil(reach / step)  # a cubic warp mirrors the picture only once
    pixels = cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_REFLECT)
    to_pixels = np.column_stack([turn / step, (to_labels[:, 2] + 0.5) / step - 0.5 + margin])
    return _warped(pixels, to_pixels, size, cv2.INTER_CUBIC), _warped(
        labels, to_labels, size, cv2.INTER_NEAREST
    )


def _warped(values: NDArray[np.uint8], source: NDArray[np.float64], size: int, how: int) -> NDArray[np.uint8]:
    flags = how | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, source, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)


def mixed(below: View, above: View, rng: np.random.Generator) -> View:
    """One class of `above`, or rows or patches of it, laid over `below`."""
    size = len(below[1])
    present = np.setdiff1d(above[1][::8, ::8], [IGNORE])
    if rng.random() < 0.4 and len(present):
        laid = above[1] == rng.choice(present)
    else:
        relief = _noise(size, int(rng.integers(3, 24)), rng)
        if rng.random() < 0.6:
            relief = 0.5 * relief + _rows(size, rng)
        laid = relief + 0.3 * _noise(size, size // 3, rng) > rng.uniform(-0.6, 0.9)
    opacity = cv2.GaussianBlur(laid.astype(np.float32), (3, 3), 0.6)
    return cv2.blendLinear(above[0], below[0], opacity, 1 - opacity), np.where(laid, above[1], below[1])


def _noise(size: int, cells: int, rng: np.random.Generator) -> NDArray[np.float32]:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _rows(size: int, rng: np.random.Generator) -> NDArray[np.float32]:
    angle, spacing = rng.uniform(0, math.pi), 8 * 10 ** rng.random()
    phases = np.arange(size, dtype=np.float32) * (2 * math.pi / spacing)
    return np.sin(phases[:, None] * math.cos(angle) + phases * math.sin(angle))


def relit(pixels: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
    """With another exposure, white balance, saturation and contrast, and perhaps stains and shadows."""
    if rng.random() < 0.5 * strength:  # as of algae or damp: a colour alone must not make a class
        tint = rng.lognormal(-0.1, 0.15) * rng.lognormal(np.array([-0.06, 0, -0.12]), 0.1)
        pixels = _in_patches(pixels, tint, cells=int(rng.integers(3, 24)), edge=1, rng=rng)
    if rng.random() < 0.2 * strength:
        skylight = rng.uniform(0.25, 0.7) * np.array([0.92, 1, 1.12])
        pixels = _in_patches(pixels, skylight, cells=int(rng.integers(3, 12)), edge=6, rng=rng)

    saturation = rng.lognormal(-0.1 * strength, 0.3 * strength)
    colours = saturation * np.eye(3) + (1 - saturation) * _LUMA
    colours = (np.eye(3) + rng.normal(0, 0.1 * strength) * _HUE_TURN) @ colours
    gains = rng.lognormal(0, 0.25 * strength) * rng.lognormal(0, strength * np.array([0.06, 0.025, 0.08]))
    haze = rng.uniform(-0.4, 0.4) * strength if rng.random() < 0.5 else 0  # below 0, a phone's contrast
    glow = haze * (rng.uniform(120, 240) if haze > 0 else pixels.mean())
    pixels = cv2.transform(pixels, np.column_stack([gains[:, None] * colours * (1 - haze), np.full(3, glow)]))
    curve = 255 * np.linspace(0, 1, 256) ** rng.lognormal(0, 0.2 * strength)
    return cv2.LUT(pixels, curve.round().astype(np.uint8))


def _in_patches(
    pixels: Pixels, gains: NDArray[np.float64], cells: int, edge: float, rng: np.random.Generator
) -> Pixels:
    """Red, green and blue are multiplied by `gains` in random patches. A higher `edge` is sharper."""
    opacity = (_noise(len(pixels), cells, rng) * edge).clip(0, 1)
    return cv2.blendLinear(cv2.transform(pixels, np.diag(gains)), pixels, opacity, 1 - opacity)


def rephotographed(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Perhaps softer or sharper, and perhaps as a JPEG."""
    if (draw := rng.random()) < 0.2:
        pixels = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.4, 1.2))
    elif draw < 0.4:
        pixels = cv2.addWeighted(pixels, 1.8, cv2.GaussianBlur(pixels, (3, 3), 1), -0.8, 0)
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
        encoded = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), quality)[1]
        pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    return pixels
