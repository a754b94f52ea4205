"""Fills orders on a GPU, many photos at once: decode, straighten, turn, crop, resize and check."""

import math
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate
from torchvision import io

from quadrat.vision.clarity import clarity
from quadrat.vision.orders import Order

_BYTES_A_PIXEL = 25  # while it is resampled
_AT_ONCE, _KEPT = 0.03, 0.1  # shares of a card's memory: for one batch, and for photos between two orders
_SMALL_CARD = 8 * 10**9  # bytes

# Its successor, TorchCodec, has no CUDA build on PyPI for Windows.
warnings.filterwarnings("ignore", "The image decoding and encoding capabilities of TorchVision")

type Cut = tuple[Tensor, Tensor | None]  # a photo's tiles and, but for an overview, their clarity


@cache
def cutter_on(device: torch.device) -> DeviceCutter:
    """The frame finder's engine and the model's share one, so that a photo is decoded once."""
    return DeviceCutter(device)


class DeviceCutter:
    """Threads may share one, if each works on a CUDA stream of its own."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        is_card = device.type == "cuda"
        self._memory = torch.cuda.get_device_properties(device).total_memory if is_card else _SMALL_CARD
        self._kept: dict[str, Tensor] = {}  # by digest, the oldest first
        self._kept_bytes = 0
        self._keeping = threading.Lock()

    def cut(self, orders: Sequence[Order]) -> list[Cut | None]:
        """None for a photo that the device could not decode, or had no room for."""
        cuts: list[Cut | None] = [None] * len(orders)
        with suppress(torch.OutOfMemoryError):
            photos = self._photos(orders)
            for places in self._batches(orders, photos):
                alike = [orders[place] for place in places]
                tiles = _resampled(torch.stack([photos[place] for place in places]), alike)
                scores: Sequence[Tensor | None] = [None] * len(places)
                if not alike[0].is_overview:
                    scores = clarity(tiles.flatten(0, 1), torch).chunk(len(places))
                for place, cut in zip(places, zip(tiles, scores, strict=True), strict=True):
                    cuts[place] = cut
        return cuts

    def _photos(self, orders: Sequence[Order]) -> dict[int, Tensor]:
        """Each as (RGB, height, width) on the device, by its place."""
        with self._keeping:
            taken = {place: self._take(order.digest) for place, order in enumerate(orders)}
        photos = {place: photo for place, photo in taken.items() if photo is not None}
        if self._device.type == "cuda":
            for photo in photos.values():  # another stream made it
                photo.record_stream(torch.cuda.current_stream(self._device))
        photos |= self._decoded({place: orders[place].path for place in taken if place not in photos})
        with self._keeping:
            for place, photo in photos.items():
                if orders[place].is_overview:
                    self._keep(orders[place].digest, photo)
        return photos

    def _take(self, digest: str) -> Tensor | None:
        photo = self._kept.pop(digest, None)
        self._kept_bytes -= 0 if photo is None else photo.nbytes
        return photo

    def _keep(self, digest: str, photo: Tensor) -> None:
        self._take(digest)
        self._kept[digest] = photo
        self._kept_bytes += photo.nbytes
        while self._kept_bytes > _KEPT * self._memory:
            self._take(next(iter(self._kept)))

    def _decoded(self, paths: dict[int, str]) -> dict[int, Tensor]:
        """One file that the decoder refuses fails a whole batch, which is then tried one by one."""
        if not paths:
            return {}
        with suppress(RuntimeError, OSError, AttributeError):  # the last, in a torchvision without a decoder
            files = [torch.from_numpy(np.fromfile(path, np.uint8)) for path in paths.values()]
            self._wait()  # the decoder has its own stream, and may be given memory that this one just freed
            photos = io.decode_jpeg(files, io.ImageReadMode.RGB, self._device)
            self._wait()
            return dict(zip(paths, photos, strict=True))
        singles = [self._decoded({place: paths[place]}) for place in paths] if len(paths) > 1 else []
        return {place: photo for single in singles for place, photo in single.items()}

    def _wait(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.current_stream(self._device).synchronize()

    def _batches(self, orders: Sequence[Order], photos: dict[int, Tensor]) -> Iterator[Sequence[int]]:
        """The places of photos that have the same shapes, a bounded number of pixels at a time."""
        alike = defaultdict(list)
        for place, photo in photos.items():
            order = orders[place]
            tiles = len(order.homographies), order.size, order.oversampling
            alike[photo.shape[1:], tiles, order.reduction, order.is_overview].append(place)
        for (shape, (count, size, oversampling), *_), places in alike.items():
            pixels = math.prod(shape) + count * (size * oversampling) ** 2
            most = max(1, int(_AT_ONCE * self._memory / _BYTES_A_PIXEL / pixels))
            yield from batched(places, most, strict=False)


def _resampled(photos: Tensor, orders: Sequence[Order]) -> Tensor:
    """(photo, RGB, height, width) to (photo, tile, height, width, RGB)."""
    first = orders[0]
    pixels = photos.float()
    if first.reduction > 1:
        pixels = avg_pool2d(pixels, first.reduction, ceil_mode=True)
    side = first.size * first.oversampling
    grid = _grid(np.stack([order.homographies for order in orders]), side, photos.device)
    kernel = "bilinear" if first.is_overview else "bicubic"
    samples = grid_sample(pixels, grid, kernel, "reflection", align_corners=False)
    tiles = samples.unflatten(2, (-1, side)).transpose(1, 2).flatten(0, 1)
    if first.is_overview:
        tiles = avg_pool2d(tiles, first.oversampling)
    elif first.oversampling > 1:
        tiles = interpolate(tiles, first.size, mode="bicubic", antialias=True)
    as_bytes = tiles.round().clamp(0, 255).to(torch.uint8)
    return as_bytes.permute(0, 2, 3, 1).contiguous().unflatten(0, (len(orders), -1))


def _grid(homographies: np.ndarray, side: int, device: torch.device) -> Tensor:
    """Where each sample lies in its photo, from -1 to 1: (photo, tile × y, x, 2)."""
    centred = np.array([[2, 0, -1], [0, 2, -1], [0, 0, 1]]) @ homographies
    steps = (torch.arange(side, device=device) + 0.5) / side
    # Summed by hand: a matrix product may run in TF32, which would misplace samples by a pixel.
    matrices = torch.tensor(centred, dtype=torch.float32).to(device, non_blocking=True)
    across, down, origin = matrices[:, :, None, None].unbind(-1)
    points = across * steps[:, None] + (down * steps[:, None, None] + origin)  # photo, tile, y, x, 3
    return (points[..., :2] / points[..., 2:]).flatten(1, 2)
