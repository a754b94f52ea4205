"""A trained segmenter as a branch that the engines can run."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from quadrat.cover.methods.networks.pidnet import Pidnet
from quadrat.cover.methods.networks.probe import Decoder
from quadrat.cover.recipe import ProbeRecipe, Recipe
from quadrat.errors import QuadratError
from quadrat.io.model_folder import Tensors
from quadrat.vision.graph import tapped_blocks
from quadrat.vision.network import Branch, Tokens

_STEPS_PER_LOGIT = 16
_LOOKS_ACROSS = 4


def votes(logits: Tensor) -> Tensor:
    """For each window, as bytes: every pixel's best class, and its margin over the second."""
    best, classes = logits.topk(2, dim=1)
    margin = ((best[:, 0] - best[:, 1]) * _STEPS_PER_LOGIT).clamp(max=255)
    return torch.stack([classes[:, 0].to(torch.uint8), margin.to(torch.uint8)], dim=1)


class SegmenterBranch(Branch):
    def __init__(self, recipe: Recipe, classes: int, weights: Tensors, backbone: Any, logits: bool) -> None:
        super().__init__()
        self.logits, self.depths = logits, (0,)
        self.tokens = None
        self.network: Any
        if isinstance(recipe, ProbeRecipe):
            self.tokens = Tokens(backbone, tapped_blocks(recipe.taps, len(backbone.layers) - 1))
            self.depths += self.tokens.depths
            self.width = backbone.width
            self.network = Decoder(backbone.width * len(self.tokens.depths), recipe.width, classes)
        else:
            self.network = Pidnet(recipe.backbone, classes, recipe.head)
        try:
            self.network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        except RuntimeError:
            raise QuadratError("The model is damaged: its weights do not fit its description.") from None

    def forward(self, states: list[Tensor], tiles: int) -> tuple[Tensor, Tensor]:
        summary = (lambda logits: logits) if self.logits else votes
        if self.tokens:
            tokens = self.tokens.tokens(states[1:])
            found = summary(self.network(states[0], tokens))
            features = tokens[..., -self.width :].permute(0, 3, 1, 2)
        else:
            found, features = self.network.with_context(states[0], summary)
        looks = (
            avg_pool2d(features.float(), max(1, int(features.shape[-1]) // _LOOKS_ACROSS))
            .flatten(2)
            .transpose(1, 2)
        )
        return found, looks
