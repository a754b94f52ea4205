"""A picture with its labels, whatever form they came in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import Legend
from quadrat.run.sources import Entry

Mask = NDArray[np.uint8]  # each pixel's class, by its place in the legend; or IGNORE
Window = tuple[int, int, int, int]  # left, top, right, bottom
Reader = Callable[[Window], Mask]


class Labels(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def legend(self) -> Legend: ...

    def reader(self, size: tuple[int, int]) -> Reader:
        """Gives parts of the mask of a picture of this size. Raises PhotoError if they do not fit it."""


@dataclass(frozen=True)
class Example:
    entry: Entry
    labels: Labels
    group: str = ""  # from its folder; a table's groups are read with its folds
    resolution_cm: float | None = None

    def problem(self, path: Path, text: str) -> str:
        where = f"{self.entry.listing.name}, row {self.entry.row}: " if self.entry.listing else ""
        return f"{where}{path} {text}"


def reader_of(mask: Mask) -> Reader:
    return lambda window: mask[window[1] : window[3], window[0] : window[2]]


def groups_of(paths: list[Path]) -> dict[Path, str]:
    """By folder; but Roboflow's altered copies of a photo, `name.rf.HASH.jpg`, are held out together."""
    originals = {path: re.sub(r"\.rf\.\w+$", "", path.stem) for path in paths}
    has_copies = len(set(originals.values())) < len({path.stem for path in paths})
    return originals if has_copies else {path: str(path.parent) for path in paths}
