"""What a labelling tool exported, in one form for all tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from quadrat.cover.data.annotations.shapes import Polygon, Shape, Size
from quadrat.errors import QuadratError
from quadrat.io.photos.photo import MOST_PIXELS


@dataclass
class Labelled:
    """One photo of an export."""

    file: Path  # that holds its labels
    name: str  # of the photo, as the tool knew it: perhaps a path on another computer
    size: Size | None = None
    subset: str = ""  # such as "train", which tells photos of one name apart
    shapes: list[Shape] = field(default_factory=list)  # from the bottom up
    boxes: list[Polygon] = field(default_factory=list)  # around objects whose outlines were not drawn
    marks: int = 0  # points and lines, which enclose no ground

    def __post_init__(self) -> None:
        if self.size and not (min(self.size) >= 0 and self.size[0] * self.size[1] <= MOST_PIXELS):
            raise ValueError(f"{self.size[0]}×{self.size[1]} is no size for a photo")
        if self.size and not all(self.size):
            self.size = None


@dataclass(frozen=True)
class Export:
    tool: str
    classes: list[str]  # in the tool's order; shapes may name more
    photos: list[Labelled]


@contextmanager
def naming(file: Path, place: object = "") -> Iterator[None]:
    """Say where in an export something is not as its format has it."""
    where = f"{file}, {place}" if place else file
    try:
        yield
    except KeyError as error:
        raise QuadratError(f"{where}: {error} is missing.") from None
    except (OSError, ValueError, TypeError, IndexError, AttributeError, OverflowError, SyntaxError) as error:
        raise QuadratError(f"{where} cannot be read: {error}") from None
