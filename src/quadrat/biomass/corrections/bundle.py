"""A model's corrections together: the order in which they apply, and how they are stored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from quadrat.biomass.corrections.embeddings import EmbeddingSpace
from quadrat.biomass.corrections.intervals import Intervals
from quadrat.biomass.corrections.local import LocalCuts
from quadrat.biomass.corrections.meters import MeterModel, describe_reading, height_fault, log_heights
from quadrat.biomass.corrections.rough import PLAIN_SCALE_ERROR, RoughHead
from quadrat.biomass.data.readings import HEIGHT, METERS, Readings
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array, Mask, squared_distances
from quadrat.biomass.methods.linear import Affine
from quadrat.io.models.model_folder import Tensors, prefixed, under
from quadrat.run.familiar import Familiar

# A reading is taken for a slip if it moves the total this many times as far as the photo's interval reaches.
# On pasture of regions that the model had not seen, no true height went beyond 1.31.
_CONTRADICTION = 1.5
# Stored models fix the names of tensors: these, and those in `tensors` below.
_STORED_NAMES = {"embeddings": "looks", "strengths": "weights"}


@dataclass(frozen=True)
class Estimates:
    """Each field has a row for each photo."""

    masses: Masses
    low: Masses
    high: Masses
    visit_sd: Array  # of the total
    uncalibrated: Masses
    readings_used: list[str]
    reading_faults: list[str]  # why a reading was set aside, or is in doubt


@dataclass(frozen=True)
class Corrections:
    space: EmbeddingSpace
    familiar: Familiar
    intervals: Intervals  # for a photo without readings
    patch_head: Affine  # from one patch's tokens to the root of the total, for maps
    meters: list[tuple[MeterModel, Intervals]] = field(default_factory=list)  # the most helpful first
    rough: RoughHead | None = None
    local: LocalCuts | None = None

    def apply(
        self,
        masses: Masses,
        embeddings: Array,
        readings: Readings,
        is_rough: Mask,
        reconcile: Callable[[Masses], Masses],
    ) -> Estimates:
        """Correct the estimates from photos alone: by field readings, and then by local cuts."""
        embeddings = self.space.standardised(embeddings)
        readings, faults = self._possible(readings.only_for(~np.isnan(masses[:, -1])))
        heights = log_heights(readings.local_heights)
        scale_errors = is_rough * (self.rough.scale_error if self.rough else PLAIN_SCALE_ERROR)

        def calibrated(local: LocalCuts | None, masses: Masses, rows: Any) -> Masses:
            return (
                reconcile(local.correct(masses, embeddings[rows], heights[rows])) if local else masses.copy()
            )

        final = calibrated(self.local and self.local.for_photos_alone(), masses, slice(None))
        low, high, visit_sd = self.intervals.spread(final, scale_errors)
        least, most = (final[:, -1] + _CONTRADICTION * (end - final)[:, -1] for end in (low, high))
        uncalibrated, used = masses.copy(), np.zeros(readings.learned.shape, bool)
        for model, intervals in self.meters:
            rows = np.flatnonzero(model.applies(readings.learned) & ~used.any(axis=1))
            distances = squared_distances(embeddings[rows], self.space.training)
            joint = reconcile(model(masses[rows], distances, readings.learned[rows]))
            corrected = calibrated(self.local, joint, rows)
            agrees = (least[rows] <= corrected[:, -1]) & (corrected[:, -1] <= most[rows])
            for row in rows[~agrees]:
                meter = int(model.uses.argmax())
                reading = describe_reading(meter, readings.learned[row, meter])
                faults[row] = f"{reading} is not used, as it contradicts the photo"
            rows = rows[agrees]
            for row in rows:
                faults[row] = faults[row] or model.range_doubt(readings.learned[row])
            uncalibrated[rows], final[rows], used[rows] = joint[agrees], corrected[agrees], model.uses
            low[rows], high[rows], visit_sd[rows] = intervals.spread(final[rows], scale_errors[rows])

        used[:, HEIGHT] |= ~np.isnan(heights)
        return Estimates(
            masses=final,
            low=low,
            high=high,
            visit_sd=visit_sd,
            uncalibrated=uncalibrated,
            readings_used=[", ".join(compress(METERS, meters)) for meters in used],
            reading_faults=faults,
        )

    def _possible(self, readings: Readings) -> tuple[Readings, list[str]]:
        """Without the heights that cannot be true; and for each photo, what was wrong."""
        learned, local = readings.learned.copy(), readings.local_heights.copy()
        known = [(learned[:, HEIGHT], model.known(HEIGHT)) for model, _ in self.meters if model.uses[HEIGHT]]
        known += [(local, self.local.heights)] if self.local else []
        faults = [""] * len(learned)
        for heights, known_logs in known:
            for row in np.flatnonzero(~np.isnan(heights)):
                if fault := height_fault(heights[row], known_logs):
                    heights[row], faults[row] = np.nan, fault
        return Readings(learned, local), faults

    def tensors(self) -> Tensors:
        parts = {
            "looks": self.space,
            "band": self.intervals,
            "where": self.patch_head,
            "rough": self.rough,
            "local": self.local,
        }
        tensors = self.familiar.tensors()
        for name, part in parts.items():
            tensors |= _stored(name, part) if part else {}
        for number, (model, intervals) in enumerate(self.meters):
            tensors |= _stored(f"meters/{number}/model", model) | _stored(f"meters/{number}/band", intervals)
        return prefixed("field", tensors)

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> Corrections | None:
        tensors = under("field", tensors)
        if not (familiar := Familiar.of(tensors)):
            return None

        def part[T](kind: Callable[..., T], name: str) -> T:
            names = {stored: name for name, stored in _STORED_NAMES.items()}
            return kind(**{names.get(key, key): array for key, array in under(name, tensors).items()})

        numbers = sorted({int(name.partition("/")[0]) for name in under("meters", tensors)})
        return cls(
            space=part(EmbeddingSpace, "looks"),
            familiar=familiar,
            intervals=part(Intervals, "band"),
            patch_head=part(Affine, "where"),
            meters=[
                (part(MeterModel, f"meters/{n}/model"), part(Intervals, f"meters/{n}/band")) for n in numbers
            ],
            rough=part(RoughHead, "rough") if under("rough", tensors) else None,
            local=part(LocalCuts, "local") if under("local", tensors) else None,
        )


def _stored(name: str, part: Any) -> Tensors:
    return prefixed(
        name, {_STORED_NAMES.get(key, key): np.asarray(array) for key, array in vars(part).items()}
    )
