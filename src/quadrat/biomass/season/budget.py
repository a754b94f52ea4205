"""What the grazier aims for, and what the herd eats."""

import math
import re
from dataclasses import dataclass

from quadrat.errors import QuadratError
from quadrat.task.options import SummaryOptions

USUAL_TARGET = (2800.0, 1500.0)


@dataclass(frozen=True)
class Budget:
    target: tuple[float, float] | None  # kg/ha before and after grazing
    demand: float | None  # kg of dry matter a day

    @classmethod
    def of(cls, options: SummaryOptions) -> Budget:
        if options.demand is not None and not 0 < options.demand < math.inf:
            raise QuadratError(f"The demand is in kg of dry matter a day, and cannot be {options.demand:g}.")
        return cls(_parse_target(str(options.target)) if options.target else None, options.demand)

    @property
    def residual(self) -> float:
        """What is to be left after grazing."""
        return (self.target or USUAL_TARGET)[1]


def _parse_target(text: str) -> tuple[float, float]:
    without_thousands = re.sub(r"(?<=\b\d),(?=\d{3}\b)", "", text)
    ends = re.split(r"[\s,;-]+", without_thousands.strip())
    if len(ends) > 2 or not all(map(str.isdecimal, ends)):
        raise QuadratError(
            f"'{text}' is not a target. Give kg/ha before and after grazing, such as 2800,1500."
        )
    return max(map(float, ends)), min(map(float, ends))
