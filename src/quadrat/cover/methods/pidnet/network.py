"""PIDNet (Xu, Xiong and Bhattacharyya, 2023): branches for detail (P), context (I) and boundaries (D).

Layers carry the names that the official checkpoints use.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, linear, relu

from quadrat.cover.methods.networks.layers import Summary, resized
from quadrat.errors import QuadratError
from quadrat.messages import log
from quadrat.vision.backbone import Normalised
from quadrat.vision.checkpoint import read_checkpoint

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TRAINING_HEADS = ("seghead_p.", "seghead_d.")
STRIDE = 32  # pixels for each of the context branch's features


@dataclass(frozen=True)
class _Size:
    shallow: int  # blocks in the early and the detail stages
    deep: int
    width: int
    pyramid: int
    head: int
    large: bool = False


SIZES = {
    "pidnet-s": _Size(2, 3, 32, 96, 128),
    "pidnet-m": _Size(2, 3, 64, 96, 128),
    "pidnet-l": _Size(3, 4, 64, 112, 256, large=True),
}


def _conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, bias: bool = False
) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=bias)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return layer


def _normed(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(_conv(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs))


def _unit(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(), _conv(inputs, outputs, kernel, groups=groups))


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Identity() if (inputs, stride) == (outputs, 1) else _normed(inputs, outputs, 1, stride)


class _Basic(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int = 1, closing: bool = False) -> None:
        super().__init__()
        self.conv1, self.bn1 = _normed(inputs, width, 3, stride)
        self.conv2, self.bn2 = _normed(width, width, 3)
        self.downsample, self.closing = _shortcut(inputs, width, stride), closing

    def forward(self, values: Tensor) -> Tensor:
        values = self.bn2(self.conv2(relu(self.bn1(self.conv1(values))))) + self.downsample(values)
        return relu(values) if self.closing else values


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = _normed(inputs, width)
        self.conv2, self.bn2 = _normed(width, width, 3, stride)
        self.conv3, self.bn3 = _normed(width, 2 * width)
        self.downsample = _shortcut(inputs, 2 * width, stride)

    def forward(self, values: Tensor) -> Tensor:
        inner = relu(self.bn2(self.conv2(relu(self.bn1(self.conv1(values))))))
        return self.bn3(self.conv3(inner)) + self.downsample(values)


def _stage(inputs: int, width: int, blocks: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        *(
            _Basic(width if n else inputs, width, 1 if n else stride, closing=n < blocks - 1)
            for n in range(blocks)
        )
    )


class _Pag(nn.Module):
    """Lets context into the detail branch where the two agree."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.f_x, self.f_y = _normed(inputs, width), _normed(inputs, width)

    def forward(self, detail: Tensor, context: Tensor) -> Tensor:
        alike = (self.f_x(detail) * resized(self.f_y(context), detail)).sum(1, keepdim=True).sigmoid()
        return (1 - alike) * detail + alike * resized(context, detail)


class _Pyramid(nn.Module):
    """PAPPM, or with `chained`, DAPPM."""

    def __init__(self, inputs: int, width: int, outputs: int, chained: bool) -> None:
        super().__init__()
        self.chained, self.scale0 = chained, _unit(inputs, width)
        pools = [*(nn.AvgPool2d(2 * step + 1, step, step) for step in (2, 4, 8)), nn.AdaptiveAvgPool2d(1)]
        for number, pool in enumerate(pools, start=1):
            self.add_module(f"scale{number}", nn.Sequential(pool, *_unit(inputs, width)))
            if chained:
                self.add_module(f"process{number}", _unit(width, width, 3))
        if not chained:
            self.scale_process = _unit(4 * width, 4 * width, 3, groups=4)
        self.compression, self.shortcut = _unit(5 * width, outputs), _unit(inputs, outputs)

    def forward(self, values: Tensor) -> Tensor:
        maps = [self.scale0(values)]
        pooled = [resized(self.get_submodule(f"scale{number}")(values), values) for number in range(1, 5)]
        if self.chained:
            for number, level in enumerate(pooled, start=1):
                maps.append(self.get_submodule(f"process{number}")(level + maps[-1]))
        else:
            maps.append(self.scale_process(torch.cat([level + maps[0] for level in pooled], dim=1)))
        return self.compression(torch.cat(maps, dim=1)) + self.shortcut(values)


class _Bag(nn.Module):
    """Trusts detail on boundaries, and context elsewhere."""

    def __init__(self, width: int, light: bool) -> None:
        super().__init__()
        self.light = light
        if light:
            self.conv_p, self.conv_i = _normed(width, width), _normed(width, width)
        else:
            self.conv = _unit(width, width, 3)

    def forward(self, detail: Tensor, context: Tensor, boundary: Tensor) -> Tensor:
        edge = boundary.sigmoid()
        if self.light:
            return self.conv_p(detail + (1 - edge) * context) + self.conv_i(context + edge * detail)
        return self.conv(edge * detail + (1 - edge) * context)


class _Head(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int, transposed: bool = False) -> None:
        super().__init__()
        self.bn1, self.conv1, self.bn2 = (
            nn.BatchNorm2d(inputs),
            _conv(inputs, width, 3),
            nn.BatchNorm2d(width),
        )
        self.conv2 = (
            nn.ConvTranspose2d(width, outputs, 8, 8) if transposed else _conv(width, outputs, bias=True)
        )

    def forward(self, values: Tensor, summary: Summary = lambda logits: logits) -> Tensor:
        """The transposed head takes a `summary` of each pixel's logits, and then has less to shuffle."""
        values = relu(self.bn2(self.conv1(relu(self.bn1(values)))))
        if not isinstance(self.conv2, nn.ConvTranspose2d):
            return self.conv2(values)
        # Its blocks do not overlap, so it is a linear layer and a shuffle, which is far quicker.
        assert self.conv2.bias is not None
        weight, bias = self.conv2.weight.flatten(1).T, self.conv2.bias.repeat_interleave(64)
        blocks = summary(
            linear(values.permute(0, 2, 3, 1), weight, bias).reshape(-1, len(self.conv2.bias), 64)
        )
        blocks = blocks.reshape(-1, *values.shape[2:], blocks.shape[1], 8, 8)
        return blocks.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)


def at_size(logits: Tensor, pixels: Tensor) -> Tensor:
    if logits.shape[2:] == pixels.shape[1:3]:
        return logits
    return interpolate(logits, pixels.shape[1:3], mode="bilinear", align_corners=True)


class Pidnet(nn.Module):
    """Pixels (window, height, width, RGB) to logits of the same size."""

    def __init__(self, name: str, classes: int, head: str, training_heads: bool = False) -> None:
        super().__init__()
        size = SIZES[name]
        c, edge = size.width, size.width * (2 if size.large else 1)
        self.normalised = Normalised(*_IMAGENET)
        self.conv1 = nn.Sequential(
            *(
                layer
                for inputs in (3, c)
                for layer in (_conv(inputs, c, 3, 2, bias=True), nn.BatchNorm2d(c), nn.ReLU())
            )
        )
        self.layer1, self.layer2 = _stage(c, c, size.shallow), _stage(c, 2 * c, size.shallow, 2)

        self.layer3, self.layer4 = _stage(2 * c, 4 * c, size.deep, 2), _stage(4 * c, 8 * c, size.deep, 2)
        self.layer5 = nn.Sequential(_Bottleneck(8 * c, 8 * c, 2), _Bottleneck(16 * c, 8 * c))
        self.spp = _Pyramid(16 * c, size.pyramid, 4 * c, chained=size.large)

        self.layer3_, self.layer4_ = _stage(2 * c, 2 * c, size.shallow), _stage(2 * c, 2 * c, size.shallow)
        self.layer5_ = nn.Sequential(_Bottleneck(2 * c, 2 * c))
        self.compression3, self.compression4 = _normed(4 * c, 2 * c), _normed(8 * c, 2 * c)
        self.pag3, self.pag4 = _Pag(2 * c, c), _Pag(2 * c, c)

        self.layer3_d = _Basic(2 * c, edge)
        self.layer4_d = _Basic(edge, 2 * c) if size.large else nn.Sequential(_Bottleneck(c, c))
        self.layer5_d = nn.Sequential(_Bottleneck(2 * c, 2 * c))
        self.diff3, self.diff4 = _normed(4 * c, edge, 3), _normed(8 * c, 2 * c, 3)

        self.dfm = _Bag(4 * c, light=not size.large)
        self.final_layer = _Head(4 * c, size.head, classes, transposed=head == "transposed")
        if training_heads:
            self.seghead_p, self.seghead_d = _Head(2 * c, size.head, classes), _Head(2 * c, c, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return at_size(self.final_layer(self._branches(pixels)[0]), pixels)

    def with_context(self, pixels: Tensor, summary: Summary) -> tuple[Tensor, Tensor]:
        """The summary of the logits, and the context branch's features."""
        fused, *_, context = self._branches(pixels)
        if isinstance(self.final_layer.conv2, nn.ConvTranspose2d):
            return self.final_layer(fused, summary), context
        return summary(at_size(self.final_layer(fused), pixels)), context

    def outputs(self, pixels: Tensor) -> list[Tensor]:
        """The logits of the main, the detail and the boundary head."""
        fused, detail, boundary, _ = self._branches(pixels)
        logits = self.final_layer(fused), self.seghead_p(detail), self.seghead_d(boundary)
        return [at_size(head, pixels) for head in logits]

    def _branches(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        shared = relu(self.layer2(relu(self.layer1(self.conv1(self.normalised(pixels))))))
        context = relu(self.layer3(shared))
        early_detail = self.pag3(self.layer3_(shared), self.compression3(context))
        boundary = self.layer3_d(shared) + resized(self.diff3(context), shared)
        context = relu(self.layer4(context))
        detail = self.pag4(self.layer4_(relu(early_detail)), self.compression4(context))
        boundary = self.layer4_d(relu(boundary)) + resized(self.diff4(context), shared)
        widest = resized(self.spp(self.layer5(context)), shared)
        fused = self.dfm(self.layer5_(relu(detail)), widest, self.layer5_d(relu(boundary)))
        return fused, early_detail, boundary, context

    def start_from(self, path: Path) -> None:
        """Take each of a checkpoint's weights that has the name and shape of one of ours."""
        ours = self.state_dict()
        theirs = {name.removeprefix("model."): value for name, value in read_checkpoint(path).weights.items()}
        fitting = {
            name: value for name, value in theirs.items() if name in ours and ours[name].shape == value.shape
        }
        stages = ("conv1.", "layer1.", "layer2.", "layer3.", "layer4.")
        if any(name not in fitting for name in ours if name.startswith(stages) and name.endswith("weight")):
            raise QuadratError(
                f"{path} is not a checkpoint of this size of PIDNet. Check the setting 'backbone'."
            )
        self.load_state_dict(fitting, strict=False)
        log.info("Starting from %d of the network's %d tensors, in %s.", len(fitting), len(ours), path)
