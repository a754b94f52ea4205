"""How the network of `green-cover` learns, and how it labels photos that have no masks."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from green_cover_views import PLANT, RGB, WEIGHT, Fields
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

import quadrat
from quadrat.cover.methods.small.network import SmallNetwork, imagenet_weights
from quadrat.cover.methods.small.variety import relit, rephotographed
from quadrat.messages import progress

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WARMUP = 0.03  # of the steps


class Phase(NamedTuple):
    steps: int
    views: int  # a step
    side: int  # pixels
    rate: float  # the decoder's. The encoder learns at a quarter of it.
    oddity: float = 1  # how far the views stray from the photos
    keeps_statistics: bool = False  # of batch normalisation


BRIEF = Phase(steps=1200, views=16, side=128, rate=6e-3)
LONG = Phase(steps=1900, views=12, side=160, rate=4e-3)
# In a small view, every deep feature sees the view's edge. In the windows that are predicted, most do not.
WIDE = Phase(steps=2000, views=4, side=256, rate=1e-3, oddity=0.65, keeps_statistics=True)


def first_network(start: str | None) -> SmallNetwork:
    weights = quadrat.load(start).weights if start else imagenet_weights()
    network = SmallNetwork(2)
    network.load_state_dict({name: torch.asarray(value, copy=True) for name, value in weights.items()}, False)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 0.02  # a few batches' statistics are too unsteady to predict with
    return network.to(DEVICE, memory_format=torch.channels_last).eval()


def plant_odds(network: SmallNetwork, pixels: Tensor) -> Tensor:
    return network(pixels).diff(dim=1)


def loss_of(odds: Tensor, scenes: Tensor) -> Tensor:
    """Cross-entropy, and 1 − IoU for each view, so that a few seedlings count as much as a sward."""
    truth = (2 * scenes[:, PLANT] - 0.5).clamp(0, 1)  # a pixel is to get the class of most of it
    found, weight = odds.sigmoid(), scenes[:, WEIGHT]
    wrong = ((found - truth).abs() * weight).mean((1, 2, 3))
    either = (found.maximum(truth) * weight).mean((1, 2, 3))
    return binary_cross_entropy_with_logits(odds, truth, weight) + 0.5 * (wrong / (either + 0.01)).mean()


def train(network: SmallNetwork, sets: dict[str, list], phase: Phase) -> None:
    fields = Fields(sets, DEVICE, phase.side)
    groups = [
        {"params": network.decoder_parameters()},
        {"params": network.encoder.parameters(), "lr": phase.rate / 4},
    ]
    optimiser = torch.optim.AdamW(groups, phase.rate, betas=(0.9, 0.99), weight_decay=0.02, fused=True)

    def rate_at(step: int) -> float:
        done = step / phase.steps
        return min(1, done / WARMUP) * (1 + math.cos(math.pi * done)) / 2

    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate_at)
    network.train(not phase.keeps_statistics)
    for _ in progress(range(phase.steps), phase.steps, "Training", "step"):
        scenes = fields.scenes(phase.views, phase.oddity)
        pixels = rephotographed(relit(scenes[:, RGB].contiguous(), phase.oddity))
        optimiser.zero_grad()
        loss_of(plant_odds(network, pixels), scenes).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    network.eval()


@torch.no_grad()
def plant_shares(network: SmallNetwork, pixels: np.ndarray) -> np.ndarray:
    """From 0 to 255. The network knows leaves that are hardly green, and colour finds their edges."""
    odds = plant_odds(network, torch.tensor(pixels[None], device=DEVICE))[0, 0].numpy(force=True)
    red, green, blue = np.moveaxis(cv2.GaussianBlur(pixels.astype(np.float32), (3, 3), 0.7), -1, 0)
    greenness = np.minimum(1.3 * green - red - 0.3 * blue, 2 * green - red - blue) / (red + green + blue + 60)
    odds = odds.clip(-6, 6) + (100 * greenness - 3).clip(-4, 4)
    return (255 / (1 + np.exp(-odds))).round().astype(np.uint8)
