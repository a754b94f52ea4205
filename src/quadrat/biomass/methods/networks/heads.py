"""From each tile's pooled features to a photo's masses: fusion, a head per target, and derived targets."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from quadrat.biomass.data.targets import Targets
from quadrat.biomass.recipe import NetworkRecipe

_SOFTPLUS_OF_ONE = math.log(math.e - 1)


class SwiGlu(nn.Module):
    def __init__(self, width: int, dropout: float, out: int = 1) -> None:
        super().__init__()
        self.gate, self.value = nn.Linear(width, width), nn.Linear(width, width)
        self.dropout, self.down = nn.Dropout(dropout), nn.Linear(width, out)

    def forward(self, features: Tensor) -> Tensor:
        return self.down(self.dropout(functional.silu(self.gate(features)) * self.value(features)))


class Residual(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.block, self.down = SwiGlu(width, dropout, out=width), nn.Linear(width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.down(features + self.block(features))


def plain(width: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, width // 2), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width // 2, 1)
    )


class Film(nn.Module):
    """Scales and shifts each tile's features by what the whole photo shows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(32, width // 2)
        self.modulation = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 2 * width))

    def forward(self, features: Tensor) -> Tensor:
        scale, shift = self.modulation(features.mean(1, keepdim=True)).chunk(2, dim=-1)
        return features * (1 + scale) + shift


def derivation(targets: Targets, predicted: list[str]) -> NDArray[np.float64]:
    """The matrix from the predicted targets to all of them. Sums are trusted first: dead = total - gdm."""
    summing = targets.summing
    basis = targets.independent(sorted(predicted, key=targets.names.index, reverse=True))
    matrix = np.zeros((len(predicted), len(targets.names)))
    derived = np.linalg.solve(summing[:, [targets.names.index(name) for name in basis]], summing)
    matrix[[predicted.index(name) for name in basis]] = derived.round()
    for row, name in enumerate(predicted):
        matrix[:, targets.names.index(name)] = np.arange(len(predicted)) == row
    return matrix


class Heads(nn.Module):
    """Features (photo, tile, channel) to masses in grams (photo, target) and the auxiliary outputs."""

    typical: Tensor
    derive: Tensor

    def __init__(self, recipe: NetworkRecipe, targets: Targets, width: int) -> None:
        super().__init__()
        self.fusion, self.tiles = recipe.fusion, recipe.rows * recipe.columns
        self.predicted = recipe.predicted(targets)
        self.film = nn.Identity() if self.fusion == "concat" else Film(width)
        width *= self.tiles if self.fusion == "concat" else 1
        kinds: dict[str, Callable[[int, float], nn.Module]] = {
            "swiglu": SwiGlu,
            "plain": plain,
            "residual": Residual,
        }
        make = kinds[recipe.head]
        self.informed = [name == "dead" and "height" in recipe.auxiliary for name in self.predicted]
        self.masses = nn.ModuleList(make(width + informed, recipe.dropout) for informed in self.informed)
        self.auxiliary = nn.ModuleDict({name: plain(width, recipe.dropout) for name in recipe.auxiliary})
        # Each head works in multiples of its target's mean, so it starts near that mean.
        self.register_buffer("typical", torch.ones(len(self.predicted)))
        self.register_buffer(
            "derive", torch.tensor(derivation(targets, self.predicted)).float(), persistent=False
        )

    def forward(self, features: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        seen = self.film(features)  # what the heads see: one vector per photo, or one per tile
        if self.fusion != "film-sum":
            seen = seen.flatten(1)[:, None] if self.fusion == "concat" else seen.mean(1, keepdim=True)
        extras = {name: head(seen).float() for name, head in self.auxiliary.items()}
        raw = [
            head(torch.cat([seen, extras["height"]], dim=-1) if informed else seen)
            for head, informed in zip(self.masses, self.informed, strict=True)
        ]
        masses = functional.softplus(torch.cat(raw, dim=-1).float() + _SOFTPLUS_OF_ONE).sum(1) * self.typical
        if self.fusion == "film-sum":
            masses = masses / self.tiles
        # Not a matrix product, which autocast would round to bf16.
        masses = (masses[..., None] * self.derive).sum(1)
        return masses, {name: extra.mean((1, 2)) for name, extra in extras.items()}
