"""Augmented views of training photos, and what the frozen layers make of them, each computed once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from quadrat.biomass.methods.networks.tuned import pool
from quadrat.biomass.recipe import NetworkRecipe
from quadrat.learn.trainer import upload
from quadrat.vision.backbone import Backbone
from quadrat.vision.tiling import Flip, Tiles, Tiling

_GREY = (0.299, 0.587, 0.114)  # the shares of red, green and blue
_CARD_SHARE = 0.3  # of a GPU's free memory, for photos and remembered states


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


class Views:
    """Decoded photos, and the frozen backbone. One serves all folds, and holds no trainable state.

    Photos and remembered states stay on a GPU as far as they fit, and otherwise in the computer's memory.
    """

    def __init__(
        self, tiles: list[Tiles], tiling: Tiling, backbone: Backbone, pooling: str, budget: int
    ) -> None:
        self.tiling, self.backbone, self._pooling = tiling, backbone, pooling
        grids = torch.from_numpy(np.stack(tiles)).unflatten(1, (tiling.rows, tiling.columns))
        self._photos = grids.transpose(2, 3).flatten(3, 4).flatten(1, 2)  # photo, height, width, RGB
        self._budget = budget  # bytes of the computer's memory that are left for remembered states
        self._card_budget = 0
        self._device = torch.device("cpu")
        self._features: dict[View, Tensor] = {}
        self._states: dict[tuple[View, int], Tensor] = {}  # by view and depth

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_features": {}, "_states": {}}  # a spawned process remembers for itself

    def move_to(self, device: torch.device) -> None:
        if device == self._device:
            return
        self._device = device
        self.backbone.to(device)
        self._features, self._states = {}, {}
        is_card = device.type == "cuda"
        self._card_budget = int(_CARD_SHARE * torch.cuda.mem_get_info(device)[0]) if is_card else 0
        fits = self._photos.nbytes <= self._card_budget
        self._photos = self._photos.to(device if fits else "cpu")
        self._card_budget -= self._photos.nbytes if fits else 0

    def pixels(self, views: Sequence[View]) -> Tensor:
        """The views' tiles: (tile, height, width, RGB). Either all of the views are slid, or none."""
        rows, size = self.tiling.rows, self.tiling.size
        photos = upload(torch.stack([self._photos[view.photo] for view in views]), self._device)
        for axis, flips in [(1, ("vertical", "both")), (2, ("horizontal", "both"))]:
            if any(chosen := [view.flip in flips for view in views]):
                photos = torch.where(
                    upload(chosen, self._device)[:, None, None, None], photos.flip(axis), photos
                )
        if views[0].offset is not None:
            width = photos.shape[2] - size
            slid = [
                photo.narrow(1, view.offset or 0, width) for photo, view in zip(photos, views, strict=True)
            ]
            photos = torch.stack(slid)
        if any(view.colour for view in views):
            photos = _recoloured(
                photos, upload([view.colour or (1.0, 1.0, 1.0) for view in views], self._device)
            )
        return photos.unflatten(2, (-1, size)).unflatten(1, (rows, size)).transpose(2, 3).flatten(0, 2)

    @torch.no_grad()
    def states(self, views: Sequence[View], depth: int, keep: tuple[int, ...]) -> Tensor:
        """The views' tiles after `depth` frozen layers. States at the depths in `keep` are remembered."""
        by_start = defaultdict(list)
        for view in dict.fromkeys(views):
            start = next((known for known in range(depth, 0, -1) if (view, known) in self._states), 0)
            by_start[start].append(view)
        found: dict[View, Tensor] = {}
        for start, alike in by_start.items():
            for batch in [alike] if self.batched else [[view] for view in alike]:
                found |= zip(batch, self._passed(batch, start, depth, keep).chunk(len(batch)), strict=True)
        return torch.cat([found[view] for view in views])

    @property
    def batched(self) -> bool:
        """A CPU gains nothing from a batch, and alone a view gives the same bytes after a resume."""
        return self._device.type != "cpu"

    @torch.no_grad()
    def features(self, views: Sequence[View], keep: tuple[int, ...]) -> Tensor:
        """(view, tile, channel): pooled features from the wholly frozen backbone."""
        if new := [view for view in dict.fromkeys(views) if view not in self._features]:
            top = len(self.backbone.layers)
            states = self.states(new, top, tuple(depth for depth in keep if depth < top))
            pooled = pool(self.backbone.norm(states), self.backbone.prefix_tokens, self._pooling)
            self._features |= zip(new, pooled.chunk(len(new)), strict=True)
        return torch.stack([self._features[view] for view in views])

    def _passed(self, batch: list[View], start: int, end: int, keep: tuple[int, ...]) -> Tensor:
        if start:
            state = torch.cat([upload(self._states[view, start], self._device) for view in batch])
        else:
            state = self.pixels(batch)
        for depth in range(start + 1, end + 1):
            state = self.backbone.layers[depth - 1](state)
            if depth in keep:
                self._remember(batch, depth, state)
        return state

    def _remember(self, batch: list[View], depth: int, state: Tensor) -> None:
        if state.nbytes <= self._card_budget:
            self._card_budget -= state.nbytes
        elif state.nbytes <= self._budget:
            self._budget -= state.nbytes
            state = state.cpu()
        else:
            return
        for view, part in zip(batch, state.chunk(len(batch)), strict=True):
            self._states[view, depth] = part


def _recoloured(photos: Tensor, factors: Tensor) -> Tensor:
    """Each photo (height, width, RGB) with its own factors of brightness, contrast and saturation."""
    brightness, contrast, saturation = factors[:, None, None, None].unbind(-1)
    shares = upload(_GREY, photos.device)

    def grey(pixels: Tensor) -> Tensor:
        return (pixels * shares).sum(-1, keepdim=True)

    pixels = (photos * brightness).clamp(0, 255)
    pixels = grey(pixels).mean((1, 2), keepdim=True).lerp(pixels, contrast).clamp(0, 255)
    return grey(pixels).lerp(pixels, saturation).clamp(0, 255).round().byte()
