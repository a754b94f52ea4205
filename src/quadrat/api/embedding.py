"""Photos as rows of features, for any trait that Quadrat has no task for."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from PIL import Image

from quadrat.api.loading import ModelSource, opened
from quadrat.errors import QuadratError, suggest
from quadrat.io.files import PathLike
from quadrat.io.tables.roles import table_options
from quadrat.messages import log, progress
from quadrat.run.framing import framed
from quadrat.run.pipeline import Pipeline
from quadrat.task.in_memory import Photos, listed
from quadrat.task.options import ColumnChoices
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.graph import POOLINGS, FeatureRequest, PooledTaps
from quadrat.vision.tiling import BoxTiler, Layout, grid, reduction_for, shape_of

_MOST_TILES = 4


class _Squares(BoxTiler):
    """A tiler for any photo: a row of nearly square tiles along its long side."""

    count: int = 1

    def reduction(self, size: tuple[int, int]) -> int:
        return reduction_for(min(min(size), max(size) / self._along(size)) / self.size)

    def layout(self, size: tuple[int, int], preview: Callable[[], Image.Image]) -> Layout:
        along = self._along(size)
        rows, columns = (1, along) if size[0] >= size[1] else (along, 1)
        return Layout(size, grid((0, 0, *size), rows, columns))

    @staticmethod
    def _along(size: tuple[int, int]) -> int:
        return min(_MOST_TILES, round(shape_of(size)))


def embed(
    photos: Photos,
    model: ModelSource = "pasture",
    *,
    size: int = 280,
    poolings: Sequence[str] = ("mean", "max"),
    cropped: bool = False,
    columns: ColumnChoices | None = None,
    photo_folder: PathLike | None = None,
) -> pd.DataFrame:
    """Describe each photo by a frozen backbone's features.

    Args:
        photos: Files, folders, a table with a `photo` column, PIL images, or RGB arrays.
        model: The model whose backbone to use, or its name. Load it first to choose a device.
        size: The side of a tile, in pixels. A photo is a row of up to four square tiles.
        poolings: How the last block's patch tokens are joined: "mean", "max", "min" or "gem".
        cropped: Take each photo whole. Otherwise only the inside of a frame counts, where there is one.
        columns: The header of a table's column for a role, as in `{"photo": "Picture"}`.
        photo_folder: Where the photos that a table names are.

    Returns:
        A row of numbers for each photo, in order, with the photos' names as the index.
        The row of a photo that cannot be read is NaN, and `attrs["unreadable"]` says why.

    Example:
        >>> features = quadrat.embed("photos/")
    """
    source = opened(model)
    if not source.backbones or not source.backbones[0].architecture.depth:
        raise QuadratError(f"{source.name} has no vision transformer to embed with. Try -m pasture.")
    for pooling in poolings:
        if pooling not in POOLINGS:
            raise QuadratError(f"There is no pooling '{pooling}'. {suggest(pooling, POOLINGS)}")
    backbone = source.backbones[0]
    shape = backbone.architecture
    request = FeatureRequest(backbone, _Squares(size=shape.tile_size(int(size))), PooledTaps((shape.depth,)))
    kept = [POOLINGS.index(pooling) for pooling in poolings]

    unreadable = {}
    with table_options(columns, photo_folder), listed(photos) as entries:
        features = np.full((len(entries), len(kept) * shape.width), np.nan, np.float32)
        results = Pipeline([request], source.runtime).run(framed(entries, cropped=cropped))
        for row, result in enumerate(progress(results, len(entries), "Embedding")):
            if result.problem:
                unreadable[entries[row].name] = result.problem
                log.warning("%s: %s", entries[row].name, result.problem)
            else:
                features[row] = result.outputs[0].mean(axis=0)[kept].ravel()  # the mean over its tiles
    table = pd.DataFrame(
        features,
        index=pd.Index([entry.name for entry in entries], name="photo"),
        columns=feature_names(backbone, poolings),
    )
    table.attrs["unreadable"] = unreadable
    return table


def feature_names(backbone: BackboneSpec, poolings: Sequence[str]) -> list[str]:
    return [f"{pooling}_{channel}" for pooling in poolings for channel in range(backbone.architecture.width)]
