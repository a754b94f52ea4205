"""How each recipe cuts a plot, and what it reads from the tiles: features for a set of windows."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from quadrat.io.files import key_of
from quadrat.io.model_folder import Tensors
from quadrat.io.recipes import Precision, Strict
from quadrat.species.recipe import DenseRecipe, Recipe
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.graph import FeatureRequest, Readout
from quadrat.vision.tiling import Box, Tiles, cut, grid, reduction_for

if TYPE_CHECKING:
    from quadrat.vision.backbone import Backbone
    from quadrat.vision.network import Branch

Size = tuple[int, int]


class _OneByOne(Strict):
    size: int

    @property
    def count(self) -> int:
        return 1  # the number of tiles varies with the photo, so the network takes them one by one


def _covering(size: Size, across: int) -> tuple[int, int]:
    """The rows and columns of a grid of near squares, with `across` of them on the short side."""
    return round(across * size[1] / min(size)), round(across * size[0] / min(size))


def _central_span(side: int, short_side: int, kept: int) -> tuple[float, float]:
    """The pixels of one side that remain if the short side is resized to `kept`, and the centre cropped."""
    resized = round(side * kept / short_side)
    start = (resized - kept) // 2
    return start * side / resized, min(side, (start + kept) * side / resized)


class Pyramid(_OneByOne):
    """The published tiles: a grid at each scale."""

    scales: tuple[int, ...]
    centre_crop: bool
    jpeg_quality: int

    def reduction(self, size: Size) -> int:
        return 1

    def boxes(self, size: Size) -> list[Box]:
        if not self.centre_crop:
            return [box for scale in self.scales for box in grid((0, 0, *size), *_covering(size, scale))]
        left, top = (size[0] - min(size)) / 2, (size[1] - min(size)) / 2
        square = (left, top, left + min(size), top + min(size))
        return [box for scale in self.scales for box in grid(square, scale, scale)]

    def tiles(self, image: Image.Image) -> Tiles:
        return np.stack([self._round_trip(tile) for scale in self.scales for tile in self._at(image, scale)])

    def _at(self, image: Image.Image, scale: int) -> list[Image.Image]:
        rows, columns = (scale, scale) if self.centre_crop else _covering(image.size, scale)
        width, height = columns * self.size, rows * self.size
        region: Box = (0, 0, *image.size)
        if self.centre_crop:
            left, right = _central_span(image.width, min(image.size), width)
            top, bottom = _central_span(image.height, min(image.size), width)
            region = (left, top, right, bottom)
        resized = image.resize((width, height), Image.Resampling.LANCZOS, region)
        return [resized.crop(box) for box in grid((0, 0, width, height), rows, columns)]

    def _round_trip(self, tile: Image.Image) -> NDArray[np.uint8]:
        if not self.jpeg_quality:
            return np.asarray(tile)
        tile.save(file := io.BytesIO(), "JPEG", quality=self.jpeg_quality, subsampling="4:2:2")
        return np.asarray(Image.open(file))


class Sheet(_OneByOne):
    """One grid over the whole photo, with `windows` × `windows` scored in each tile."""

    zoom: float
    most_tiles: int
    windows: int

    def _grid(self, size: Size) -> list[Box]:
        across = min(max(1, round(min(size) * self.zoom / self.size)), self.most_tiles)
        return grid((0, 0, *size), *_covering(size, across))

    def reduction(self, size: Size) -> int:
        # Only where the decoded photo still gets the same grid.
        factor = reduction_for(min(size) / self.most_tiles / self.size / max(1, 1 / self.zoom))
        decoded = (-(-size[0] // factor), -(-size[1] // factor))
        return factor if len(self._grid(decoded)) == len(self._grid(size)) else 1

    def boxes(self, size: Size) -> list[Box]:
        return [box for tile in self._grid(size) for box in grid(tile, self.windows, self.windows)]

    def tiles(self, image: Image.Image) -> Tiles:
        return cut(image, self._grid(image.size), self.size)


@dataclass(frozen=True)
class Windows(Readout):
    """A row per window: its features, and then its share of green pixels."""

    patches: int  # along a window's side; 0 for the whole tile, by its class token

    @property
    def key(self) -> str:
        return key_of("windows", self.patches)

    def build(self, backbone: "Backbone") -> "Branch":
        from quadrat.species.methods.branches import PatchWindows, WholeTile

        return PatchWindows(backbone, self.patches) if self.patches else WholeTile(backbone)


PlotTiler = Pyramid | Sheet


def tiler_for(recipe: Recipe, backbone: BackboneSpec) -> PlotTiler:
    shape = backbone.architecture
    if isinstance(recipe, DenseRecipe):
        windows = max(1, round(recipe.size / shape.patch / recipe.window))
        size = windows * recipe.window * shape.patch
        return Sheet(size=size, zoom=recipe.zoom, most_tiles=recipe.most_tiles, windows=windows)
    return Pyramid(
        size=shape.tile_size(recipe.size),
        scales=tuple(recipe.scales),
        centre_crop=recipe.centre_crop,
        jpeg_quality=recipe.jpeg_quality,
    )


def request_for(
    recipe: Recipe, backbone: BackboneSpec, precision: Precision, int8_ranges: Tensors | None = None
) -> FeatureRequest:
    readout = Windows(recipe.window if isinstance(recipe, DenseRecipe) else 0)
    return FeatureRequest(backbone, tiler_for(recipe, backbone), readout, precision, int8_ranges)


def one_tile(size: int) -> Pyramid:
    """The central square of a photo of one plant."""
    return Pyramid(size=size, scales=(1,), centre_crop=True, jpeg_quality=0)
