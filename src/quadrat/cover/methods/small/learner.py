"""Training the small network, end to end, on views that are drawn afresh for each step."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.pieces import Pieces
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.networks.losses import entropy_and_iou
from quadrat.cover.methods.small.network import SmallNetwork
from quadrat.cover.methods.small.variety import View, least_scale, mixed, relit, rephotographed, view_at
from quadrat.cover.recipe import SmallRecipe
from quadrat.errors import QuadratError
from quadrat.io.models.hub import fetch
from quadrat.io.models.model_folder import read_model, under
from quadrat.vision.checkpoint import read_checkpoint

_CROP = 128  # pixels a side
_FULL_SET = 100  # pictures
_ON_A_RARE_CLASS = 0.25  # the share of views that are aimed at one


class SmallLearner(CoverLearner):
    def __init__(self, pieces: Pieces, recipe: SmallRecipe) -> None:
        super().__init__(pieces, recipe)
        self.recipe = recipe
        self._emphasis = self.class_weights.numpy() ** 4
        self._least_scales = [least_scale(pieces.load(piece)[1]) for piece in range(len(pieces.each))]
        torch.manual_seed(recipe.seed)
        self.network: SmallNetwork = SmallNetwork(pieces.classes)
        shapes = {name: value.shape for name, value in self.network.state_dict().items()}
        start = {
            name: value for name, value in _first_weights(recipe).items() if shapes.get(name) == value.shape
        }
        self.network.load_state_dict(start, strict=False)
        self.network.to(memory_format=torch.channels_last)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        decoder = [
            value
            for name, value in self.network.named_parameters()
            if not name.startswith(("encoder.", "frozen."))
        ]
        return {"head": decoder, "backbone": list(self.network.encoder.parameters())}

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
        rng = self._generator()
        views = [self._varied(piece, samples, rng) for piece in samples]
        pixels, labels = map(self._batch, zip(*views, strict=True))
        return entropy_and_iou(self.network(pixels), labels, self.class_weights, self.recipe.overlap_weight)

    def _varied(self, piece: int, others: Sequence[int], rng: np.random.Generator) -> View:
        view = self._view(piece, rng)
        if rng.random() < self.recipe.mix_chance:
            view = mixed(view, self._view(int(rng.choice(others)), rng), rng)
        return rephotographed(relit(view[0], self.recipe.light, rng), rng), view[1]

    def _scale(self, piece: int, rng: np.random.Generator) -> float:
        """Most often near the picture's own."""
        least, most = sorted(self.recipe.scales)
        low, high = np.log([max(least, min(self._least_scales[piece], most, 1)), most])
        return math.exp(rng.triangular(low, np.clip(0, low, high), high) if low < high else low)

    def _view(self, piece: int, rng: np.random.Generator) -> View:
        pixels, labels = self.pieces.load(piece)
        spot = int(rng.integers(labels.shape[0])), int(rng.integers(labels.shape[1]))
        if labels[spot] == IGNORE or rng.random() < _ON_A_RARE_CLASS:
            spot = self.pieces.spot(piece, rng, self._emphasis)
        return view_at((pixels, labels), spot, min(_CROP, self.recipe.size), self._scale(piece, rng), rng)


def _first_weights(recipe: SmallRecipe) -> dict[str, Tensor]:
    if not recipe.start_from:
        imagenet = read_checkpoint(fetch(f"timm/{recipe.backbone}", "model.safetensors")).weights
        return {f"{part}.{name}": value for part in ("encoder", "frozen") for name, value in imagenet.items()}
    stored = read_model(recipe.start_from)
    if stored.description.get("recipe", {}).get("method") != recipe.method:
        raise QuadratError(
            f"start_from needs a model of the recipe 'small', and {recipe.start_from} is not one."
        )
    return {name: torch.tensor(value) for name, value in under("network", stored.tensors).items()}
