"""A frame's size, as people type it."""

import re

from quadrat.errors import QuadratError

Frame = list[float]  # the long side and the short side, in cm

CM_PER = {"cm": 1.0, "mm": 0.1, "m": 100.0, "in": 2.54}
_SIDE = r"(\d+(?:[.,]\d+)?)\s*(cm|mm|m|in)?"
TWO_SIDES = re.compile(rf"{_SIDE}\s*(?:[x×*]|by)\s*{_SIDE}", re.IGNORECASE)


def parse_frame(text: str, unit: str = "cm") -> Frame:
    """'50x50', '70 × 30 cm' or '0.5x0.5 m'. `unit` is for a text that has none."""
    if match := TWO_SIDES.fullmatch(text.strip().lower()):
        first, first_unit, second, second_unit = match.groups()
        units = (first_unit or second_unit or unit, second_unit or first_unit or unit)
        sides = [
            round(float(side.replace(",", ".")) * CM_PER[its_unit], 4)
            for side, its_unit in zip((first, second), units, strict=True)
        ]
        if all(5 <= side <= 1000 for side in sides):
            return sorted(sides, reverse=True)
    raise ValueError(f"'{text}' is not a frame size: give both sides in cm, from 5 to 1000, such as 50x50")


def given_frame(text: str | None) -> Frame | None:
    try:
        return parse_frame(text) if text else None
    except ValueError as error:
        raise QuadratError(str(error)) from None
