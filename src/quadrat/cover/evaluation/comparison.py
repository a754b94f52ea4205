"""One map against its labels, and the scores of many such comparisons."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quadrat.cover.data.classes import IGNORE, Legend, translation
from quadrat.cover.data.examples import Example
from quadrat.cover.data.points import PointLabels
from quadrat.cover.inference.stitch import Strip
from quadrat.cover.metrics import Confusions, Scores, confusion, score
from quadrat.errors import PhotoError, QuadratError


@dataclass(frozen=True)
class Comparison:
    """Of one picture's map with its labels."""

    example: Example
    confusion: Confusions
    pixel_m2: float = math.nan


def scores_of(comparisons: Sequence[Comparison], legend: Legend) -> Scores | None:
    if not any(compared.confusion[:-1].any() for compared in comparisons):
        return None
    confusions = np.stack([compared.confusion for compared in comparisons])
    scores, labelled = score(confusions, legend.names), confusions[:, :-1].sum(axis=(1, 2))
    if isinstance(comparisons[0].example.labels, PointLabels):
        return scores.model_copy(update={"points": int(labelled.sum())})
    by_class = confusions.sum(axis=(0, 2))
    if np.count_nonzero(by_class[:-1]) == 1 and by_class[-1] and len(legend.classes) == 2:
        raise QuadratError(
            "The masks have one class, and the rest is unlabelled. If they are black and white, "
            "give the white class the id 255 in classes.csv."
        )
    area = float(labelled @ [compared.pixel_m2 for compared in comparisons])
    percent = float(100 * labelled.sum() / confusions.sum())
    return scores.model_copy(
        update={"labelled_percent": percent, "labelled_m2": None if math.isnan(area) else area}
    )


@contextmanager
def naming(example: Example, path: Path) -> Iterator[None]:
    try:
        yield
    except PhotoError as error:
        raise QuadratError(example.problem(path, str(error))) from None


def compare(
    example: Example,
    size: tuple[int, int],
    strips: Iterator[Strip],
    legend: Legend,
    renames: Mapping[str, str],
    must_cover: bool = False,
) -> Comparison:
    """With `must_cover`, every labelled pixel must have a prediction."""
    labels, classes = example.labels, len(legend.classes)
    places = translation(labels.legend, legend, renames, str(labels.path))
    with naming(example, labels.path):
        read = labels.reader(size)
    total = np.zeros((classes + 1, classes), np.int64)
    for top, rows in strips:
        with naming(example, labels.path):
            truth = places[read((0, top, size[0], top + len(rows)))]
        if must_cover and ((rows == IGNORE) & (truth != IGNORE)).any():
            raise PhotoError("has no class for some labelled pixels: a map must use the ids of classes.csv")
        total += confusion(truth, rows, classes)
    return Comparison(example, total)
