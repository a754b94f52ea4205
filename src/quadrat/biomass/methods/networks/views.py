"""Augmented views of training photos, and what the frozen layers make of them, each computed once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from quadrat.biomass.methods.networks.tuned import pool
from quadrat.biomass.recipe import NetworkRecipe
from quadrat.vision.backbone import Backbone
from quadrat.vision.tiling import Flip, Tiles, Tiling


@dataclass(frozen=True)
class View:
    photo: int
    flip: Flip = "none"
    colour: tuple[float, ...] = ()  # factors of brightness, contrast and saturation
    offset: int | None = None  # in pixels, of a grid that slid and lost a column


def draw_view(recipe: NetworkRecipe, photo: int, epoch: int, tile_size: int) -> View:
    """With `views`, a photo cycles through that many, so the frozen layers see each only once."""
    random = np.random.default_rng([recipe.seed, photo, epoch % recipe.views if recipe.views else epoch])
    across, down = (way in recipe.flips and random.random() < 0.5 for way in ("horizontal", "vertical"))
    flips: list[Flip] = ["none", "horizontal", "vertical", "both"]
    colour = random.uniform(1 - recipe.colour, 1 + recipe.colour, 3).tolist() if recipe.colour else []
    offset = int(random.integers(tile_size + 1)) if random.random() < recipe.slide else None
    return View(photo, flips[across + 2 * down], tuple(colour), offset)


def distinct_views(recipe: NetworkRecipe, epochs: int) -> int:
    """The most views of one photo that so many epochs can draw."""
    most = min(recipe.views or epochs, epochs)
    return most if recipe.colour or recipe.slide else min(most, 2 ** len(recipe.flips))


class Views:
    """Decoded photos, and the frozen backbone. One serves all folds, and holds no trainable state."""

    def __init__(
        self, tiles: list[Tiles], tiling: Tiling, backbone: Backbone, pooling: str, budget: int
    ) -> None:
        self._pooling = pooling
        self.tiles, self.tiling, self.backbone = tiles, tiling, backbone
        self._budget = budget  # bytes left for remembered states
        self._features: dict[View, Tensor] = {}
        self._known: dict[tuple[View, int], Tensor] = {}

    def __getstate__(self) -> dict[str, object]:
        # A spawned process remembers for itself.
        return self.__dict__ | {"_features": {}, "_known": {}}

    def pixels(self, view: View, device: torch.device) -> Tensor:
        """The view's tiles: (tile, height, width, RGB)."""
        rows, columns, size = self.tiling.rows, self.tiling.columns, self.tiling.size
        tiles = torch.from_numpy(self.tiling.flipped(self.tiles[view.photo], view.flip)).to(device)
        whole = tiles.unflatten(0, (rows, columns)).permute(4, 0, 2, 1, 3).reshape(3, rows * size, -1)
        if view.offset is not None:
            whole = whole[..., view.offset : view.offset + (columns - 1) * size]
        adjustments = (transforms.adjust_brightness, transforms.adjust_contrast, transforms.adjust_saturation)
        for adjust, factor in zip(adjustments, view.colour, strict=False):
            whole = adjust(whole, factor)
        return whole.reshape(3, rows, size, -1, size).permute(1, 3, 2, 4, 0).flatten(0, 1)

    @torch.no_grad()
    def states(
        self, views: Sequence[View], depth: int, device: torch.device, keep: tuple[int, ...]
    ) -> Tensor:
        """The views' tiles after `depth` frozen layers. States at the depths in `keep` are remembered."""
        batches: dict[object, list[tuple[View, int]]] = defaultdict(list)
        for view in dict.fromkeys(views):
            start = next((known for known in range(depth, 0, -1) if (view, known) in self._known), 0)
            # A CPU gains nothing from a batch, and alone a view gives the same bytes after a resume.
            batches[start if self.batched(device) else view].append((view, start))
        found: dict[Any, Tensor] = {}
        for batch in batches.values():
            start = batch[0][1]
            state = torch.cat(
                [self._known[own].to(device) if start else self.pixels(own[0], device) for own in batch]
            )
            for passed in range(start + 1, depth + 1):
                state = self.backbone.layers[passed - 1].to(device)(state)
                if passed in keep and state.nbytes <= self._budget:
                    self._budget -= state.nbytes
                    for (view, _), own in zip(batch, state.cpu().chunk(len(batch)), strict=True):
                        self._known[view, passed] = own
            found |= dict(zip((view for view, _ in batch), state.chunk(len(batch)), strict=True))
        return torch.cat([found[view] for view in views])

    def batched(self, device: torch.device) -> bool:
        return device.type != "cpu"

    @torch.no_grad()
    def features(self, views: Sequence[View], device: torch.device, keep: tuple[int, ...]) -> Tensor:
        """(view, tile, channel): pooled features from the wholly frozen backbone."""
        if new := [view for view in dict.fromkeys(views) if view not in self._features]:
            top, norm = len(self.backbone.layers), self.backbone.norm.to(device)
            states = self.states(new, top, device, tuple(depth for depth in keep if depth < top))
            for view, state in zip(new, states.chunk(len(new)), strict=True):
                self._features[view] = pool(norm(state), self.backbone.prefix_tokens, self._pooling)
        return torch.stack([self._features[view].to(device) for view in views])
