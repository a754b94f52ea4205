"""Cheaper settings of the probe, and whether the held-out photos show them to be as good as the full one."""

import numpy as np

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.data.split import Split
from quadrat.cover.metrics import Confusions, ious
from quadrat.cover.recipe import ProbeRecipe
from quadrat.vision.graph import tapped_blocks

_COARSEST_PATCH = 16  # pixels
_FEWEST_PHOTOS = 4
_DRAWS = 200
_MOST_LOST, _MOST_LOST_BY_A_CLASS = 0.01, 0.02  # IoU


def can_judge(pieces: Pieces, parts: Split) -> bool:
    """Only several held-out photos of every class can: a coarser probe loses the small, rare ones first."""
    photos = np.count_nonzero(pieces.areas[parts.validation], axis=0)
    return bool((photos[pieces.areas.any(axis=0)] >= _FEWEST_PHOTOS).all())


def cheaper_recipes(recipe: ProbeRecipe, depth: int) -> list[ProbeRecipe]:
    """Each cheaper than the last: patches twice as wide, and then half of the backbone's blocks too."""
    patch = 2 * recipe.pixels_per_patch
    if patch > _COARSEST_PATCH or recipe.size % (2 * patch):
        return []
    blocks = list(tapped_blocks(recipe.taps, depth))
    halved = sorted({max(1, block // 2) for block in blocks})
    taps = [blocks, halved] if halved != blocks and len(halved) == len(blocks) else [blocks]
    return [recipe.model_copy(update={"pixels_per_patch": patch, "taps": chosen}) for chosen in taps]


def is_as_good(cheap: Confusions, full: Confusions) -> bool:
    """Whether little is lost, even with its standard error added: photos that tell nothing excuse nothing."""
    is_labelled = full[:, :-1].any(axis=(0, 2))

    def losses(photos: np.ndarray) -> np.ndarray:
        return np.nan_to_num(ious(full[photos]) - ious(cheap[photos]))[is_labelled]

    draws = np.random.default_rng(0).integers(len(full), size=(_DRAWS, len(full)))
    error = np.std([losses(photos).mean() for photos in draws])
    lost = losses(np.arange(len(full)))
    return bool(lost.mean() + error <= _MOST_LOST and lost.max() <= _MOST_LOST_BY_A_CLASS)
