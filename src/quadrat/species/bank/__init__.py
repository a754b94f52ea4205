"""The built-in bank: features of other vegetation and ground. README.md credits their sources."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from quadrat.vision.backbone_spec import BackboneSpec

FILE = Path(__file__).with_name("features.safetensors")
CREDIT = (
    "It holds features from Quadrat's bank of other plants (CC BY-SA 4.0), made from photos by Liao et al., "
    "Zenkl et al., Tran and Phan, Celikkan et al., Güldenring et al., Olsen et al. and Steinmetz et al."
)


def read_bank(backbone: BackboneSpec) -> NDArray[np.float16]:
    """A row for each window. It has none for a backbone that it was not made with."""
    nothing = np.empty((0, backbone.architecture.width), np.float16)
    by_source = [rows for name, rows in sorted(load_file(FILE).items()) if name.startswith(backbone.sha256)]
    return np.concatenate([nothing, *by_source])
