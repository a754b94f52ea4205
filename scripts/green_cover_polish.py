"""Two last steps for `green-cover`. They were chosen on the data sets that were left out."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from green_cover_data import PLANT, pixels_of

from quadrat.cover.methods.networks.losses import entropy_and_iou
from quadrat.cover.methods.small.network import SmallNetwork
from quadrat.cover.methods.small.variety import least_scale, relit, view_at

STEPS, BATCH, SIDE, RATE = 600, 4, 256, 5e-4
# In logits. Its shares are right on the fields that it learned, but it takes new ground for plant.
PLANT_HANDICAP = 0.4


def some_of(table: Path, most: int):
    rows = pd.read_csv(table)
    rows = rows[:: math.ceil(len(rows) / most)]
    return [
        (pixels_of(table.parent / row.photo), pixels_of(table.parent / row.mask)[..., 0])
        for row in rows.itertuples()
    ]


def widen(network: SmallNetwork, sets, rng: np.random.Generator) -> None:
    """In a crop of 128 px, every deep feature sees the crop's edge. In a large window, most do not."""

    def view():
        pictures = sets[rng.choice([0, 0, *range(len(sets))])]  # the first, wheat, has the finest masks
        pixels, labels = pictures[rng.integers(len(pictures))]
        least = np.clip(least_scale(labels), 0.1, 1)
        spot = tuple(int(rng.integers(side)) for side in labels.shape)
        scale = math.exp(rng.triangular(math.log(least), 0, 0.6))
        pixels, labels = view_at((pixels, labels), spot, SIDE, scale, rng)
        return relit(pixels, 0.8, rng), labels

    optimiser = torch.optim.AdamW(
        [value for value in network.parameters() if value.requires_grad], fused=True
    )
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 10) * (1 - step / STEPS)
        pixels, labels = (
            torch.from_numpy(np.stack(part)) for part in zip(*(view() for _ in range(BATCH)), strict=True)
        )
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(pixels)
        optimiser.zero_grad()
        entropy_and_iou(logits, labels, torch.ones(2), iou_weight=0.3).backward()
        optimiser.step()


def polished(weights: dict, tables: list[Path]) -> dict:
    """The weights after both, in half precision."""
    network = SmallNetwork(2).eval()  # batch normalisation keeps its statistics
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    network.to(memory_format=torch.channels_last)
    widen(network, [some_of(table, 150) for table in tables], np.random.default_rng(0))
    network.classify.bias.data.view(2, 4)[PLANT] -= PLANT_HANDICAP
    return {
        name: (value.half() if value.ndim > 1 else value).numpy()
        for name, value in network.state_dict().items()
    }
