"""Refit the built-in frame finder, in about half an hour on one core: python scripts/frame_finder/fit.py"""

import os
from pathlib import Path

import numpy as np
import torch
from pictures import Grounds, training_picture
from safetensors.torch import save_file
from training import train

from quadrat.vision.frames.finder import WEIGHTS
from quadrat.vision.frames.network import BarNetwork

DATA = Path(os.environ.get("QUADRAT_DATA", "../shared/data")).resolve()
PICTURES = 12_000  # which take 8 GB of memory
STEPS = 16_000


def save(network: BarNetwork) -> None:
    """Kernels in half precision, which halves the file."""
    tensors = network.state_dict()
    save_file(
        {
            name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
            for name, tensor in tensors.items()
        },
        WEIGHTS,
    )


def main() -> None:
    rng, grounds = np.random.default_rng(0), Grounds(DATA)
    pictures, bars = zip(*(training_picture(rng, grounds) for _ in range(PICTURES)), strict=True)
    torch.manual_seed(0)
    network = BarNetwork(pretrained=True)
    torch.nn.init.constant_(network.head.bias, -3)  # few cells are bars
    for _ in train(network, pictures, bars, STEPS):
        save(network)


if __name__ == "__main__":
    main()
