"""What the engines are asked for: a trained segmenter's votes, or the tokens that a probe trains on."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from quadrat.cover.recipe import ConvolutionalRecipe, ProbeRecipe, Recipe
from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision, Strict
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.graph import FeatureRequest, Readout, tensors_key
from quadrat.vision.tiling import Tiles

if TYPE_CHECKING:
    from quadrat.vision.network import Branch


class OneWindow(Strict):
    """Windows come ready cut, from the stitcher."""

    size: int

    @property
    def count(self) -> int:
        return 1

    def reduction(self, size: tuple[int, int]) -> int:
        return 1

    def tiles(self, image: Image.Image) -> Tiles:
        return np.asarray(image.crop((0, 0, self.size, self.size)))[None]


@dataclass(frozen=True)
class Segmenter(Readout):
    """Votes, or the logits behind them; and a few embeddings of the window."""

    arrays: ClassVar[int] = 2

    recipe: Recipe
    classes: int
    weights: Tensors
    logits: bool = False

    @cached_property
    def key(self) -> str:
        shape = self.recipe.model_dump(include={"method", "head", "taps", "width", "pixels_per_patch"})
        return key_of(
            "segmenter", shape, self.classes, tensors_key(self.weights), self.logits, self.any_shape
        )

    @property
    def any_shape(self) -> bool:
        return isinstance(self.recipe, ConvolutionalRecipe)

    def build(self, backbone: Any) -> Branch:
        from quadrat.cover.methods.networks.branch import SegmenterBranch

        return SegmenterBranch(self.recipe, self.classes, self.weights, backbone, self.logits)


def request_for(
    recipe: Recipe,
    backbone: BackboneSpec | None,
    readout: Readout,
    precision: Precision,
    int8_ranges: Tensors | None = None,
) -> FeatureRequest:
    seen_at = None
    if isinstance(recipe, ProbeRecipe) and backbone:
        seen_at = recipe.size // recipe.pixels_per_patch * backbone.architecture.patch
    return FeatureRequest(backbone, OneWindow(size=recipe.size), readout, precision, int8_ranges, seen_at)
