"""Labelled pictures that stay on the device, from which a batch of views is cut at once."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from quadrat.cover.data.examples import Mask
from quadrat.io.scene import Pixels

BYTES_PER_PIXEL = 4 * 4 / 3  # three colours and a label, and a third more for the halvings
_LEVELS = 6  # a picture, and five halvings of it
_NEARLY_EXACT = 0.1  # octaves. A view this near to a level's scale is copied from it, and stays sharp.


class Gallery:
    """The labels are class ids. With `shares`, they say how much of a pixel is one class, from 0 to 255."""

    def __init__(
        self, pictures: Iterable[tuple[Pixels, Mask]], device: torch.device, shares: bool = False
    ) -> None:
        self._shares = shares
        levels, layout, start = [], [], 0
        for pixels, labels in pictures:
            for level in _levels(pixels, labels, shares):
                layout.append((start, *level.shape[:2]))
                # With a spare row and column, every pixel has neighbours to blend with.
                padded = cv2.copyMakeBorder(level, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
                levels.append(torch.from_numpy(padded).view(torch.int32).flatten().to(device))
                start += len(levels[-1])
        self._pixels = torch.cat(levels)  # a pixel's four bytes are fetched as one number
        self._layout = torch.tensor(layout, device=device).view(-1, _LEVELS, 3)

    def views(self, pictures: Tensor, centres: Tensor, scales: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Windows, turned and flipped at random. A picture that is too small is mirrored.

        `centres` are (view, down and across), as shares of the picture's sides. The result is pixels
        (view, RGB, row, column) from 0 to 1, and labels (view, row, column): ids, or shares from 0 to 1.
        """
        octaves = -scales.log2()
        levels = (octaves + 0.25).floor().clamp(0, _LEVELS - 1)
        start, height, width = self._layout[pictures, levels.long()].T[..., None, None]
        down, across = _offsets(octaves - levels, size)
        rows = _mirrored((centres[:, 0, None, None] * height).floor() + down, height)
        columns = _mirrored((centres[:, 1, None, None] * width).floor() + across, width)

        stride = width + 1
        corner = start + rows.long() * stride + columns.long()
        right, low = columns.frac()[:, None], rows.frac()[:, None]
        upper = self._at(corner).lerp_(self._at(corner + 1), right)
        lower = self._at(corner + stride).lerp_(self._at(corner + (stride + 1)), right)
        blended = upper.lerp_(lower, low).div_(255)
        if self._shares:
            return blended[:, :3].contiguous(), blended[:, 3].contiguous()
        nearest = corner + (low[:, 0] > 0.5) * stride + (right[:, 0] > 0.5)
        return blended, self._bytes(nearest)[..., 3]

    def _bytes(self, places: Tensor) -> Tensor:
        return self._pixels.index_select(0, places.flatten()).view(torch.uint8).view(*places.shape, 4)

    def _at(self, places: Tensor) -> Tensor:
        """The channels that blend: (view, channel, row, column)."""
        planes = self._bytes(places).permute(0, 3, 1, 2)[:, : 4 if self._shares else 3]
        return planes.to(torch.float32, memory_format=torch.contiguous_format)


def _levels(pixels: Pixels, labels: Mask, shares: bool) -> Iterator[NDArray[np.uint8]]:
    """Halving averages the pixels, as a camera does. Ids are sampled, which keeps the classes' shares."""
    level = np.dstack([pixels, labels])
    for _ in range(_LEVELS):
        yield level
        size = max(1, level.shape[1] // 2), max(1, level.shape[0] // 2)
        level = cv2.resize(level, size, interpolation=cv2.INTER_AREA)
        if not shares:
            level[..., 3] = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _offsets(octaves: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """How far down and across each pixel of a view is from its centre, if a step is 2 ** octaves."""
    is_exact = octaves.abs() < _NEARLY_EXACT
    quarters = 4 * torch.rand_like(octaves)
    angles = torch.where(is_exact, quarters.floor(), quarters) * (math.pi / 2)
    steps = torch.where(is_exact, 1, 2**octaves)
    cos, sin = ((steps * part)[:, None, None] for part in (angles.cos(), angles.sin()))
    places = torch.arange(size, device=octaves.device) - size // 2
    rows = places[:, None]
    columns = places * torch.where(torch.rand_like(cos) < 0.5, -1, 1)
    return cos * rows + sin * columns, cos * columns - sin * rows


def _mirrored(places: Tensor, length: Tensor) -> Tensor:
    last = (length - 1).float()
    period = 2 * last.clamp(min=1)
    return (places - period * (places / period).round_()).abs_().minimum(last)
