"""The PyTorch side of a point head: the features that it sits on, and the head itself for export."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from quadrat.cover.methods.points.features import COLOUR_SIDES, FLAT, MID_GREY, OPPONENTS, TEXTURE_SIDES
from quadrat.cover.methods.points.head import LEAST_PRIOR, PointHead
from quadrat.vision.network import Branch


class FeaturesBranch(Branch):
    """See `NetworkFeatures`."""

    def __init__(self, segmenter: Any) -> None:
        super().__init__()
        self.segmenter, self.depths = segmenter, segmenter.depths

    def forward(self, states: list[Tensor], tiles: int) -> tuple[Tensor, Tensor, Tensor]:
        logits, features = self.segmenter.logits_and_features(states)
        embeddings = self.segmenter.embeddings(states, features)
        return features.permute(0, 2, 3, 1).float(), logits.float(), embeddings


class WithHead(nn.Module):
    """A window to its logits, as `PointHead.logits` gives them. `network` gives its features."""

    def __init__(self, network: nn.Module, head: PointHead) -> None:
        super().__init__()
        self.network = network
        arrays = vars(head.palette) | {"weights": head.weights, "bias": head.bias}
        for name, values in (arrays | {"opponents": OPPONENTS}).items():
            self.register_buffer(name, torch.tensor(values))

    def forward(self, window: Tensor) -> Tensor:
        values = dict(self.named_buffers(recurse=False))
        grid, *answers = (output[0].float() for output in self.network(window[None, None]))
        classes, size = len(values["bias"]), window.shape[:2]
        colour = _colour(window, values["opponents"])
        colour = torch.einsum("uv,vhw->uhw", values["scale"], colour - values["mean"][:, None, None])
        nearness = (-((colour[None] - values["centres"][:, :, None, None]) ** 2).sum(1)).exp()
        priors = [answer.softmax(0) for answer in answers[:1]]
        basis = torch.cat([torch.ones(1, *size), colour, nearness, *priors])
        factors = torch.einsum("hwf,fcb->cbhw", grid, values["weights"]) + values["bias"][:, :, None, None]
        logits = (functional.interpolate(factors, size, mode="bilinear") * basis).sum(1)
        prior = torch.cat([*priors, torch.zeros(classes, *size)])[:classes]
        return logits + (prior + LEAST_PRIOR).log()


def _colour(window: Tensor, opponents: Tensor) -> Tensor:
    def blurred(planes: Tensor, side: int) -> Tensor:
        return functional.avg_pool2d(functional.pad(planes[None], [side // 2] * 4, "reflect"), side, 1)[0]

    planes = ((window.float() - MID_GREY) @ opponents.T).permute(2, 0, 1)
    values = [blurred(planes, side) for side in COLOUR_SIDES]
    for side in TEXTURE_SIDES:
        variance = blurred(planes[:1] ** 2, side) - blurred(planes[:1], side) ** 2
        values.append((variance.clamp(min=0).sqrt() + FLAT).log())
    return torch.cat(values)
