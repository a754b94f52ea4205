"""Bringing a picture to the ground resolution that a model learned, or saying why that cannot be done."""

import math
from collections.abc import Sequence

from quadrat.cover.recipe import Mapmaking
from quadrat.errors import PhotoError

Factors = tuple[float, float]  # for the width and the height

_NEAR_ENOUGH = 0.05  # resampling by less blurs more than it helps


def factors_for(
    size: tuple[int, int], pixel_cm: Factors | None, learned_cm: Sequence[float] | None, settings: Mapmaking
) -> Factors:
    """`learned_cm` is the finest and the coarsest pixel that the model learned from."""
    if pixel_cm is None:
        factor = settings.scale
        if settings.longest_side:
            factor = min(factor, settings.longest_side / max(size))
        return factor, factor
    actual = math.sqrt(pixel_cm[0] * pixel_cm[1])
    wanted = min(max(actual, learned_cm[0]), learned_cm[-1]) if learned_cm else actual / settings.scale
    if learned_cm and not 1 / settings.finest <= actual / wanted <= settings.coarsest:
        learned = " to ".join(dict.fromkeys(f"{size:.3g}" for size in learned_cm))
        raise PhotoError(
            f"wrong resolution: its pixels are {actual:.3g} cm, and the model learned from {learned} cm; "
            "train one at this resolution"
        )
    factors = pixel_cm[0] / wanted, pixel_cm[1] / wanted
    return (1.0, 1.0) if all(abs(factor - 1) < _NEAR_ENOUGH for factor in factors) else factors


def pixel_cm_of(pixel_m: Factors | None, stated_cm: float | None) -> Factors | None:
    """From the georeferencing if there is any, and else as the user stated it."""
    if pixel_m:
        return 100 * pixel_m[0], 100 * pixel_m[1]
    return (stated_cm, stated_cm) if stated_cm else None
