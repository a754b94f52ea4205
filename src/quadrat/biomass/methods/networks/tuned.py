"""The part of a network that training may change: the backbone's upper layers, and the heads."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from quadrat.biomass.data.targets import Targets
from quadrat.biomass.methods.networks.heads import Heads
from quadrat.biomass.recipe import NetworkRecipe
from quadrat.io.models.model_folder import Tensors
from quadrat.vision.backbone import Backbone
from quadrat.vision.network import Branch


def pool(tokens: Tensor, prefix_tokens: int, pooling: str) -> Tensor:
    first, mean = tokens[:, 0], tokens[:, prefix_tokens:].mean(1)
    return torch.cat({"class": [first], "mean": [mean], "both": [first, mean]}[pooling], dim=-1)


class Tuned(Branch):
    """Branches off the frozen backbone at `depth`, with its own copy of the layers from there on."""

    def __init__(self, backbone: Backbone, depth: int, recipe: NetworkRecipe, targets: Targets) -> None:
        super().__init__()
        self.depths, self.top = (depth,), len(backbone.layers)
        self.prefix_tokens, self.pooling = backbone.prefix_tokens, recipe.pooling
        self.checkpointing = recipe.checkpointing
        self.layers = nn.ModuleDict({str(n): deepcopy(backbone.layers[n]) for n in range(depth, self.top)})
        self.norm = deepcopy(backbone.norm)
        self.heads = Heads(recipe, targets, backbone.width * (2 if self.pooling == "both" else 1))

    def pooled(self, state: Tensor, depth: int) -> Tensor:
        """Each tile's features, from its state at a depth."""
        for number in range(depth, self.top):
            layer = self.layers[str(number)]
            recompute = self.checkpointing and torch.is_grad_enabled()
            state = checkpoint(layer, state, use_reentrant=False) if recompute else layer(state)
        return pool(self.norm(state), self.prefix_tokens, self.pooling)

    def forward(self, states: list[Tensor], tiles: int) -> Tensor:
        return self.heads(self.pooled(states[0], self.depths[0]).unflatten(0, (-1, tiles)))[0]

    def changes(self, backbone: Backbone) -> Tensors:
        """The weights that differ from the backbone's own."""
        original = backbone.state_dict()
        return {
            name: value.cpu().numpy()
            for name, value in self.state_dict().items()
            if name not in original or not torch.equal(value.cpu(), original[name].cpu())
        }

    def take(self, changes: Tensors) -> Tuned:
        self.load_state_dict(
            self.state_dict() | {name: torch.tensor(value) for name, value in changes.items()}
        )
        return self
