"""A timm vision transformer as a list of layers, so that any layer's output can be read or reused."""

from collections.abc import Callable, Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from quadrat.vision.backbone_spec import Architecture, BackboneSpec
from quadrat.vision.checkpoint import read_checkpoint


class Normalised(nn.Module):
    """Tiles (tile, height, width, RGB; 0 to 255) to what a convolution takes."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean) * 255, persistent=False)
        self.register_buffer("std", torch.tensor(std) * 255, persistent=False)

    def forward(self, tiles: Tensor) -> Tensor:
        return ((tiles.float() - self.mean) / self.std).permute(0, 3, 1, 2)


class _Embedding(nn.Module):
    """Tiles to tokens."""

    def __init__(self, stem: Any, normalised: Normalised) -> None:
        super().__init__()
        self.stem, self.normalised = stem, normalised

    def positioned(self, tiles: Tensor) -> tuple[Tensor, Tensor | None]:
        """Tokens with their positions, and the rotary embedding if the family has one."""
        tokens = self.stem._pos_embed(self.stem.patch_embed(self.normalised(tiles)))
        return tokens if isinstance(tokens, tuple) else (tokens, None)

    def forward(self, tiles: Tensor) -> Tensor:
        return self.stem.norm_pre(self.positioned(tiles)[0])


class _Block(nn.Module):
    rope: Tensor | None

    def __init__(self, block: nn.Module, rope: Tensor | None) -> None:
        super().__init__()
        self.block = block
        self.register_buffer("rope", rope, persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.block(tokens) if self.rope is None else self.block(tokens, rope=self.rope)


class _Whole(nn.Module):
    """Any timm classifier up to its last linear layer, giving one token for each tile."""

    def __init__(self, classifier: Any, normalised: Normalised) -> None:
        super().__init__()
        self.classifier, self.normalised = classifier, normalised

    def forward(self, tiles: Tensor) -> Tensor:
        features = self.classifier.forward_features(self.normalised(tiles))
        return self.classifier.forward_head(features, pre_logits=True).flatten(1)[:, None]


class Backbone(nn.Module):
    """Layer 0 embeds a tile and layer n is block n, so the state at depth d has passed d layers.

    timm's `forward_intermediates` always starts from pixels; fine-tuning and blends start midway.
    """

    norm: nn.Module

    def __init__(self, spec: BackboneSpec, size: int) -> None:
        super().__init__()
        shape = spec.architecture
        self.width, self.norm, self.prefix_tokens = shape.width, nn.Identity(), 1
        normalised, weights = Normalised(shape.mean, shape.std), read_checkpoint(spec.weights()).weights
        if shape.depth:
            self._lay_out(_headless(shape, weights, size), normalised, size)
        else:
            classifier = timm.create_model(shape.name, **shape.arguments)
            classifier.load_state_dict(weights)
            self.layers = nn.ModuleList([_Whole(classifier, normalised)])
        self.eval().requires_grad_(False)

    def _lay_out(self, vit: Any, normalised: Normalised, size: int) -> None:
        blocks, self.prefix_tokens = vit.blocks, int(vit.num_prefix_tokens)
        # Models that pool before their last norm keep it under another name.
        self.norm = vit.fc_norm if isinstance(vit.norm, nn.Identity) else vit.norm
        del vit.blocks, vit.norm, vit.fc_norm, vit.attn_pool
        embedding = _Embedding(vit, normalised)
        with torch.no_grad():
            rope = embedding.positioned(torch.zeros(1, size, size, 3))[1]
        has_rope_per_block = getattr(vit, "rope_mixed", False)
        self.layers = nn.ModuleList([embedding])
        for number, block in enumerate(blocks):
            self.layers.append(
                _Block(block, rope[number] if rope is not None and has_rope_per_block else rope)
            )


class _QuickLoading(TorchFunctionMode):
    """Skips what takes timm longer than loading a checkpoint: drawing random weights, and copying it."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        tensor = args[0] if args else kwargs.get("tensor")
        skipped = ("uniform_", "normal_", "erfinv_") if isinstance(tensor, nn.Parameter) else "__deepcopy__"
        return tensor if func.__name__.endswith(skipped) else func(*args, **kwargs)


def _headless(shape: Architecture, weights: dict[str, Tensor], size: int) -> Any:
    body = {name: value for name, value in weights.items() if not name.startswith("head.")}
    source = {"state_dict": body, "custom_load": False, "num_classes": 0}
    arguments: dict[str, Any] = shape.arguments | {"img_size": size, "num_classes": 0}
    with _QuickLoading():
        vit: Any = timm.create_model(
            shape.name, pretrained=True, pretrained_cfg_overlay=source, pretrained_strict=True, **arguments
        )
    del vit.pretrained_cfg["state_dict"]  # it would keep the checkpoint in memory
    return vit.eval()
