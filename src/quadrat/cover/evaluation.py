"""Scoring maps, or just their shares, against masks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from quadrat.cover.data.classes import IGNORE, Legend, merged, read_mapping, translation
from quadrat.cover.data.datasets import MASK_COLUMNS, Example, read_examples
from quadrat.cover.data.masks import MaskFile
from quadrat.cover.inference.rules import Band
from quadrat.cover.metrics import Confusions, Scores, confusion, score, score_shares, shares
from quadrat.cover.model import CoverModel
from quadrat.cover.outputs.maps import legend_of
from quadrat.cover.recipe import Labelling
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.recipes import changed
from quadrat.io.scene import open_scene
from quadrat.io.table import PHOTO_COLUMNS, Table, TableSource, read_table
from quadrat.messages import log
from quadrat.run.maps import map_stems
from quadrat.run.rows import OK
from quadrat.run.sources import match_photos, photos_in
from quadrat.task.scoring import Evaluated, seen_in_training, unscored_photos

_ROWS = 1024  # of a map, at a time
_MOST_UNLABELLED = 0.2


class Evaluation(Scores, Evaluated):
    task: Literal["cover"] = "cover"


def evaluate(
    truth: TableSource, source: CoverModel | TableSource, settings: Mapping[str, Any] | None = None
) -> Evaluation:
    seen = None
    if isinstance(source, CoverModel):
        examples = read_examples(truth, source.record.recipe, source.record.labels)
        confusions, statuses = _by_model(examples, source)
        name = "the table" if isinstance(truth, pd.DataFrame) else str(truth)
        seen = seen_in_training(source.data, [own.entry.path for own in examples], statuses, name)
        scores, scored = _scored(confusions, source.record.labels), [status == OK for status in statuses]
    else:
        labelling = changed(Labelling(), settings or {}, Labelling.model_fields)
        examples = read_examples(truth, labelling)
        scores, scored = _by_table(examples, source, labelling)
    unscored = unscored_photos([example.entry.name for example in examples], scored)
    return Evaluation(**dict(scores), unscored=unscored, seen_in_training=seen)


def _scored(confusions: Sequence[Confusions], legend: Legend) -> Scores:
    if not any(own[:-1].any() for own in confusions):
        raise QuadratError("No labelled pixel has a prediction.")
    total = np.sum(confusions, axis=0).sum(axis=1)
    if np.count_nonzero(total[:-1]) == 1 and total[-1] and len(legend.classes) == 2:
        raise QuadratError(
            "The masks have one class, and the rest is unlabelled. If they are black and white, "
            "give the white class the id 255 in classes.csv."
        )
    return score(np.stack(confusions), legend.names)


@contextmanager
def _naming(example: Example, path: Path) -> Iterator[None]:
    try:
        yield
    except PhotoError as error:
        raise QuadratError(example.problem(path, str(error))) from None


def _compared(
    example: Example,
    size: tuple[int, int],
    bands: Iterator[Band],
    places: np.ndarray,
    classes: int,
    whole: bool = False,
) -> Confusions:
    """With `whole`, every labelled pixel must have a prediction."""
    with _naming(example, example.labels.path):
        read = example.labels.reader(size)
    total = np.zeros((classes + 1, classes), np.int64)
    for top, rows in bands:
        with _naming(example, example.labels.path):
            truth = places[read((0, top, size[0], top + len(rows)))]
        if whole and ((rows == IGNORE) & (truth != IGNORE)).any():
            raise PhotoError("has no class for some labelled pixels: a map must use the ids of classes.csv")
        total += confusion(truth, rows, classes)
    return total


def _by_model(examples: Sequence[Example], model: CoverModel) -> tuple[list[Confusions], list[str]]:
    legend = model.record.labels
    renames, _ = read_mapping(model.record.recipe.mapping, [own.labels.legend for own in examples])
    places = [translation(own.labels.legend, legend, renames, str(own.labels.path)) for own in examples]
    maps = model.maps([own.entry.path for own in examples], [own.resolution_cm for own in examples])
    confusions, statuses = [], []
    for (job, bands), example, own in zip(maps, examples, places, strict=True):
        try:
            if isinstance(job, str):
                raise PhotoError(job)
            confusions.append(_compared(example, job.scene.size, bands, own, len(legend.classes)))
            statuses.append(OK)
        except PhotoError as error:
            statuses.append(str(error))
    return confusions, statuses


def _by_table(
    examples: Sequence[Example], source: TableSource, labelling: Labelling
) -> tuple[Scores, list[bool]]:
    """From a folder of maps, or a table that names them or gives only shares."""
    legends, names = [own.labels.legend for own in examples], [own.entry.name for own in examples]
    renames, target = read_mapping(labelling.mapping, legends)
    legend = target or merged(legends, renames)
    paths: list[Path | None]
    if not isinstance(source, pd.DataFrame) and Path(source).is_dir():
        files = sorted(photos_in(Path(source)))
        found = match_photos(map_stems([own.entry for own in examples]), [file.name for file in files])
        paths = [None if place is None else files[place] for place in found]
    else:
        table = read_table(source)
        found = match_photos(names, list(table.text[str(table.find(*PHOTO_COLUMNS))]))
        if not (key := table.find("map") or (None if table.find("status") else table.find(*MASK_COLUMNS))):
            return _by_shares(examples, table, found, legend, renames, labelling)
        cells = ["" if place is None else table.text[key].iloc[place] for place in found]
        # `predict` writes paths as they were given to it.
        paths = [
            next((own for own in (table.path(cell), Path(cell)) if own.is_file()), None) if cell else None
            for cell in cells
        ]
    pairs = [(example, path) for example, path in zip(examples, paths, strict=True) if path]
    confusions = []
    for number, (example, path) in enumerate(pairs):
        with _naming(example, path):
            # Quadrat's maps carry their classes. Others must have the truth's ids.
            own = legend_of(path)
            legend = own if own and not number else legend
            file = MaskFile(path, own or legend, (own or legend).nodata)
            size, into = file.size(), translation(own or legend, legend, {}, str(path))
            read = file.reader(size)
            bands = (
                (top, into[read((0, top, size[0], min(size[1], top + _ROWS)))])
                for top in range(0, size[1], _ROWS)
            )
            places = translation(example.labels.legend, legend, renames, str(example.labels.path))
            confusions.append(_compared(example, size, bands, places, len(legend.classes), whole=not own))
    return _scored(confusions, legend), [path is not None for path in paths]


def _by_shares(
    examples: Sequence[Example],
    table: Table,
    found: list[int | None],
    legend: Legend,
    renames: Mapping[str, str],
    labelling: Labelling,
) -> tuple[Scores, list[bool]]:
    log.warning(
        "%s names no maps, so only shares are scored. For Dice and IoU, predict with --maps.", table.name
    )
    given = np.stack([table.numbers(table.column(f"{name}_percent"), "%") for name in legend.names], axis=1)
    table.check()
    scored = [place is not None and not np.isnan(given[place]).any() for place in found]
    pairs = []
    for example, place, usable in zip(examples, found, scored, strict=True):
        if usable:
            with (
                _naming(example, example.entry.path),
                closing(open_scene(example.entry.path, labelling.channels)) as scene,
            ):
                own = example.labels.reader(scene.size)((0, 0, *scene.size))
            counts = np.bincount(
                translation(example.labels.legend, legend, renames, "")[own].ravel(), minlength=256
            )
            if counts[IGNORE] > _MOST_UNLABELLED * own.size:
                raise QuadratError(
                    f"Much of {example.labels.path} is unlabelled. Predict with --maps to score the rest."
                )
            pairs.append((shares(counts[: len(legend.classes)]), given[place]))
    if not pairs:
        raise QuadratError(f"{table.name} predicts none of the photos that have masks.")
    true, predicted = np.array(pairs).transpose(1, 0, 2)
    return score_shares(true, predicted, legend.names), scored
