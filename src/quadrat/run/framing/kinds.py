"""What the user says of a photo's ground, and what is settled from that and the photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from quadrat.io.photos.outline import Outline
from quadrat.run.sources import Entry


class Kind(StrEnum):
    """The values of the result column `framing`."""

    FOUND = "found"
    CORNERS = "corners"
    CROPPED = "cropped"
    CAMERA_HEIGHT = "camera height"
    WHOLE_PHOTO = "whole photo"  # no frame, in a task that needs no scale
    UNKNOWN = "unknown"  # no frame, in a task that does


@dataclass(frozen=True)
class Framing:
    kind: Kind
    outline: Outline | None = None
    ground_cm: tuple[float, float] | None = None  # across and down the measured picture
    doubt: str | None = None  # why the scale is not known, and what would settle it
    camera_height_cm: float | None = None  # if `ground_cm` comes from it


@dataclass(frozen=True, kw_only=True)
class FramedEntry(Entry):
    """A photo whose ground is to be settled. A plain `Entry` is measured as it is."""

    stated: Kind | None = None
    camera_height_cm: float | None = None
    frame_cm: Sequence[float] | None = None  # the long side and the short one
    needs_scale: bool = False
    framing: Framing | None = None  # once it is settled
