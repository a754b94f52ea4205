"""Descriptions of networks. They name a computation exactly, and build it in PyTorch only when asked."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray

from quadrat.errors import QuadratError
from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.tiling import Tiler

if TYPE_CHECKING:
    from quadrat.vision.backbone import Backbone
    from quadrat.vision.network import Branch, Network

# Part of every cache key. Raise it when decoding, tiling or a network's arithmetic changes.
CACHE_VERSION = 4

POOLINGS = ("mean", "max", "min", "gem")


def tensors_key(tensors: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


class Readout(ABC):
    """Turns a frozen backbone's inner states into arrays for each photo."""

    arrays: ClassVar[int] = 1

    @property
    @abstractmethod
    def key(self) -> str: ...

    @property
    def any_shape(self) -> bool:
        """Whether its tiles may have any height and width, as a convolutional network's can."""
        return False

    @abstractmethod
    def build(self, backbone: Backbone) -> Branch: ...


@dataclass(frozen=True)
class PooledTaps(Readout):
    """Each tapped block's patch tokens, pooled and averaged over tiles: (tap, pooling, channel)."""

    blocks: tuple[int, ...]  # counted from 1

    @property
    def key(self) -> str:
        return key_of("pooled", self.blocks)

    def build(self, backbone: Backbone) -> Branch:
        from quadrat.vision.network import Pooling

        return Pooling(backbone, self.blocks)


def tapped_blocks(taps: Sequence[float], depth: int) -> tuple[int, ...]:
    """Block numbers from 1. A share of the depth that lands on a taken block moves to the one before."""
    blocks: set[int] = set()
    for tap in sorted(taps, key=lambda tap: (isinstance(tap, float), -tap)):
        if isinstance(tap, float):
            block = round(tap * depth)
        elif tap < 0:
            block = depth + 1 + tap
        else:
            block = tap
        while isinstance(tap, float) and block in blocks:
            block -= 1
        if not 1 <= block <= depth:
            raise QuadratError(f"taps = {list(taps)}: this backbone has blocks 1 to {depth}.")
        blocks.add(int(block))
    return tuple(sorted(blocks))


@dataclass(frozen=True)
class PatchTokens(Readout):
    """(row, column, channel): the tiles one below the other, and the tapped blocks side by side."""

    blocks: tuple[int, ...]

    @property
    def key(self) -> str:
        return key_of("tokens", self.blocks)

    def build(self, backbone: Backbone) -> Branch:
        from quadrat.vision.network import Tokens

        return Tokens(backbone, self.blocks)


@dataclass(frozen=True)
class FeatureRequest:
    """One array that a model needs from each photo."""

    backbone: BackboneSpec | None  # None for a readout that is a whole network
    tiling: Tiler
    readout: Readout
    precision: Precision = "bf16"  # the coarsest that keeps the model's answer
    int8_ranges: Tensors | None = None  # what int8 needs
    seen_at: int | None = None  # the size that tiles are resized to for the backbone alone

    @property
    def graph(self) -> Graph:
        """The graph that serves this request alone."""
        return Graph(self.backbone, self.tiling.count, self.tiling.size, (self.readout,), self.seen_at)


@dataclass(frozen=True)
class Graph:
    """One pass of a backbone over a photo's tiles, with every readout that can share it."""

    backbone: BackboneSpec | None
    tiles: int
    size: int
    readouts: tuple[Readout, ...]
    seen_at: int | None = None

    @cached_property
    def trunk_key(self) -> str:
        return key_of(self.backbone and self.backbone.key, self.tiles, self.size, self.seen_at)

    @cached_property
    def key(self) -> str:
        return key_of(CACHE_VERSION, self.trunk_key, [readout.key for readout in self.readouts])

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (self.tiles, self.size, self.size, 3)

    @property
    def any_shape(self) -> bool:
        return all(readout.any_shape for readout in self.readouts)

    def build(self) -> Network:
        from quadrat.vision.backbone import Backbone
        from quadrat.vision.network import Network

        backbone: Any = self.backbone and Backbone(self.backbone, self.seen_at or self.size)
        branches = [readout.build(backbone) for readout in self.readouts]
        return Network(backbone, branches, self.seen_at).eval().requires_grad_(False)
