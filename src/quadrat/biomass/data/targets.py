"""What a biomass model measures, and how those measures add up."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from quadrat.biomass.methods.arrays import like
from quadrat.io.models.recipes import Strict

Masses = NDArray[np.floating[Any]]  # a row per photo, a column per target; grams per frame; NaN where unknown
Reconcile = Literal["total", "parts", "off"]

TOTAL = "total"
COMPETITION_NAMES = {
    "green": "Dry_Green_g",
    "dead": "Dry_Dead_g",
    "clover": "Dry_Clover_g",
    "gdm": "GDM_g",
    "total": "Dry_Total_g",
}


class Targets(Strict):
    components: list[str]
    sums: dict[str, list[str]]  # of components
    weights: dict[str, float]  # in weighted R²

    @classmethod
    def of(cls, components: Sequence[str]) -> Targets:
        """Green, dead and clover give the CSIRO preset. Elsewhere too the total has half the weight."""
        if set(components) == set(CSIRO.components):
            return CSIRO
        if len(components) < 2:
            return cls(components=[TOTAL], sums={}, weights={TOTAL: 1.0})
        weights = dict.fromkeys(components, 0.5 / len(components)) | {TOTAL: 0.5}
        return cls(components=list(components), sums={TOTAL: list(components)}, weights=weights)

    @property
    def names(self) -> list[str]:
        return [*self.components, *self.sums]

    @property
    def r2_weights(self) -> NDArray[np.float64]:
        return np.array([self.weights[name] for name in self.names])

    @property
    def summing(self) -> NDArray[np.float64]:
        """Components times this matrix are all targets."""
        members = [self.sums.get(name, [name]) for name in self.names]
        return np.array([[float(part in parts) for parts in members] for part in self.components])

    def independent(self, names: Sequence[str]) -> list[str]:
        """Those of the names that do not follow from the ones before them."""
        chosen: list[int] = []
        for column in map(self.names.index, names):
            if np.linalg.matrix_rank(self.summing[:, [*chosen, column]]) > len(chosen):
                chosen.append(column)
        return [self.names[column] for column in chosen]

    def reconcile(self, masses: Masses, how: Reconcile) -> Masses:
        """Make estimates non-negative and, unless `how` is off, make them add up.

        "parts" keeps the components and sums them; "total" keeps the total and shares it out.
        """
        masses = masses.clip(min=0)
        if how == "off":
            return masses
        parts = masses[..., : len(self.components)]
        if how == "total":
            shares = parts + 1e-9  # no parts at all share equally
            parts = masses[..., -1:] * shares / shares.sum(-1)[..., None]
        return parts @ like(parts, self.summing)

    def complete(self, masses: Masses) -> Masses:
        """Fill in each unknown mass that the known ones of its photo determine."""
        masses, summing = masses.copy(), self.summing
        patterns, which = np.unique(~np.isnan(masses), axis=0, return_inverse=True)
        for number, known in enumerate(patterns):
            mix = np.linalg.pinv(summing[:, known]) @ summing
            follows = ~known & np.isclose(summing[:, known] @ mix, summing).all(0)
            rows = which.ravel() == number
            masses[np.ix_(rows, follows)] = np.maximum(masses[np.ix_(rows, known)] @ mix[:, follows], 0)
        return masses


CSIRO = Targets(
    components=["green", "dead", "clover"],
    sums={"gdm": ["green", "clover"], TOTAL: ["green", "dead", "clover"]},
    weights={"green": 0.1, "dead": 0.1, "clover": 0.1, "gdm": 0.2, TOTAL: 0.5},
)
