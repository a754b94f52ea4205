"""A timm architecture's sizes, found without making its weights."""

from typing import Any

import timm
import torch
from timm.models import Eva, VisionTransformer

from quadrat.errors import QuadratError


def sizes_of(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Its patch size, depth, width and number of parameters."""
    if not timm.is_model(name):
        raise QuadratError(f"timm {timm.__version__} has no architecture '{name}'.")
    headless: dict[str, Any] = arguments | {"num_classes": 0}
    with torch.device("meta"):
        vit: Any = timm.create_model(name, **headless)
    if not isinstance(vit, VisionTransformer | Eva):
        raise QuadratError(
            f"Backbone '{name}' is not a plain vision transformer, as DINOv2, DINOv3 and EVA02 are."
        )
    return {
        "patch": vit.patch_embed.patch_size[0],
        "depth": len(vit.blocks),
        "width": vit.embed_dim,
        "parameters": sum(parameter.numel() for parameter in vit.parameters()),
    }
