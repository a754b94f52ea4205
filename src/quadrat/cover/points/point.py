"""A point on a picture, with its label and how it came to be there."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.io.files import key_of

Placement = Literal["clicked", "random", "grid", "model", ""]  # empty where a table does not say

# A model only ever chooses one pixel in this many, so that its choices can be known without their column.
MARKED_ONE_IN = 61
_KEY_LENGTH = 12


@dataclass(frozen=True)
class Point:
    """A pixel of the upright photo, or a column and a row of a mosaic, from 0 at the top left."""

    photo: Path
    x: int
    y: int
    label: str = ""
    placement: Placement = "clicked"

    def key(self, photo_digest: str) -> str:
        """Knows the point when it comes again, whatever its photo is called."""
        return key_of(photo_digest, self.x, self.y)[:_KEY_LENGTH]


def points_table(points: Iterable[Point]) -> pd.DataFrame:
    """Points as the table that `train`, `adapt`, `evaluate` and `predict(points=...)` take."""
    rows = [
        (Path(point.photo).as_posix(), point.x, point.y, point.label, point.placement) for point in points
    ]
    return pd.DataFrame(rows, columns=["photo", "x", "y", "class", "placement"])


def mark_of[N: (int, NDArray[np.int64])](x: N, y: N) -> N:
    """0 for the pixels that a model may choose. No regular grid follows the pattern."""
    return (x * (x + 3 * y) + 7 * y + 29) % MARKED_ONE_IN
