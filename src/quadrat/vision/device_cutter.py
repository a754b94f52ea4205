"""Cuts tiles on a GPU, many photos at once: decode, straighten, turn, crop, resize and check.

Each tile is one homography, from its own unit square to that of the stored photo. The tiler's `Layout` and
the frame's `Outline` decide it, as they do on the processor.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate
from torchvision import io

from quadrat.io.photos.outline import Outline
from quadrat.vision.clarity import clarity
from quadrat.vision.tiling import Layout

_PIXELS_AT_ONCE = 40_000_000  # of photos and of samples together: about 1 GB
_QUARTER_TURNS = (None, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)

Cut = tuple[Tensor, np.ndarray]  # a photo's tiles on the device, and their clarity


@dataclass(frozen=True)
class Order:
    """The tiles that are wanted from one photo."""

    source: bytes | np.ndarray  # a JPEG's file, or pixels that are already decoded
    reduction: int  # how many times smaller the source is made first
    homographies: np.ndarray  # tile, 3, 3
    size: int  # of a tile
    oversampling: int  # samples along each of its pixels, so that shrinking loses no detail

    @classmethod
    def of(
        cls,
        source: bytes | np.ndarray,
        reduction: int,
        upright: Image.Transpose | None,
        photo_size: tuple[int, int],
        outline: Outline | None,
        layout: Layout,
        size: int,
    ) -> Order:
        """`upright` turns the source into the photo, and `layout` lies in the photo or inside its outline."""
        left, top, right, bottom = np.array(layout.boxes).T
        boxes = np.zeros((len(left), 3, 3))
        boxes[:, 0, 0], boxes[:, 0, 2] = right - left, left
        boxes[:, 1, 1], boxes[:, 1, 2] = bottom - top, top
        boxes[:, 2, 2] = 1
        in_view = _undoing(_QUARTER_TURNS[layout.turns]) @ _shrinking(layout.size) @ boxes
        in_photo = _shrinking(photo_size) @ outline.perspective @ in_view if outline else in_view
        longest = max(abs(right[0] - left[0]), abs(bottom[0] - top[0]))
        return cls(source, reduction, _undoing(upright) @ in_photo, size, math.ceil(longest / size))


def _shrinking(size: tuple[int, int]) -> np.ndarray:
    """From pixels to the unit square."""
    return np.diag([1 / size[0], 1 / size[1], 1])


@cache
def _undoing(turn: Image.Transpose | None) -> np.ndarray:
    """From the unit square of a turned picture to the original's, by seeing where Pillow puts its corners."""
    corners = Image.fromarray(np.array([[(0, 0, 1), (1, 0, 1)], [(0, 1, 1), (1, 1, 1)]], np.uint8))
    (origin, across), (down, _) = np.asarray(corners if turn is None else corners.transpose(turn), float)
    return np.stack([across - origin, down - origin, origin], axis=1)


class DeviceCutter:
    """Threads may share one. Each works on a CUDA stream of its own, and so never waits for the network."""

    def __init__(self, device: str) -> None:
        self._device = torch.device(device)
        self._thread = threading.local()

    def cut(self, orders: Sequence[Order]) -> list[Cut | None]:
        """None for a photo that the device could not decode, or had no room for."""
        cuts: list[Cut | None] = [None] * len(orders)
        with self._stream(), torch.no_grad(), suppress(torch.OutOfMemoryError):
            sources = self._decoded(orders)
            for places in _batches(orders, sources):
                photos = torch.stack([sources.pop(place) for place in places])
                tiles = _resampled(photos, [orders[place] for place in places])
                # Fetching this also waits for the tiles, so that another stream may then read them.
                scores = clarity(tiles.flatten(0, 1), torch).unflatten(0, (len(places), -1)).cpu().numpy()
                for place, *cut in zip(places, tiles, scores, strict=True):
                    cuts[place] = cut[0], cut[1]
        return cuts

    def _stream(self) -> AbstractContextManager[Any]:
        if self._device.type != "cuda":
            return nullcontext()
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream(self._device)
        return torch.cuda.stream(self._thread.stream)

    def _decoded(self, orders: Sequence[Order]) -> dict[int, Tensor]:
        """Each source as (RGB, height, width) on the device, by its place."""
        sources, files = {}, {}
        for place, order in enumerate(orders):
            if isinstance(order.source, bytes):
                files[place] = torch.frombuffer(bytearray(order.source), dtype=torch.uint8)
            else:
                sources[place] = torch.tensor(order.source, device=self._device).permute(2, 0, 1)
        return sources | self._decoded_jpegs(files)

    def _decoded_jpegs(self, files: dict[int, Tensor]) -> dict[int, Tensor]:
        """One file that the decoder refuses fails a whole batch, which is then tried one by one."""
        if not files:
            return {}
        with suppress(RuntimeError, AttributeError):  # the second, in a torchvision without the decoder
            decoded = io.decode_jpeg(list(files.values()), io.ImageReadMode.RGB, self._device)
            if self._device.type == "cuda":
                torch.cuda.current_stream(self._device).synchronize()
            return dict(zip(files, decoded, strict=True))
        singles = [self._decoded_jpegs({place: files[place]}) for place in files] if len(files) > 1 else []
        return {place: pixels for single in singles for place, pixels in single.items()}


def _batches(orders: Sequence[Order], sources: dict[int, Tensor]) -> Iterator[list[int]]:
    """The places of photos that have the same shapes, a bounded number of pixels at a time."""
    alike = defaultdict(list)
    for place, pixels in sources.items():
        order = orders[place]
        alike[
            pixels.shape[1:], order.reduction, len(order.homographies), order.size, order.oversampling
        ].append(place)
    for (shape, _, tiles, size, oversampling), places in alike.items():
        most = max(1, _PIXELS_AT_ONCE // (math.prod(shape) + tiles * (size * oversampling) ** 2))
        yield from (places[start : start + most] for start in range(0, len(places), most))


def _resampled(photos: Tensor, orders: Sequence[Order]) -> Tensor:
    """(photo, RGB, height, width) to (photo, tile, height, width, RGB)."""
    first, device = orders[0], photos.device
    pixels = avg_pool2d(photos.float(), first.reduction, ceil_mode=True)
    homographies = torch.tensor(np.stack([order.homographies for order in orders]), dtype=torch.float32)
    side = first.size * first.oversampling
    steps = (torch.arange(side, device=device) + 0.5) / side
    # Summed by hand: a matrix product may run in TF32, which would misplace samples by a pixel.
    across, down, origin = homographies.to(device)[:, :, None, None].unbind(-1)
    points = across * steps[:, None] + (down * steps[:, None, None] + origin)  # photo, tile, y, x, 3
    grid = (2 * points[..., :2] / points[..., 2:] - 1).flatten(1, 2)
    samples = grid_sample(pixels, grid, "bicubic", "reflection", align_corners=False)
    tiles = samples.unflatten(2, (-1, side)).transpose(1, 2).flatten(0, 1)
    if first.oversampling > 1:
        tiles = interpolate(tiles, first.size, mode="bicubic", antialias=True)
    as_bytes = tiles.round().clamp(0, 255).to(torch.uint8)
    return as_bytes.permute(0, 2, 3, 1).contiguous().unflatten(0, (len(orders), -1))
