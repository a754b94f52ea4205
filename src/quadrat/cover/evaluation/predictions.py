"""Scoring predictions that are already there: a folder of maps, or a table of maps or of shares."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from quadrat.cover.data.classes import IGNORE, Legend, merged, read_mapping, translation
from quadrat.cover.data.datasets import MASK_COLUMNS
from quadrat.cover.data.examples import Example, Mask
from quadrat.cover.data.masks import MaskFile
from quadrat.cover.data.points import PointLabels
from quadrat.cover.evaluation.comparison import Comparison, compare, naming, scores_of
from quadrat.cover.inference.stitch import Strip
from quadrat.cover.metrics import Confusions, Scores, score_shares, shares
from quadrat.cover.outputs.maps import legend_of
from quadrat.cover.recipe import Labelling
from quadrat.errors import QuadratError
from quadrat.io.photos.folders import photos_in
from quadrat.io.photos.outline import Outline
from quadrat.io.scene import open_scene
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.messages import log
from quadrat.run.framing import framed
from quadrat.run.maps import map_stems
from quadrat.run.sources import entries_of, match_photos

_ROWS = 1024  # of a map, at a time
_MOST_UNLABELLED = 0.2


def score_predictions(
    examples: Sequence[Example], source: TableSource, labelling: Labelling
) -> tuple[Scores | None, list[bool]]:
    """From a folder of maps, or a table that names them or gives only shares."""
    legends = [example.labels.legend for example in examples]
    renames, target = read_mapping(labelling.mapping, legends)
    legend = target or merged(legends, renames)
    if not isinstance(source, pd.DataFrame) and Path(source).is_dir():
        files = sorted(photos_in(Path(source)))
        stems = map_stems([example.entry for example in examples])
        places = match_photos(stems, [file.name for file in files])
        return _by_maps(
            examples, [None if place is None else files[place] for place in places], legend, renames
        )
    table = read_table(source)
    photos = list(table.text[table.need(PHOTO).key])
    places = match_photos([example.entry.name for example in examples], photos)
    # In a table of results, a column of masks is the truth that passed through.
    key = table.find("map") if table.find("status") else table.find("map", *MASK_COLUMNS)
    if not key:
        return _by_shares(examples, table, places, legend, renames, labelling)
    paths = [None if place is None else _map_file(table, table.text[key].iloc[place]) for place in places]
    return _by_maps(examples, paths, legend, renames)


def _map_file(table: Table, cell: str) -> Path | None:
    """`predict` writes paths as they were given to it, which need not be from the table's folder."""
    return next((path for path in (table.path(cell), Path(cell)) if cell and path.is_file()), None)


def _by_maps(
    examples: Sequence[Example], paths: Sequence[Path | None], legend: Legend, renames: Mapping[str, str]
) -> tuple[Scores | None, list[bool]]:
    comparisons: list[Comparison] = []
    for example, path in zip(examples, paths, strict=True):
        if not path:
            continue
        with naming(example, path):
            # Quadrat's maps carry their classes. Others must have the truth's ids.
            carried = legend_of(path)
            if carried and not comparisons:
                legend = carried
            file = MaskFile(path, carried or legend, (carried or legend).nodata)
            strips = _strips_of(file, translation(file.legend, legend, {}, str(path)))
            comparisons.append(compare(example, file.size(), strips, legend, renames, must_cover=not carried))
    return scores_of(comparisons, legend), [path is not None for path in paths]


def _strips_of(file: MaskFile, places: Mask) -> Iterator[Strip]:
    width, height = file.size()
    read = file.reader((width, height))
    for top in range(0, height, _ROWS):
        yield top, places[read((0, top, width, min(height, top + _ROWS)))]


def _by_shares(
    examples: Sequence[Example],
    table: Table,
    places: Sequence[int | None],
    legend: Legend,
    renames: Mapping[str, str],
    labelling: Labelling,
) -> tuple[Scores, list[bool]]:
    if isinstance(examples[0].labels, PointLabels):
        raise QuadratError(f"{table.name} names no maps, which points need. Predict with --maps.")
    log.warning("%s names no maps, so only shares are scored. For IoU, predict with --maps.", table.name)
    given = np.transpose([table.numbers(table.column(f"{name}_percent"), "%") for name in legend.names])
    table.check()
    scored = [place is not None and not np.isnan(given[place]).any() for place in places]
    frames = [entry.outline for entry in framed(entries_of(table))]
    pairs = []
    for example, place, is_scored in zip(examples, places, scored, strict=True):
        if is_scored and place is not None:
            counts = _true_counts(example, frames[place], legend, renames, labelling)
            pairs.append((shares(counts), given[place]))
    if not pairs:
        raise QuadratError(f"{table.name} predicts none of the photos that have masks.")
    true, predicted = np.array(pairs).transpose(1, 0, 2)
    return score_shares(true, predicted, legend.names), scored


def _true_counts(
    example: Example, frame: Outline | None, legend: Legend, renames: Mapping[str, str], labelling: Labelling
) -> Confusions:
    """The labelled pixels of each class, on the ground that was measured."""
    path = example.entry.path
    with naming(example, path), closing(open_scene(path, labelling.channels)) as scene:
        labels = example.labels.reader(scene.size)((0, 0, *scene.size))
    labels = translation(example.labels.legend, legend, renames, str(example.labels.path))[labels]
    counts = np.bincount((frame.straightened_mask(labels) if frame else labels).ravel(), minlength=256)
    if counts[IGNORE] > _MOST_UNLABELLED * counts.sum():
        raise QuadratError(
            f"Much of {example.labels.path} is unlabelled. Predict with --maps to score the rest."
        )
    return counts[: len(legend.classes)]
