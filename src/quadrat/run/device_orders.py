"""What a GPU needs to cut one photo's tiles. The reader's threads prepare it."""

import math

import numpy as np
from PIL import ExifTags, Image

from quadrat.io.photos.colour import to_srgb
from quadrat.io.photos.photo import TURNS, opened
from quadrat.run.framing.framer import Shot
from quadrat.vision.device_cutter import Order
from quadrat.vision.tiling import BoxTiler, Tiler

_COARSEST = 8  # the most that a JPEG can be reduced while it is decoded
_PREVIEW = 128  # pixels along the short side


def order_for(shot: Shot, tiler: Tiler) -> Order | None:
    """None where only the processor can cut the tiles."""
    if not isinstance(tiler, BoxTiler):
        return None
    photo = shot.photo
    reduction = tiler.reduction(photo.size)
    source, further, upright = _source(shot, reduction)
    size = (math.ceil(photo.size[0] / reduction), math.ceil(photo.size[1] / reduction))
    layout = tiler.layout(size, lambda: _preview(shot))
    if any(layout.overhang):
        return None
    return Order.of(source, further, upright, shot.whole.size, shot.outline, layout, tiler.size)


def _source(shot: Shot, reduction: int) -> tuple[bytes | np.ndarray, int, Image.Transpose | None]:
    """A file or its pixels, how much they are still to be reduced, and what sets them upright."""
    if min(shot.decoded, default=math.inf) > reduction:
        with opened(shot.whole.path) as file:
            is_plain, orientation = _is_srgb_jpeg(file), file.getexif().get(ExifTags.Base.Orientation, 1)
        if is_plain:
            if not shot.decoded:
                shot.whole_pixels(_COARSEST)  # which finds damage. The GPU's decoder would paint over it.
            return shot.whole.path.read_bytes(), reduction, TURNS.get(orientation)
        shot.whole_pixels(reduction)
    pixels = shot.decoded[max(made for made in shot.decoded if made <= reduction)]
    reduced_by = round(max(shot.whole.size) / max(pixels.size))  # only a JPEG comes reduced
    return np.asarray(pixels), max(1, reduction // reduced_by), None


def _is_srgb_jpeg(file: Image.Image) -> bool:
    if file.format != "JPEG" or file.mode != "RGB":
        return False
    pixel = Image.new("RGB", (1, 1))
    return to_srgb(pixel, file) is pixel


def _preview(shot: Shot) -> Image.Image:
    image = shot.decoded[max(shot.decoded)]
    image = image.reduce(max(1, min(image.size) // _PREVIEW))
    return shot.outline.straightened(image, max(image.size) / max(shot.whole.size)) if shot.outline else image
