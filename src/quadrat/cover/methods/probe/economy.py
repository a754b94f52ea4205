"""Cheaper settings of the probe, and whether the held-out photos can tell them from the full one."""

import numpy as np

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.data.split import Split
from quadrat.cover.metrics import Confusions, ious
from quadrat.cover.recipe import ProbeRecipe
from quadrat.vision.graph import tapped_blocks

_COARSEST_PATCH = 16  # pixels
_FEWEST_PHOTOS = 4
_DRAWS = 200
# In mIoU. Few photos can tell nothing apart, and that must not excuse a real loss.
_NEVER_MATTERS, _ALWAYS_MATTERS = 0.003, 0.01


def can_judge(pieces: Pieces, parts: Split) -> bool:
    """Only held-out photos of every class can: a coarser probe loses the small, rare ones first."""
    held_out = pieces.areas[parts.validation]
    return len(held_out) >= _FEWEST_PHOTOS and bool((held_out.any(axis=0) == pieces.areas.any(axis=0)).all())


def cheaper_recipes(recipe: ProbeRecipe, depth: int) -> list[ProbeRecipe]:
    """Cheapest first: patches twice as wide with half of the backbone's blocks, and then with all."""
    patch = 2 * recipe.pixels_per_patch
    if patch > _COARSEST_PATCH or recipe.size % (2 * patch):
        return []
    blocks = list(tapped_blocks(recipe.taps, depth))
    halved = sorted({max(1, block // 2) for block in blocks})
    taps = [halved, blocks] if halved != blocks else [blocks]
    return [recipe.model_copy(update={"pixels_per_patch": patch, "taps": chosen}) for chosen in taps]


def is_as_good(cheap: Confusions, full: Confusions) -> bool:
    """Whether the loss of mIoU is within its standard error over the same photos."""

    def loss(photos: np.ndarray) -> float:
        return float(np.nanmean(ious(full[photos])) - np.nanmean(ious(cheap[photos])))

    draws = np.random.default_rng(0).integers(len(full), size=(_DRAWS, len(full)))
    error = np.std([loss(photos) for photos in draws])
    return bool(loss(np.arange(len(full))) <= np.clip(error, _NEVER_MATTERS, _ALWAYS_MATTERS))
