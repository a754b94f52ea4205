"""The probe's training windows with their tokens, from which each batch is cropped on the device."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from quadrat.cover.methods.networks.augment import View

_MOST_OF_A_CARD = 0.7  # of its free memory


@dataclass(frozen=True)
class Views:
    """Each array starts with (view, row, column) of the patches, so that a crop is a choice of patches."""

    pixels: Tensor
    labels: Tensor
    tokens: Tensor
    chances: Tensor  # (view, patch): the running sum of the emphasis on each patch's labels

    @classmethod
    def of(cls, views: Sequence[View], tokens: Iterable[NDArray[np.floating]], emphasis: Tensor) -> Self:
        """`emphasis` weighs each value of a label."""
        grids = torch.empty(0)
        for place, grid in enumerate(tokens):  # one by one, since two copies of them all may not fit
            if place == 0:
                grids = torch.empty((len(views), *grid.shape), dtype=torch.float16)
            grids.numpy()[place] = grid
        side = grids.shape[1]
        pixels, labels = (np.stack([_in_patches(view[part], side) for view in views]) for part in (0, 1))
        chances = np.stack([emphasis.numpy()[patches].sum(axis=(2, 3)).cumsum() for patches in labels])
        return cls(torch.from_numpy(pixels), torch.from_numpy(labels), grids, torch.from_numpy(chances))

    def on(self, device: torch.device) -> Self:
        """On that device if it is a card with room for them, and otherwise where they are."""
        arrays = vars(self).values()
        if device.type != "cuda":
            return self
        if sum(array.nbytes for array in arrays) > _MOST_OF_A_CARD * torch.cuda.mem_get_info(device)[0]:
            return self
        return type(self)(*(array.to(device) for array in arrays))

    def crops(self, views: Tensor, patches: int) -> tuple[Tensor, Tensor, Tensor]:
        """Pixels, labels and tokens, `patches` a side, around a patch of each view that chance picks."""
        side, device = self.tokens.shape[1], views.device
        chances = self.chances[views]
        draws = 1 - torch.rand(len(views), 1, device=device)
        spots = torch.searchsorted(chances, draws * chances[:, -1:])
        offsets = torch.randint(patches, (2, len(views), 1), device=device)
        corners = (torch.stack([spots // side, spots % side]) - offsets).clamp(0, side - patches)
        rows, columns = corners + torch.arange(patches, device=device)
        chosen = (views[:, None, None] * side + rows[:, :, None]) * side + columns[:, None]

        def cut(array: Tensor) -> Tensor:
            return array.flatten(0, 2).index_select(0, chosen.flatten()).unflatten(0, chosen.shape)

        return _whole(cut(self.pixels)), _whole(cut(self.labels)), cut(self.tokens)


def _in_patches(picture: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    step = len(picture) // side
    return picture.reshape(side, step, side, step, *picture.shape[2:]).swapaxes(1, 2).copy()


def _whole(patches: Tensor) -> Tensor:
    return patches.transpose(2, 3).flatten(3, 4).flatten(1, 2)
