"""Training the small network, end to end, on views that are drawn afresh for each step."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.examples import Mask
from quadrat.cover.data.pieces import Pieces
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.networks.losses import entropy_and_iou
from quadrat.cover.methods.small.gallery import BYTES_PER_PIXEL, Gallery
from quadrat.cover.methods.small.network import SmallNetwork, imagenet_weights
from quadrat.cover.methods.small.variety import patches, relit, rephotographed, softened, uniform
from quadrat.cover.recipe import SmallRecipe
from quadrat.errors import QuadratError
from quadrat.io.models.model_folder import read_model, under
from quadrat.io.scene import Pixels
from quadrat.learn.memory import device_memory, free_memory
from quadrat.learn.trainer import upload

_CROP = 128  # pixels a side
_FULL_SET = 100  # pictures
_ON_A_RARE_CLASS = 0.25  # the share of views that are aimed at one
_CELL = 16  # pixels a side, of the coarse map of where a picture has labels
_OF_MEMORY = 0.2  # the share that the gallery may take. It needs twice that while it is made.
_THINNEST = 2.0  # pixels across a typical leaf or gap
_NEARLY_PURE = 0.04  # a picture with less than this of other classes is one class at any scale

Spot = NDArray[np.intp]  # row and column


class SmallLearner(CoverLearner):
    def __init__(self, pieces: Pieces, recipe: SmallRecipe) -> None:
        super().__init__(pieces, recipe)
        self.recipe = recipe
        self._emphasis = self.class_weights.numpy() ** 4
        self._shapes, self._least_scales, self._is_labelled = [], [], []
        for _, labels in map(pieces.load, range(len(pieces.each))):
            self._shapes.append(labels.shape)
            self._least_scales.append(least_scale(labels))
            self._is_labelled.append(labels[::_CELL, ::_CELL] != IGNORE)
        torch.manual_seed(recipe.seed)
        self.network: SmallNetwork = SmallNetwork(pieces.classes)
        shapes = {name: value.shape for name, value in self.network.state_dict().items()}
        start = {
            name: value for name, value in _first_weights(recipe).items() if shapes.get(name) == value.shape
        }
        self.network.load_state_dict(start, strict=False)
        self.network.to(memory_format=torch.channels_last)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        return {
            "head": self.network.decoder_parameters(),
            "backbone": list(self.network.encoder.parameters()),
        }

    def samples(self, pieces: Sequence[int]) -> list[int]:
        """A large data set must not drown the others, so each counts by the root of its size, to a limit."""
        data_sets = [id(self.pieces.each[piece].example.entry.listing) for piece in pieces]
        worth = np.sqrt(self.pieces.areas[list(pieces)].sum(axis=1))
        for data_set, size in Counter(data_sets).items():
            inside = np.equal(data_sets, data_set)
            worth[inside] *= math.sqrt(min(size, _FULL_SET)) / worth[inside].sum()
        views = np.ceil(worth / worth.sum() * self.recipe.views).astype(int)
        return np.repeat(pieces, views).tolist()

    def forward(self, samples: Sequence[int], epoch: int) -> Tensor:
        rng, recipe = self._generator(), self.recipe
        extra = rng.choice(samples, rng.binomial(len(samples), recipe.mix_chance)).tolist()
        with torch.autocast(self.class_weights.device.type, enabled=False):
            pixels, labels = self._views([*samples, *extra], rng)
            if extra:
                _lay_over(pixels, labels, len(extra))
            pixels = rephotographed(relit(pixels[: len(samples)], recipe.light))
        logits = self.network(pixels)
        return entropy_and_iou(logits, labels[: len(samples)], self.class_weights, recipe.overlap_weight)

    def _views(self, pieces: list[int], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        size, device = min(_CROP, self.recipe.size), self.class_weights.device
        scales = [self._scale(piece, rng) for piece in pieces]
        spots = [self._spot(piece, size / scale, rng) for piece, scale in zip(pieces, scales, strict=True)]
        gallery, shapes = self._gallery, [self._shapes[piece] for piece in pieces]
        if gallery is None:  # then one of the parts that this batch needs
            parts = []
            for place, piece in enumerate(pieces):
                part, spots[place] = _around(self.pieces.load(piece), spots[place], size / scales[place])
                parts.append(part)
            gallery, shapes = Gallery(parts, device), [labels.shape for _, labels in parts]
            pieces = list(range(len(parts)))
        centres = ((np.array(spots) + 0.5) / shapes).astype(np.float32)
        return gallery.views(upload(pieces, device), upload(centres, device), upload(scales, device), size)

    @cached_property
    def _gallery(self) -> Gallery | None:
        """Of all the pieces, if there is room. It is made at the first step, when the device is known."""
        device = self.class_weights.device
        room = free_memory() if device.type == "cpu" else device_memory(str(device))
        if BYTES_PER_PIXEL * sum(map(math.prod, self._shapes)) > _OF_MEMORY * room:
            return None
        return Gallery(map(self.pieces.load, range(len(self._shapes))), device)

    def leave_device(self) -> None:
        vars(self).pop("_gallery", None)

    def _scale(self, piece: int, rng: np.random.Generator) -> float:
        """Most often near the picture's own."""
        least, most = sorted(self.recipe.scales)
        low, high = np.log([max(least, min(self._least_scales[piece], most, 1)), most])
        return math.exp(rng.triangular(low, np.clip(0, low, high), high) if low < high else low)

    def _spot(self, piece: int, side: float, rng: np.random.Generator) -> Spot:
        """The centre of a view of so many pixels a side, which has some labels."""
        shape = np.array(self._shapes[piece])
        spot = rng.integers(shape)
        if not self._is_labelled[piece][tuple(spot // _CELL)] or rng.random() < _ON_A_RARE_CLASS:
            spot = np.array(self.pieces.spot(piece, rng, self._emphasis))
        return np.clip(spot + rng.uniform(-0.2, 0.2, 2) * side, 0, shape - 1).astype(int)


def least_scale(labels: Mask) -> float:
    """How far a picture can shrink before its classes run together, and its labels are only noise."""
    labelled = labels != IGNORE
    areas = np.bincount(labels[labelled])
    rest = areas.sum() - areas.max()
    if rest < _NEARLY_PURE * areas.sum():
        return 0
    down = (labels[1:] != labels[:-1]) & labelled[1:] & labelled[:-1]
    across = (labels[:, 1:] != labels[:, :-1]) & labelled[:, 1:] & labelled[:, :-1]
    edges = (down.sum() + across.sum()) * math.pi / 4  # a slanted edge is counted in both directions
    return float(_THINNEST * edges / (2 * rest))  # a stripe's width is its area over half its edges


def _around(picture: tuple[Pixels, Mask], spot: Spot, side: float) -> tuple[tuple[Pixels, Mask], Spot]:
    """A copy of the part that a view of this side can show, and the spot in it."""
    reach = math.ceil(side)
    (top, left), (bottom, right) = (spot - reach).clip(0), spot + reach
    pixels, labels = (values[top:bottom, left:right].copy() for values in picture)
    return (pixels, labels), spot - (top, left)


def _lay_over(pixels: Tensor, labels: Tensor, count: int) -> None:
    """Lay parts of the last views over the first: a class of each, or rows or patches."""
    above, above_labels = pixels[-count:], labels[-count:, None]
    middle = above.shape[-1] // 2
    one_class = softened((above_labels == above_labels[..., middle, middle, None, None]).float(), 0.5)
    opacity = torch.where(uniform(above, 0, 1) < 0.4, one_class, patches(above))
    pixels[:count] = pixels[:count].lerp(above, opacity)
    labels[:count] = torch.where(opacity[:, 0] > 0.5, labels[-count:], labels[:count])


def _first_weights(recipe: SmallRecipe) -> dict[str, Tensor]:
    if not recipe.start_from:
        return imagenet_weights(recipe.backbone)
    stored = read_model(recipe.start_from)
    if stored.description.get("recipe", {}).get("method") != recipe.method:
        raise QuadratError(
            f"start_from needs a model of the recipe 'small', and {recipe.start_from} is not one."
        )
    return {name: torch.tensor(value) for name, value in under("network", stored.tensors).items()}
