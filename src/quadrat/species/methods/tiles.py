"""How each recipe cuts a plot, and what it reads from the tiles: features for a set of windows."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision, Strict
from quadrat.species.methods.windows import Windows, blended, tile_shares
from quadrat.species.recipe import DenseRecipe, Recipe
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import FeatureRequest, Readout
from quadrat.vision.tiling import Box, BoxTiler, Layout, Tiles, grid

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

    def joined(self, outputs: Outputs, size: Size | None) -> Windows:
        return Windows(outputs[0])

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


class Sheet(_OneByOne, BoxTiler):
    """One lattice of windows over the whole photo, seen through tiles that overlap."""

    zoom: float
    most_tiles: int
    windows: int  # along a tile's side
    overlap: int = 0  # in windows

    def _grid(self, size: Size) -> tuple[int, int]:
        """The rows and columns of tiles."""
        step = self.windows - self.overlap
        wanted = min(size) * self.zoom / self.size * self.windows
        across = min(max(1, round((wanted - self.overlap) / step)), self.most_tiles)
        width, height = (
            round((side / min(size) * self._span(across) - self.overlap) / step) for side in size
        )
        return height, width

    def _span(self, tiles: int) -> int:
        """The windows along a row of tiles."""
        return tiles * (self.windows - self.overlap) + self.overlap

    def reduction(self, size: Size) -> int:
        """The smallest decoding that still fills the tiles, and that gets the same grid."""
        pixels = self._span(self.most_tiles) * self.size / self.windows
        spare = min(size) / pixels / max(1, 1 / self.zoom)
        factor = max((factor for factor in (2, 4, 8) if factor <= spare), default=1)
        decoded = (-(-size[0] // factor), -(-size[1] // factor))
        return factor if self._grid(decoded) == self._grid(size) else 1

    def boxes(self, size: Size) -> list[Box]:
        """Of the windows."""
        return grid((0, 0, *size), *map(self._span, self._grid(size)))

    def layout(self, size: Size, preview: Callable[[], Image.Image]) -> Layout:
        rows, columns = self._grid(size)
        xs, ys = self._extents(size[0], columns), self._extents(size[1], rows)
        return Layout(size, [(left, top, right, bottom) for top, bottom in ys for left, right in xs])

    def _extents(self, side: int, tiles: int) -> list[tuple[float, float]]:
        """Where each tile of a row starts and ends, in pixels."""
        edges, step = np.linspace(0, side, self._span(tiles) + 1).tolist(), self.windows - self.overlap
        return [(edges[tile * step], edges[tile * step + self.windows]) for tile in range(tiles)]

    def joined(self, outputs: Outputs, size: Size | None) -> Windows:
        """With no `size`, the outputs are those of one tile."""
        rows, columns = self._grid(size) if size else (1, 1)
        lattice = blended(outputs[0].reshape(rows, columns, self.windows, self.windows, -1), self.overlap)
        shares = tile_shares(rows, columns, self.windows, self.overlap)
        return Windows(lattice.reshape(-1, lattice.shape[2]), outputs[1], shares)


PlotTiler = Pyramid | Sheet


@dataclass(frozen=True)
class ClassToken(Readout):
    """A tile is one window."""

    @property
    def key(self) -> str:
        return key_of("windows", 0)

    def build(self, backbone: Backbone) -> Branch:
        from quadrat.species.methods.branches import WholeTile

        return WholeTile(backbone)


@dataclass(frozen=True)
class PatchSquares(Readout):
    """Two arrays: the `rows` and the `tiles` of `Windows`."""

    arrays = 2

    patches: int  # along a window's side
    any_way_up: bool = False

    @property
    def key(self) -> str:
        return key_of("patch squares", self.patches, self.any_way_up)

    def build(self, backbone: Backbone) -> Branch:
        from quadrat.species.methods.branches import AnyWayUp, PatchWindows

        return (AnyWayUp if self.any_way_up else PatchWindows)(backbone, self.patches)


def tiler_for(recipe: Recipe, backbone: BackboneSpec) -> PlotTiler:
    shape = backbone.architecture
    if isinstance(recipe, DenseRecipe):
        windows = max(1, round(recipe.size / shape.patch / recipe.window))
        return Sheet(
            size=windows * recipe.window * shape.patch,
            zoom=recipe.zoom,
            most_tiles=recipe.most_tiles,
            windows=windows,
            overlap=min(recipe.overlap, windows // 2),
        )
    return Pyramid(
        size=shape.tile_size(recipe.size),
        scales=tuple(recipe.scales),
        centre_crop=recipe.centre_crop,
        jpeg_quality=recipe.jpeg_quality,
    )


def request_for(
    recipe: Recipe, backbone: BackboneSpec, precision: Precision, int8_ranges: Tensors | None = None
) -> FeatureRequest:
    readout = PatchSquares(recipe.window, recipe.any_way_up) if recipe.method == "dense" else ClassToken()
    return FeatureRequest(backbone, tiler_for(recipe, backbone), readout, precision, int8_ranges)


def one_tile(size: int) -> Pyramid:
    """The central square of a photo of one plant."""
    return Pyramid(size=size, scales=(1,), centre_crop=True, jpeg_quality=0)
