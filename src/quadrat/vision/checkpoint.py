"""Weights from a safetensors file or a PyTorch checkpoint. A checkpoint's code is never run."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from timm.models import clean_state_dict
from torch import Tensor

from quadrat.errors import QuadratError

_WEIGHTS_KEYS = ("state_dict_ema", "model_ema", "state_dict", "model")  # in timm's order of preference


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, Tensor]
    arguments: dict[str, Any]  # of the timm training run that saved it


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise QuadratError(f"There is no checkpoint file {path}.")
    try:
        with torch.serialization.safe_globals([Namespace]):
            saved: Any = (
                load_file(path)
                if path.suffix == ".safetensors"
                else torch.load(path, "cpu", weights_only=True)
            )
        nested = [saved[key] for key in _WEIGHTS_KEYS if saved.get(key)]
        weights = clean_state_dict(nested[0] if nested else saved)
        arguments = vars(saved.get("args", Namespace()))
        if "arch" in saved:
            arguments = {"model": saved["arch"]} | arguments
    except Exception:  # the unpickler and the archive reader fail in many ways
        raise QuadratError(
            f"{path} is not a file of weights: it is damaged, or holds code, which Quadrat does not run."
        ) from None
    return Checkpoint(
        {name: value for name, value in weights.items() if isinstance(value, Tensor)}, arguments
    )
