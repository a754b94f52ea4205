"""Integer arithmetic for a network's linear layers, accurate enough to keep a model's answer.

A transformer's channels differ in range by orders of magnitude, so one scale per layer would
drown most of them. Here each input channel has its own range, folded into the weights.
What error remains on average is measured, layer after layer, and taken off the bias.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from quadrat.io.models.model_folder import Tensors
from quadrat.messages import progress
from quadrat.vision.quantise_convolutions import measure_convolution_ranges, quantise_convolutions
from quadrat.vision.tiling import Tiles

_PHOTOS_FOR_BIAS = 12
_HEADROOM = 1.25  # over the range that the sample photos reached
# A weight's rounding error is the same for every token, so pooling does not average it away.
_WEIGHT_ERROR_COST = 3.0


def _reach(weight: Tensor) -> Tensor:
    """What each row's 127 levels must span.

    Without VNNI a processor adds two neighbours' products in 16 bits. So their sum must fit
    the levels too, which costs about a quarter of a bit where halving all weights would cost one.
    """
    pairs = nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(-1)
    return torch.maximum(weight.abs().amax(1), pairs.abs().amax(1))


class _IntegerLinear(nn.Module):
    """A linear layer written so that OpenVINO turns it into one integer product."""

    scale: Tensor
    shift: Tensor
    weight_levels: Tensor
    weight_step: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Linear, low: Tensor, span: Tensor) -> None:
        super().__init__()
        step = span / 255
        weight = linear.weight * step
        weight_step = _reach(weight)[:, None].clamp_min(1e-12) / 127
        levels = (weight / weight_step).round()
        bias = (levels * weight_step) @ (low / step)
        self.register_buffer("scale", 1 / step)
        self.register_buffer("shift", -low / step)
        self.register_buffer("weight_levels", levels.to(torch.int8))
        self.register_buffer("weight_step", weight_step)
        self.register_buffer("bias", bias if linear.bias is None else bias + linear.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        levels = torch.fake_quantize_per_tensor_affine(inputs * self.scale + self.shift, 1.0, 0, 0, 255)
        return nn.functional.linear(levels, self.weight_levels.float() * self.weight_step, self.bias)


class _IntegerConvolution(_IntegerLinear):
    """The same sums, as a 1×1 convolution over the tokens."""

    def forward(self, inputs: Tensor) -> Tensor:
        row = (inputs * self.scale + self.shift).reshape(1, 1, -1, len(self.scale)).permute(0, 3, 1, 2)
        levels = torch.fake_quantize_per_tensor_affine(row, 1.0, 0, 0, 255)
        weight = self.weight_levels[..., None, None].float() * self.weight_step[..., None, None]
        return torch.conv2d(levels, weight, self.bias).permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


def quantise(network: nn.Module, int8_ranges: Tensors, as_convolutions: bool = False) -> None:
    """Swap the layers that have ranges for integer ones, in place."""
    quantise_convolutions(network, int8_ranges)
    for name in [name for name, _ in network.named_modules() if f"{name}/low" in int8_ranges]:
        low, span, correction = (
            torch.tensor(int8_ranges[f"{name}/{part}"], dtype=torch.float32)
            for part in ("low", "span", "correction")
        )
        linear = network.get_submodule(name)
        assert isinstance(linear, nn.Linear)
        layer = (_IntegerConvolution if as_convolutions else _IntegerLinear)(linear, low, span)
        layer.bias += correction
        network.set_submodule(name, layer)


def _best_span(weight: Tensor, needed: Tensor, deviation: Tensor) -> Tensor:
    """Each channel's range: at least what it needs, and wider where that spares the weights more."""
    size = weight.square().sum(0)
    balanced = (deviation / size.sqrt().clamp_min(1e-6)).sqrt()
    widest = (needed / balanced).max()

    def error(span: Tensor) -> float:
        of_inputs = (span.square() * size).sum() / 255**2
        of_weights = _reach(weight * span).square().sum() * (deviation / span).square().sum() / 127**2
        return float(of_inputs + _WEIGHT_ERROR_COST * of_weights)

    return min((torch.maximum(needed, balanced * widest / 1.5**n) for n in range(-1, 10)), key=error)


def _ranges(weight: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Each input channel's lowest value and span, from each photo's minimum, maximum, mean and variance."""
    low, high, mean = seen[:, 0].amin(0), seen[:, 1].amax(0), seen[:, 2].mean(0)
    deviation = (seen[:, 3].mean(0) + seen[:, 2].var(0, correction=0)).sqrt() + 1e-4
    reached = high - low + 1e-3
    # Clipping costs far more than rounding, and a channel that was quiet here may fire on the next photo.
    span = _best_span(weight, _HEADROOM * reached.clamp_min(reached.quantile(0.75)), deviation)
    below = ((mean - low) / reached).clamp(0.02, 0.98)  # spare range goes mostly to the longer tail
    return low - below * (span - reached), span


def _layers(network: nn.Module) -> dict[str, nn.Linear]:
    return {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and ".block." in name
    }


@torch.no_grad()
def measure_ranges(build: Callable[[], nn.Module], photos: Sequence[Tiles]) -> Tensors:
    """Measure each layer's input ranges on these photos, and on some of them its bias corrections."""
    seen: dict[str, list[Tensor]] = defaultdict(list)
    outputs: dict[str, list[Tensor]] = defaultdict(list)
    int8_ranges: Tensors = {}
    some = slice(None, None, math.ceil(len(photos) / _PHOTOS_FOR_BIAS))

    def observe(name: str, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        values = inputs[0].flatten(0, -2)
        mean = values.mean(0)
        seen[name].append(
            torch.stack([values.amin(0), values.amax(0), mean, (values - mean).square().mean(0)])
        )
        outputs[name].append(output.flatten(0, -2).mean(0))

    def correct(name: str, _: nn.Module, __: tuple[Tensor], output: Tensor) -> Tensor:
        correction = torch.stack(outputs[name][some]).mean(0) - output.flatten(0, -2).mean(0)
        int8_ranges[f"{name}/correction"] = correction.half().numpy()
        return output + correction

    network = build()
    layers = _layers(network)
    if not layers:  # no transformer
        return measure_convolution_ranges(build, photos)
    for name, layer in layers.items():
        layer.register_forward_hook(partial(observe, name))
    for tiles in progress(photos, len(photos), "Preparing int8"):
        network(torch.tensor(tiles)[None])
    for name, photo_statistics in seen.items():
        low, span = _ranges(layers[name].weight, torch.stack(photo_statistics))
        int8_ranges |= {f"{name}/low": low.half().numpy(), f"{name}/span": span.half().numpy()}
        int8_ranges[f"{name}/correction"] = np.zeros(layers[name].out_features)
    network = build()
    quantise(network, int8_ranges)
    for name in seen:
        network.get_submodule(name).register_forward_hook(partial(correct, name))
    network(torch.tensor(np.stack(photos[some])))
    return int8_ranges
