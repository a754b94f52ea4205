"""Integer arithmetic for the convolutions that take most of a convolutional network's time."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from quadrat.io.models.model_folder import Tensors
from quadrat.vision.tiling import Tiles

_FEWEST_CHANNELS = 32  # below this, integers save less than converting to them costs
_HEADROOM = 1.1  # over the highest input that the samples gave


@torch.library.register_fake("aten::fake_quantize_per_tensor_affine_cachemask")  # type: ignore[untyped-decorator]
def _rounded_shapes(inputs: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """PyTorch lacks these shapes, which it needs to export a network for pictures of any size."""
    return torch.empty_like(inputs), torch.empty_like(inputs, dtype=torch.bool)


class _IntegerConvolution(nn.Module):
    """Written so that OpenVINO turns it into an integer convolution. Its inputs are never below 0."""

    levels: Tensor
    weight_step: Tensor
    bias: Tensor

    def __init__(self, layer: nn.Conv2d, highest: float, correction: Tensor) -> None:
        super().__init__()
        self.stride, self.padding, self.input_step = layer.stride, layer.padding, highest / 255
        # Without VNNI, a processor adds the products of two neighbouring channels in 16 bits.
        pairs = layer.weight.unflatten(1, (-1, 2)).sum(2)
        reach = torch.cat([layer.weight, pairs], dim=1).abs().amax((1, 2, 3), keepdim=True)
        self.register_buffer("weight_step", reach.clamp_min(1e-12) / 127)
        self.register_buffer("levels", (layer.weight / self.weight_step).round().to(torch.int8))
        self.register_buffer("bias", correction if layer.bias is None else correction + layer.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = torch.fake_quantize_per_tensor_affine(inputs, self.input_step, 0, 0, 255)
        return torch.conv2d(
            inputs, self.levels.float() * self.weight_step, self.bias, self.stride, self.padding
        )


def quantise_convolutions(network: nn.Module, int8_ranges: Tensors) -> None:
    """Swap the convolutions that have a range for integer ones, in place."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d) and f"{name}/highest" in int8_ranges:
            highest = float(int8_ranges[f"{name}/highest"][0])
            correction = torch.tensor(int8_ranges[f"{name}/correction"])
            network.set_submodule(name, _IntegerConvolution(layer, highest, correction))


@torch.no_grad()
def measure_convolution_ranges(build: Callable[[], nn.Module], samples: Sequence[Tiles]) -> Tensors:
    """Each costly convolution's highest input, and the mean error of its rounded weights."""
    seen: dict[str, list[tuple[float, float, Tensor]]] = {}

    def observe(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0]
        seen.setdefault(name, []).append((float(values.min()), float(values.max()), values.mean((0, 2, 3))))

    network = build()
    layers = {name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d)}
    for name, layer in layers.items():
        is_costly = (
            layer.kernel_size != (1, 1) and layer.groups == 1 and layer.in_channels >= _FEWEST_CHANNELS
        )
        if is_costly and layer.in_channels % 2 == 0:
            layer.register_forward_pre_hook(partial(observe, name))
    for tiles in samples:
        network(torch.tensor(tiles)[None])

    int8_ranges: Tensors = {}
    for name, statistics in seen.items():
        lows, highs, means = zip(*statistics, strict=True)
        if min(lows) < 0 or not max(highs):
            continue
        layer, highest = layers[name], _HEADROOM * max(highs)
        rounded = _IntegerConvolution(layer, highest, torch.zeros(layer.out_channels))
        lost = (layer.weight - rounded.levels * rounded.weight_step).sum((2, 3))
        int8_ranges[f"{name}/highest"] = np.array([highest], np.float32)
        int8_ranges[f"{name}/correction"] = (lost @ torch.stack(means).mean(0)).numpy()
    return int8_ranges
