"""Views of the data of `green-cover` from higher up than it was taken."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from green_cover_data import PLANT, pixels_of

from quadrat.cover.methods.small.variety import view_at

VIEW = 384  # pixels a side
VIEWS_OF_A_SET = 100


def views_of(table: Path, rng: np.random.Generator):
    """From several heights."""
    rows = pd.read_csv(table)
    for row in rows.sample(VIEWS_OF_A_SET, replace=len(rows) < VIEWS_OF_A_SET, random_state=0).itertuples():
        pixels = pixels_of(table.parent / row.photo)
        spot = tuple(int(rng.uniform(0.3, 0.7) * side) for side in pixels.shape[:2])
        least = VIEW / min(pixels.shape[:2]) / 2  # mirrored more than this, it is a pattern and no field
        scale = np.exp(rng.uniform(np.log(least), np.log(4 * least)))
        yield view_at((pixels, pixels_of(table.parent / row.mask)[..., 0]), spot, VIEW, scale, rng)


def crop_rows(tables: list[Path], wanted: int, rng: np.random.Generator):
    """Synthetic, as no set shows a whole field: rows of one photo's plants on another's soil."""
    views = [view for table in tables for view in views_of(table, rng)]
    bare = [pixels for pixels, labels in views if np.mean(labels == PLANT) < 0.03]
    green = [pixels for pixels, labels in views if np.mean(labels == PLANT) > 0.7]
    for number in range(wanted):
        soil, plants = bare[rng.integers(len(bare))], green[rng.integers(len(green))]
        distant = np.tile(cv2.resize(plants, (VIEW // 4, VIEW // 4), interpolation=cv2.INTER_AREA), (4, 4, 1))
        yield f"rows-{number}", *_rows_on(soil, distant, rng)


def _rows_on(soil: np.ndarray, plants: np.ndarray, rng: np.random.Generator):
    """Ragged rows with gaps, alleys, shadows and wheel tracks."""

    def noise(across: int, along: int) -> np.ndarray:
        return cv2.resize(rng.standard_normal((along, across)), (VIEW, VIEW), interpolation=cv2.INTER_CUBIC)

    ys, xs = np.mgrid[:VIEW, :VIEW] * 2 * np.pi
    spacing = np.exp(rng.uniform(np.log(8), np.log(70)))
    vigour = np.sin(xs / spacing) + 0.3 * noise(12, 6) + 0.35 * noise(128, 128)
    is_sown = (np.sin(ys / (spacing * rng.uniform(3, 8))) > rng.uniform(-1.3, -0.8)) & (noise(3, 1) > -0.8)
    is_plant = (vigour > rng.uniform(0, 1.4)) & is_sown
    is_shaded = np.roll(is_plant, round(spacing * rng.uniform(0, 0.15)), axis=1)

    mean = soil.mean((0, 1))
    ground = mean * rng.uniform(0.9, 1.6) + (soil - mean) * rng.uniform(0.1, 0.4)
    ground *= (1 + rng.uniform(0, 0.12) * noise(96, 2) - 0.6 * is_shaded)[..., None]
    pixels = cv2.GaussianBlur(np.where(is_plant[..., None], plants, ground), (3, 3), 0.6).clip(0, 255)
    turn = cv2.getRotationMatrix2D((VIEW / 2, VIEW / 2), rng.choice([0, 90, rng.uniform(0, 180)]), 1)
    return (
        cv2.warpAffine(values.astype(np.uint8), turn, (VIEW, VIEW), borderMode=cv2.BORDER_REFLECT)
        for values in (pixels, is_plant)
    )
