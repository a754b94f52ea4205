"""The challenge's Dice, IoU per class, and the error of each class's share. All follow from confusions."""

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.examples import Mask
from quadrat.io.models.recipes import Strict

# Pixels by photo, true class and predicted class. The last true class is "unlabelled".
Confusions = NDArray[np.int64]

_SPARSE_PERCENT = 50


class ClassScores(Strict):
    iou: float | None
    true_percent: float
    share_error: float  # the mean absolute error of a photo's share, in percentage points
    share_bias: float


class Scores(Strict):
    dice: float | None
    miou: float | None
    photos: int
    classes: dict[str, ClassScores]
    accuracy: float | None = None  # the share of the labelled pixels or points that got their class
    # What they rest on: a number of points, or labels that cover so much of their pictures.
    points: int | None = None
    labelled_percent: float | None = None
    labelled_m2: float | None = None

    @property
    def is_sparse(self) -> bool:
        """People outline what is easy to tell, so labels that leave most of the ground out flatter a map."""
        return self.labelled_percent is not None and self.labelled_percent < _SPARSE_PERCENT


def confusion(truth: Mask, predicted: Mask, classes: int) -> Confusions:
    """Of one photo. Pixels with no data count nowhere."""
    pairs = np.minimum(truth, classes).astype(np.uint16) * classes + predicted
    counts = np.bincount(pairs[predicted != IGNORE], minlength=(classes + 1) * classes)
    return counts.reshape(classes + 1, classes)


def dice(confusions: Confusions) -> float:
    """Per photo and class, over the classes in that photo's truth or prediction, and then over photos."""
    labelled = confusions[:, :-1]
    either = labelled.sum(axis=1) + labelled.sum(axis=2)
    each = 2 * np.diagonal(labelled, axis1=1, axis2=2) / np.maximum(either, 1)
    used = either.any(axis=1)
    return float(np.mean(each[used].sum(axis=1) / (either[used] > 0).sum(axis=1)))


def ious(confusions: Confusions) -> NDArray[np.float64]:
    """Over all photos' pixels. NaN for a class that is neither true nor predicted anywhere."""
    total = confusions[:, :-1].sum(axis=0)
    union = total.sum(axis=0) + total.sum(axis=1) - total.diagonal()
    return np.where(union > 0, total.diagonal() / np.maximum(union, 1), np.nan)


def shares(pixels: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return 100 * pixels / pixels.sum(axis=-1, keepdims=True)


def score_shares(true: NDArray[np.float64], predicted: NDArray[np.float64], names: list[str]) -> Scores:
    gaps = predicted - true
    classes = {
        name: ClassScores(
            iou=None,
            true_percent=float(true[:, k].mean()),
            share_error=float(np.abs(gaps[:, k]).mean()),
            share_bias=float(gaps[:, k].mean()),
        )
        for k, name in enumerate(names)
    }
    return Scores(dice=None, miou=None, photos=len(true), classes=classes)


def score(confusions: Confusions, names: list[str]) -> Scores:
    used = confusions[confusions[:, :-1].any(axis=(1, 2))]
    labelled, each = used[:, :-1], ious(used)
    plain = score_shares(shares(labelled.sum(axis=2)), shares(labelled.sum(axis=1)), names)
    classes = {
        name: scores.model_copy(update={"iou": None if np.isnan(iou) else float(iou)})
        for (name, scores), iou in zip(plain.classes.items(), each, strict=True)
    }
    return Scores(
        dice=dice(used),
        miou=float(np.nanmean(each)),
        photos=len(used),
        classes=classes,
        accuracy=float(np.trace(labelled.sum(axis=0)) / labelled.sum()),
    )
