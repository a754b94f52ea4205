"""A picture of where in the frame the mass lies."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from quadrat.biomass.methods.linear import Affine, Array
from quadrat.io.photo import Photo
from quadrat.vision.tiling import Tiling

_WIDTH, _BAR, _GAP = 900, 54, 6
_SMOOTHING = 2.0  # patches: a single one says little


def density(tokens: Array, where: Affine, tiling: Tiling, size: tuple[int, int]) -> Array:
    """Each pixel's mass as a multiple of the frame's mean, in the turned photo. NaN where no tile lies."""
    from scipy.ndimage import gaussian_filter

    boxes = np.array(tiling.boxes(size)).round().astype(int)
    roots = where(tokens.astype(np.float64))[..., 0].reshape(len(boxes), -1, tokens.shape[1])
    roots = tiling.opposing(roots)
    total, times = np.zeros((2, max(size[1], boxes[:, 3].max()), max(size[0], boxes[:, 2].max())))
    for (left, top, right, bottom), own in zip(boxes, roots, strict=True):
        total[top:bottom, left:right] += Image.fromarray(own.astype(np.float32)).resize(
            (right - left, bottom - top)
        )
        times[top:bottom, left:right] += 1
    total, times = total[: size[1], : size[0]], times[: size[1], : size[0]]
    reach = _SMOOTHING * (boxes[0, 2] - boxes[0, 0]) / tokens.shape[1]
    smooth = gaussian_filter(total, reach) / gaussian_filter(times, reach).clip(1e-9)
    masses = np.where(times > 0, smooth.clip(0) ** 2 + 1e-9, np.nan)
    return masses / np.nanmean(masses)


def draw_map(
    photo: Photo, tokens: Array, where: Affine, tiling: Tiling, total: float, unit: str
) -> Image.Image:
    """The frame, and below it the same in grey under its mass."""
    from matplotlib import colormaps

    image = photo.pixels(tiling.reduction(photo.size))
    turns = tiling.turns(image)
    turned = image.rotate(90 * turns, expand=True)
    coarse = (_WIDTH // 4, max(1, round(_WIDTH / 4 * turned.height / turned.width)))
    masses = np.rot90(density(tokens, where, tiling, coarse), -turns) * total
    image.thumbnail((_WIDTH, _WIDTH))
    top = float(f"{max(np.nanmax(masses), 1e-3):.2g}")
    colours = colormaps["viridis"](masses / top, bytes=True)
    heat = Image.fromarray(colours[..., :3]).resize(image.size, Image.Resampling.BILINEAR)
    sheet = Image.new("RGB", (image.width, 2 * image.height + _GAP + _BAR), "white")
    sheet.paste(image)
    sheet.paste(Image.blend(image.convert("L").convert("RGB"), heat, 0.65), (0, image.height + _GAP))
    bar = colormaps["viridis"](np.linspace(0, 1, image.width)[None].repeat(14, axis=0), bytes=True)
    sheet.paste(Image.fromarray(bar[..., :3]), (0, sheet.height - _BAR + _GAP))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(min(20, max(9, image.width // 20)))
    labels = {
        "ls": (2, "0"),
        "ms": (image.width / 2, f"mean {total:.0f} {unit}"),
        "rs": (image.width - 2, f"{top:.0f}"),
    }
    for anchor, (x, text) in labels.items():
        draw.text((x, sheet.height - 10), text, "black", font, anchor)
    return sheet
