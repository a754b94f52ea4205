"""Grams in a frame and kilograms per hectare."""

import re
from typing import Literal

from quadrat.errors import QuadratError
from quadrat.io.recipes import Strict

Unit = Literal["g", "kg_ha"]
Frame = list[float]  # the long side and the short side, in cm

CSIRO_FRAME: Frame = [70.0, 30.0]
UNIT_LABELS = {"g": "g", "kg_ha": "kg/ha"}


def parse_frame(text: str) -> Frame:
    """'50x50', '70 × 30 cm' or '0.5x0.5 m'."""
    number = r"(\d+(?:[.,]\d+)?)"
    match = re.fullmatch(rf"{number}\s*(cm|m)?\s*[x×*]\s*{number}\s*(cm|m)?", text.strip().lower())
    if match and match[2] in (None, match[4]):
        sides = [
            float(side.replace(",", ".")) * (100 if match[4] == "m" else 1) for side in (match[1], match[3])
        ]
        if all(5 <= side <= 1000 for side in sides):
            return sorted(sides, reverse=True)
    raise ValueError(f"'{text}' is not a frame size: give both sides in cm, from 5 to 1000, such as 50x50")


def given_frame(text: str | None) -> Frame | None:
    try:
        return parse_frame(text) if text else None
    except ValueError as error:
        raise QuadratError(str(error)) from None


def frame_label(frame: Frame) -> str:
    return f"{frame[0]:g}×{frame[1]:g} cm"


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

    @property
    def reported(self) -> Unit:
        """The unit of errors."""
        return "kg_ha" if self.frame_cm else self.labelled_in
