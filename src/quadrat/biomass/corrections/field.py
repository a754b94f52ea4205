"""What makes a model a field tool: intervals, field readings, local calibration, and knowing its limits.

All of it works from a photo's looks: the mean of the frozen backbone's patch tokens at a few blocks.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from quadrat.biomass.corrections.intervals import Band
from quadrat.biomass.corrections.local import Local, squared_distances
from quadrat.biomass.data.meters import METERS, MeterModel
from quadrat.biomass.data.targets import Masses, Reconcile, Targets
from quadrat.biomass.methods.linear import Affine, Array
from quadrat.io.model_folder import Tensors, prefixed, under
from quadrat.run.familiar import Familiar


@dataclass(frozen=True)
class Looks:
    centre: Array
    spread: Array
    training: Array  # the training photos', standardised; kept only if there are readings to join them with

    def standardised(self, looks: Array) -> Array:
        """From (photo, block, channel)."""
        return (looks.reshape(len(looks), -1) - self.centre) / self.spread


@dataclass(frozen=True)
class Estimates:
    masses: Masses
    low: Masses
    high: Masses
    visit_sd: Masses
    used: list[str]  # each photo's readings that counted
    uncorrected: Masses  # before any local calibration


@dataclass(frozen=True)
class Field:
    looks: Looks
    familiar: Familiar
    band: Band
    where: Affine  # from a patch's tokens to the root of the total
    meters: list[tuple[MeterModel, Band]] = field(default_factory=list)  # the best first
    local: Local | None = None

    def estimate(
        self,
        masses: Masses,
        looks: Array,
        readings: Array,
        own_heights: Array,
        targets: Targets,
        reconcile: Reconcile,
    ) -> Estimates:
        """From the photos' own estimates. `own_heights` are by the meter that came with local cuts."""
        masses, looks = masses.copy(), self.looks.standardised(looks)
        chosen = np.full(len(masses), len(self.meters))
        for number, (model, _) in enumerate(self.meters):
            if (rows := model.applies(readings) & (chosen == len(self.meters))).any():
                joint = model(
                    masses[rows], squared_distances(looks[rows], self.looks.training), readings[rows]
                )
                masses[rows], chosen[rows] = targets.reconcile(joint, reconcile), number
        uncorrected = masses
        if self.local:
            given, alone = (masses, looks, np.log(own_heights.clip(0.5))), chosen == len(self.meters)
            masses = np.where(alone[:, None], self.local.for_photos_alone()(*given), self.local(*given))
            masses = targets.reconcile(masses, reconcile)
        low, high, shared = np.empty_like(masses), np.empty_like(masses), np.empty(len(masses))
        for number, band in enumerate([*(band for _, band in self.meters), self.band]):
            rows = chosen == number
            (low[rows], high[rows]), shared[rows] = band.around(masses[rows]), band.visit_sd(masses[rows])
        counted = np.array([*(model.weights > 0 for model, _ in self.meters), [False] * len(METERS)])[chosen]
        counted[:, 0] |= ~np.isnan(own_heights)
        return Estimates(
            masses, low, high, shared, [", ".join(np.array(METERS)[own]) for own in counted], uncorrected
        )

    def reading_doubt(self, readings: Array) -> str | None:
        """Of one photo's readings: the first that lies beyond those of the training cuts."""
        model = next((own for own, _ in self.meters if own.applies(readings[None])[0]), None)
        return model.beyond(readings) if model else None

    def tensors(self) -> Tensors:
        parts: dict[str, Any] = {
            "looks": self.looks,
            "band": self.band,
            "where": self.where,
            "local": self.local,
        }
        for number, (model, band) in enumerate(self.meters):
            parts |= {f"meters/{number}/model": model, f"meters/{number}/band": band}
        stored = {
            f"{name}/{key}": np.asarray(value)
            for name, own in parts.items()
            if own
            for key, value in vars(own).items()
        }
        return prefixed("field", stored | self.familiar.tensors())

    @classmethod
    def of(cls, tensors: Tensors) -> "Field | None":
        own = under("field", tensors)
        if not (familiar := Familiar.of(own)):
            return None
        numbers = sorted({int(name.partition("/")[0]) for name in under("meters", own)})
        return cls(
            Looks(**under("looks", own)),
            familiar,
            Band(**under("band", own)),
            Affine(**under("where", own)),
            [
                (MeterModel(**under(f"meters/{n}/model", own)), Band(**under(f"meters/{n}/band", own)))
                for n in numbers
            ],
            Local(**local) if (local := under("local", own)) else None,
        )
