"""Pixel values that are not bytes: which of them are data, and which stands for white."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

USUAL_WHITES = (1, 255, 65535)
_SENTINELS_UP_TO, _SENTINELS_FROM = -999, 1e20  # no light is so dark, or so bright


def can_hold_sentinels(dtype: str | np.dtype[Any]) -> bool:
    return np.dtype(dtype).kind in "fi"


def is_data(values: NDArray[Any]) -> NDArray[np.bool_]:
    """False where any band (the first axis) has NaN, or a stand-in for no data such as -9999."""
    return np.asarray(((values > _SENTINELS_UP_TO) & (values < _SENTINELS_FROM)).all(axis=0))


def white_of(values: NDArray[Any]) -> float:
    """One of USUAL_WHITES if the values fill that range, as a picture does; or else the brightest of them."""
    brightest = float(np.quantile(values, 0.999)) if values.size else 1.0
    for white in USUAL_WHITES:
        if 0.4 * white < brightest <= white:
            return white
    return brightest if brightest > 0 else 1.0


def as_bytes(values: NDArray[Any], white: float) -> NDArray[np.uint8]:
    if values.dtype == np.uint8 and white == 255:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        return (np.nan_to_num(values * np.float32(255 / white)) + 0.5).clip(0, 255).astype(np.uint8)
