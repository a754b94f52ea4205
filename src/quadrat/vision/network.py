"""The network that engines run: one frozen trunk, and branches that read from it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from quadrat.vision.backbone import Backbone


class Branch(nn.Module):
    """Its `forward(states, tiles)` gets the trunk's states at `depths` and the tiles per photo."""

    depths: tuple[int, ...]


class Network(nn.Module):
    """Tiles (photo, tile, height, width, RGB) to one output per branch, each with a row per photo."""

    def __init__(
        self, backbone: Backbone | None, branches: Sequence[Branch], seen_at: int | None = None
    ) -> None:
        super().__init__()
        self.seen_at = seen_at
        self.depths = [branch.depths for branch in branches]
        self.wanted = {depth for depths in self.depths for depth in depths}
        self.trunk = nn.ModuleList(list(backbone.layers)[: max(self.wanted)] if backbone else [])
        self.branches = nn.ModuleList(branches)

    def forward(self, tiles: Tensor) -> tuple[Tensor, ...]:
        state = tiles.flatten(0, 1)
        states = {0: state}
        if self.seen_at:
            state = interpolate(state.permute(0, 3, 1, 2).float(), self.seen_at, mode="bilinear").permute(
                0, 2, 3, 1
            )
        for depth, layer in enumerate(self.trunk, start=1):
            state = layer(state)
            if depth in self.wanted:
                states[depth] = state
        outputs: list[Tensor] = []
        for branch, depths in zip(self.branches, self.depths, strict=True):
            output = branch([states[depth] for depth in depths], tiles.shape[1])
            outputs += output if isinstance(output, tuple) else [output]
        return tuple(outputs)


class Pooling(Branch):
    """Mean, maximum, minimum and signed cubic mean (GeM) of the patch tokens, after the final norm."""

    def __init__(self, backbone: Backbone, blocks: Sequence[int]) -> None:
        super().__init__()
        self.depths = tuple(block + 1 for block in blocks)
        self.norm, self.prefix_tokens = backbone.norm, backbone.prefix_tokens

    def forward(self, states: list[Tensor], tiles: int) -> Tensor:
        taps = []
        for state in states:
            patches = self.norm(state)[:, self.prefix_tokens :].float()
            cubes = (patches * patches * patches).mean(1)
            gem = cubes.sign() * cubes.abs() ** (1 / 3)
            taps.append(torch.stack([patches.mean(1), patches.amax(1), patches.amin(1), gem], dim=1))
        return torch.stack(taps, dim=1).unflatten(0, (-1, tiles)).mean(1)


class Tokens(Branch):
    def __init__(self, backbone: Backbone, blocks: Sequence[int]) -> None:
        super().__init__()
        self.depths = tuple(block + 1 for block in blocks)
        self.norm, self.prefix_tokens = backbone.norm, backbone.prefix_tokens

    def tokens(self, states: list[Tensor]) -> Tensor:
        patches = torch.cat([self.norm(state)[:, self.prefix_tokens :] for state in states], dim=-1)
        return patches.unflatten(1, (round(int(patches.shape[1]) ** 0.5), -1))

    def forward(self, states: list[Tensor], tiles: int) -> Tensor:
        return self.tokens(states).unflatten(0, (-1, tiles)).flatten(1, 2).half()
