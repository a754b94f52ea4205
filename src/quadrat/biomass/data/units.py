"""Grams in a frame and kilograms per hectare."""

from collections.abc import Sequence
from typing import Literal

from quadrat.io.models.recipes import Strict
from quadrat.run.framing.sizes import Frame

Unit = Literal["g", "kg_ha"]

CSIRO_FRAME: Frame = [70.0, 30.0]
UNIT_LABELS = {"g": "g", "kg_ha": "kg/ha"}


def frame_label(frame: Frame) -> str:
    return f"{frame[0]:g}×{frame[1]:g} cm"


def frame_text(frame: Sequence[float]) -> str:
    """As it is typed in a table or an option."""
    return f"{frame[0]:g}x{frame[1]:g}"


def kg_ha_per_gram(frame: Frame) -> float:
    return 100_000 / (frame[0] * frame[1])


class Units(Strict):
    """Models work in grams per frame. A frame's size is never guessed: without it, only one unit is known."""

    frame_cm: Frame | None
    labelled_in: Unit

    @property
    def factors(self) -> dict[Unit, float]:
        """From a model's grams to each unit that it can report."""
        # Labels in kg/ha with no frame are held as grams of a nominal frame, to keep their scale familiar.
        both: dict[Unit, float] = {"g": 1.0, "kg_ha": kg_ha_per_gram(self.frame_cm or CSIRO_FRAME)}
        return both if self.frame_cm else {self.labelled_in: both[self.labelled_in]}

    def factors_in(self, frame: Frame | None) -> dict[Unit, float]:
        """The same, with grams in another frame."""
        if not (frame and self.frame_cm):
            return self.factors
        return self.factors | {"g": kg_ha_per_gram(self.frame_cm) / kg_ha_per_gram(frame)}

    @property
    def reported(self) -> Unit:
        """The unit of errors and intervals."""
        return "kg_ha" if self.frame_cm else self.labelled_in

    @property
    def to_reported(self) -> float:
        return self.factors[self.reported]
