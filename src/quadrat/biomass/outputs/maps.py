"""Pictures of where on the measured ground the mass lies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from quadrat.biomass.data.units import UNIT_LABELS
from quadrat.biomass.estimator import Estimator, Observations
from quadrat.biomass.methods.arrays import Array
from quadrat.io.files import key_of
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.run.framing import FramedEntry, Framing
from quadrat.run.framing.sizes import Frame
from quadrat.run.maps import draw_maps
from quadrat.version import __version__
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import tensors_key
from quadrat.vision.tiling import Tiling

_WIDTH, _BAR_HEIGHT, _KEY_HEIGHT, _GAP = 900, 14, 54, 6  # pixels
_SMOOTHING = 2.0  # patches: a single one says little
_HEADROOM = 1.5  # the top of the colour scale, over the heaviest photo's mean


@dataclass(frozen=True)
class Overlay:
    """A mass map to lay over its photo."""

    image: Image.Image  # RGBA, in the upright photo's shape, and clear outside the frame
    colours: list[str]  # of the scale, from 0 to `top`
    top: float
    unit: str


def scale_top(totals: Array) -> float:
    """A round figure for the top of the colour scale that all of a run's maps share."""
    top = _HEADROOM * float(np.nan_to_num(totals).max(initial=1e-3))
    step = 10 ** math.floor(math.log10(top)) / 2
    return float(math.ceil(top / step) * step)


def write_maps(
    estimator: Estimator,
    entries: Sequence[FramedEntry],
    frame: Frame | None,
    observed: Observations,
    totals: Array,
    paths: Sequence[Path],
) -> None:
    pipeline, top = estimator.patch_pipeline, scale_top(totals)
    unit = UNIT_LABELS[estimator.record.units.reported]
    head = tensors_key(vars(estimator.corrections.patch_head))
    style = key_of(__version__, pipeline.passes[0].cache_key, head, frame, unit, top)
    keys = {
        place: key_of(style, photo.key, repr(observed.framings[place]), float(totals[place]))
        for place, photo in enumerate(observed.photos)
        if photo and not np.isnan(totals[place])
    }

    def draw(place: int, photo: Photo, outputs: Outputs) -> Image.Image:
        image, shares = _mass_shares(estimator, frame, photo, observed.framings[place], outputs[0])
        return _sheet(image, _coloured(shares * totals[place] / top), f"mean {totals[place]:.0f} {unit}", top)

    settled = [
        replace(entry, framing=framing) for entry, framing in zip(entries, observed.framings, strict=True)
    ]
    run = partial(pipeline.run, retile=estimator.scale(frame).retile)
    draw_maps(settled, paths, keys, run, draw, estimator.runtime.cache)


def draw_overlay(
    estimator: Estimator, entry: FramedEntry, frame: Frame | None, total: float, top: float
) -> Overlay:
    (result,) = estimator.patch_pipeline.known([entry], "Drawing maps", estimator.scale(frame).retile)
    assert result.photo
    _, shares = _mass_shares(estimator, frame, result.photo, result.framing, result.outputs[0])
    size = read_photo(entry.path).size
    shrink = _WIDTH / max(size)
    canvas = Image.new("RGBA", (round(size[0] * shrink), round(size[1] * shrink)))
    heat = _coloured(shares * total / top).convert("RGBA").resize(canvas.size, Image.Resampling.BILINEAR)
    if outline := result.photo.outline:
        heat = Image.fromarray(outline.laid_back(np.asarray(heat), np.asarray(canvas), shrink))
    steps = np.asarray(_coloured(np.linspace(0, 1, 9)[None]))[0]
    colours = ["#{:02x}{:02x}{:02x}".format(*colour) for colour in steps]
    return Overlay(heat, colours, top, UNIT_LABELS[estimator.record.units.reported])


def _mass_shares(
    estimator: Estimator, frame: Frame | None, photo: Photo, framing: Framing | None, tokens: Array
) -> tuple[Image.Image, Array]:
    """The measured ground, and a coarse grid over it of the mass as a multiple of its mean."""
    tiling = estimator.scale(frame).retile(cast(Tiling, estimator.requests[-1].tiling), photo, framing)
    image = photo.pixels(tiling.reduction(photo.size))
    turns = tiling.turns(image)
    width, height = image.size[::-1] if turns % 2 else image.size
    coarse = (_WIDTH // 4, max(1, round(_WIDTH / 4 * height / width)))
    roots = estimator.corrections.patch_head(tokens.astype(np.float64))[..., 0]
    masses = _stitched(roots, tiling, coarse).clip(0) ** 2 + 1e-9
    return image, np.rot90(masses / np.nanmean(masses), -turns)


def _stitched(patches: Array, tiling: Tiling, size: tuple[int, int]) -> Array:
    """The tiles' values, one tile below the other, laid out on the turned photo. NaN where no tile lies."""
    from scipy.ndimage import gaussian_filter

    boxes = np.array(tiling.boxes(size)).round().astype(int)
    across = patches.shape[1]
    tiles = tiling.opposing(patches.reshape(len(boxes), -1, across).astype(np.float32))
    width, height = size
    sums, counts = np.zeros((2, max(height, boxes[:, 3].max()), max(width, boxes[:, 2].max())))
    for (left, top, right, bottom), tile in zip(boxes, tiles, strict=True):
        sums[top:bottom, left:right] += Image.fromarray(tile).resize((right - left, bottom - top))
        counts[top:bottom, left:right] += 1
    sums, counts = sums[:height, :width], counts[:height, :width]
    reach = _SMOOTHING * (boxes[0, 2] - boxes[0, 0]) / across
    smooth = gaussian_filter(sums, reach) / gaussian_filter(counts, reach).clip(1e-9)
    return np.where(counts > 0, smooth, np.nan)


def _coloured(shares_of_top: Array) -> Image.Image:
    from matplotlib import colormaps

    return Image.fromarray(colormaps["viridis"](shares_of_top, bytes=True)[..., :3])


def _sheet(image: Image.Image, heat: Image.Image, caption: str, top: float) -> Image.Image:
    """The ground; below it the same in grey under its mass; and the colour scale."""
    image.thumbnail((_WIDTH, _WIDTH))
    width, height = image.size
    under_heat = Image.blend(
        image.convert("L").convert("RGB"), heat.resize(image.size, Image.Resampling.BILINEAR), 0.65
    )
    sheet = Image.new("RGB", (width, 2 * height + _GAP + _KEY_HEIGHT), "white")
    sheet.paste(image)
    sheet.paste(under_heat, (0, height + _GAP))
    sheet.paste(_coloured(np.tile(np.linspace(0, 1, width), (_BAR_HEIGHT, 1))), (0, 2 * (height + _GAP)))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(min(20, max(9, width // 20)))
    for anchor, x, text in [("ls", 2, "0"), ("ms", width / 2, caption), ("rs", width - 2, f"{top:g}")]:
        pen.text((x, sheet.height - 10), text, "black", font, anchor)
    return sheet
