"""A trained segmenter as a branch that the engines can run."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from quadrat.cover.inference.stitch import STEPS_PER_LOGIT
from quadrat.cover.methods.networks.layers import Summary
from quadrat.cover.methods.pidnet import network as pidnet
from quadrat.cover.methods.probe.network import Decoder
from quadrat.cover.methods.small import network as small
from quadrat.cover.recipe import PidnetRecipe, ProbeRecipe, Recipe
from quadrat.errors import QuadratError
from quadrat.io.models.model_folder import Tensors
from quadrat.vision.graph import tapped_blocks
from quadrat.vision.network import Branch, Tokens

_EMBEDDINGS_ACROSS = 4  # of a window of the recipe's size


def votes(logits: Tensor) -> Tensor:
    """For each window, as bytes: every pixel's best class, and its margin over the second."""
    if logits.shape[1] == 2:  # far quicker than sorting
        gap = logits[:, 1:] - logits[:, :1]
        classes, margin = gap > 0, gap.abs()
    else:
        best, places = logits.topk(2, dim=1)
        classes, margin = places[:, :1], best[:, :1] - best[:, 1:]
    margin = (margin * STEPS_PER_LOGIT).clamp(max=255)
    return torch.cat([classes.to(torch.uint8), margin.to(torch.uint8)], dim=1)


class SegmenterBranch(Branch):
    """Gives a window's votes or logits, and a few embeddings of it."""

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
            self.pooled = max(1, recipe.size // recipe.pixels_per_patch // _EMBEDDINGS_ACROSS)
        elif isinstance(recipe, PidnetRecipe):
            self.network = pidnet.Pidnet(recipe.backbone, classes, recipe.head)
            self.pooled = max(1, recipe.size // pidnet.STRIDE // _EMBEDDINGS_ACROSS)
        else:
            self.network = small.SmallNetwork(classes)
        try:
            self.network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        except RuntimeError:
            raise QuadratError("The model is damaged: its weights do not fit its description.") from None

    def forward(self, states: list[Tensor], tiles: int) -> tuple[Tensor, Tensor]:
        answer, features = (
            self.logits_and_features(states) if self.logits else self._summarised(states, votes)
        )
        return answer, self.embeddings(states, features)

    def embeddings(self, states: list[Tensor], features: Tensor) -> Tensor:
        """What tells whether a window is familiar: (window, embedding, channel)."""
        if isinstance(self.network, small.SmallNetwork):
            return self.network.embeddings(states[0])
        return avg_pool2d(features.float(), self.pooled).flatten(2).transpose(1, 2)

    def logits_and_features(self, states: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each pixel's logits, and the coarse grid of features that says most about what is there."""
        return self._summarised(states, lambda logits: logits)

    def _summarised(self, states: list[Tensor], summary: Summary) -> tuple[Tensor, Tensor]:
        if not self.tokens:
            return self.network.with_context(states[0], summary)
        tokens = self.tokens.tokens(states[1:])
        return summary(self.network(states[0], tokens)), tokens[..., -self.width :].permute(0, 3, 1, 2)
