"""Random views of a labelled picture. All geometry is one resampling, so a view is blurred only once."""

import cv2
import numpy as np

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.masks import Mask
from quadrat.cover.recipe import AugmentedRecipe
from quadrat.io.scene import Pixels

View = tuple[Pixels, Mask]

_MOST_DEGREES = 20
_GRID_CELLS, _GRID_STRETCH = 5, 0.3
_BARREL = 0.05
_JITTER = 0.2


def view(
    pixels: Pixels, labels: Mask, spot: tuple[int, int], recipe: AugmentedRecipe, rng: np.random.Generator
) -> View:
    """A window that holds the pixel at `spot` (row, column), or nearly."""
    chosen: set[str] = {name for name in recipe.augmentations if rng.random() < recipe.augment_chance}
    size, low = recipe.size, min(recipe.scales)
    tenths = round((max(recipe.scales) - low) * 10)
    scale = round(low + rng.integers(tenths + 1) / 10, 3)
    axes, centre = [], []
    for place, length in zip(spot, labels.shape, strict=True):
        steps = np.arange(size, dtype=float)
        if "grid" in chosen:
            knots = np.cumsum([0, *rng.uniform(1 - _GRID_STRETCH, 1 + _GRID_STRETCH, _GRID_CELLS)])
            steps = np.interp(steps, np.linspace(0, size - 1, len(knots)), knots / knots[-1] * (size - 1))
        axes.append((steps - (size - 1) / 2).astype(np.float32))
        span = size / scale
        start = np.clip(place - rng.uniform(0.1, 0.9) * span, min(0, length - span), max(0, length - span))
        centre.append(round(start) + (span - 1) / 2)
    ys, xs = np.meshgrid(*axes, indexing="ij")
    if "optical" in chosen:
        bulge = 1 + rng.uniform(-_BARREL, _BARREL) * (xs**2 + ys**2) / (size / 2) ** 2
        xs, ys = (xs * bulge).astype(np.float32), (ys * bulge).astype(np.float32)
    if "rotate" in chosen:
        angle = np.radians(rng.uniform(-_MOST_DEGREES, _MOST_DEGREES))
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        xs, ys = xs * cos - ys * sin, xs * sin + ys * cos
    if "flip" in chosen:
        xs = -xs
    if recipe.turns:
        if rng.random() >= 0.5:
            xs, ys = ys, xs
        xs, ys = xs * float(rng.choice([-1, 1])), ys * float(rng.choice([-1, 1]))
    xs, ys = (xs / scale + centre[1]).astype(np.float32), (ys / scale + centre[0]).astype(np.float32)
    interpolation = cv2.INTER_LINEAR if scale < 0.75 else cv2.INTER_CUBIC
    seen = cv2.remap(pixels, xs, ys, interpolation, borderMode=cv2.BORDER_REFLECT)
    return _recoloured(seen, chosen, rng), cv2.remap(labels, xs, ys, cv2.INTER_NEAREST, borderValue=IGNORE)


def _recoloured(pixels: Pixels, chosen: set[str], rng: np.random.Generator) -> Pixels:
    def near_one() -> float:
        return rng.uniform(1 - _JITTER, 1 + _JITTER)

    levels = np.arange(256.0)
    if "colour" in chosen:
        hsv = [(levels + rng.uniform(-4, 4)) % 180, levels * near_one(), levels * near_one()]
        table = np.stack(hsv, axis=-1).clip(0, 255).astype(np.uint8)[None]
        pixels = cv2.cvtColor(cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)
    if "clahe" in chosen:
        lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB)
        lab[..., 0] = cv2.createCLAHE(rng.uniform(1, 4)).apply(np.ascontiguousarray(lab[..., 0]))
        pixels = cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)
    if "contrast" in chosen:
        levels = ((levels - 128) * near_one() + 128 * near_one()).clip(0, 255)
    if "gamma" in chosen:
        levels = 255 * (levels / 255) ** near_one()
    return cv2.LUT(pixels, levels.round().astype(np.uint8))
