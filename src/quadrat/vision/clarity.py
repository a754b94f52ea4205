"""Whether tiles are bright, sharp and in true colour. A backbone's features hardly notice any of it."""

from typing import Any

import numpy as np

FAULTS = ("too dark", "blurred or blank", "not in colour", "false colour", "false colour")
_EVERY = 8  # rows and columns that are sampled
_WIDE = 4  # pixels, of coarse detail
_GREEN_OUTWEIGHS = 20  # times its area of crimson


def clarity(tiles: Any, xp: Any = np) -> Any:
    """Brightness, sharpness and three colour scores for each tile. A low score marks that one of `FAULTS`.

    `xp` is the library of `tiles`: NumPy, or torch on a GPU.
    """
    rows, columns = tiles[:, ::_EVERY, :, 1], tiles[:, :, ::_EVERY, 1].swapaxes(1, 2)
    sharpness = xp.minimum(_sharpness(rows, xp), _sharpness(columns, xp))

    sample = xp.asarray(tiles[:, ::_EVERY, ::_EVERY], dtype=xp.float32).reshape(len(tiles), -1, 3)
    red, green, blue = sample[..., 0], sample[..., 1], sample[..., 2]
    brightest = xp.maximum(xp.maximum(red, green), blue)
    darkest = xp.minimum(xp.minimum(red, green), blue)
    # Infrared shown as red makes plants crimson. Even red soil has less blue than green.
    natural = 1 - ((red > green + 20) & (blue >= green)).mean(1, dtype=xp.float32)
    colours = [(brightest - darkest).mean(1), natural, _green_or_bare(red, green, blue, xp)]
    return xp.stack([xp.quantile(brightest, 0.9, 1), sharpness, *colours], 1)


def _green_or_bare(red: Any, green: Any, blue: Any, xp: Any) -> Any:
    """A few seedlings give infrared away too: they are deep crimson, and nothing at all is green."""
    crimson = (red > 1.45 * green + 10) & (red > 1.25 * blue + 10) & (blue >= green)
    leafy = (green > red + 5) & (green > blue)
    excess = crimson.mean(1, dtype=xp.float32) - _GREEN_OUTWEIGHS * leafy.mean(1, dtype=xp.float32)
    return 1 - excess.clip(0)


def _sharpness(lines: Any, xp: Any) -> Any:
    """Fine detail over coarse detail, along the lines."""
    values = xp.asarray(lines, dtype=xp.int16)

    def detail(step: int) -> Any:
        curves = abs(values[..., 2 * step :] + values[..., : -2 * step] - 2 * values[..., step:-step])
        return (curves - 1).clip(0).mean((1, 2), dtype=xp.float32)  # less the rounding of a smooth slope

    return detail(1) / (detail(_WIDE) + 0.5)
