"""A biomass model: its parts, and their way to and from its folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from quadrat.biomass.corrections.bundle import Corrections
from quadrat.biomass.estimator import Estimator
from quadrat.biomass.methods.linear import LinearMember
from quadrat.biomass.methods.member import Member
from quadrat.biomass.methods.networks.member import NetworkMember
from quadrat.biomass.outputs.card import card_text, model_sheet
from quadrat.biomass.outputs.maps import Overlay, draw_overlay, scale_top
from quadrat.biomass.predicting import estimate, predict
from quadrat.biomass.record import ModelRecord
from quadrat.biomass.validation import OutOfFold
from quadrat.errors import QuadratError
from quadrat.io.models.card import CardText, ScoreSheet
from quadrat.io.models.model_folder import OUT_OF_FOLD, StoredModel, Tensors, prefixed, under
from quadrat.io.models.recipes import changed
from quadrat.messages import log
from quadrat.run.sources import Entry
from quadrat.task.in_memory import Photos, listed
from quadrat.task.model import Model
from quadrat.task.options import PredictOptions
from quadrat.task.outcome import Outcome
from quadrat.vision.backbone_spec import BackboneSpec


@dataclass(kw_only=True, repr=False, eq=False)
class BiomassModel(Model[ModelRecord]):
    """Estimates dry matter, by component and with a 90% interval, from overhead photos.

    Get one from `quadrat.load`, `quadrat.train`, `quadrat.adapt` or `quadrat.blend`.

    Attributes:
        validation: Its scores on held-out cuts: `weighted_r2`, and in `targets` each one's RMSE and bias.
        out_of_fold: Each training photo's `fold`, its held-out estimates, and its cut (`input_...`).

    Example:
        >>> model = quadrat.load("pasture")
        >>> model.predict("walk/")[["photo", "total_kg_ha", "total_kg_ha_low", "total_kg_ha_high"]]
        >>> model.predict("walk/", "paddocks")
    """

    task = "biomass"
    record_class = ModelRecord

    tensors: list[Tensors]  # of each member
    corrections: Corrections | None  # None only in a helper process of a training run, which saves nothing

    def __repr__(self) -> str:
        methods = ", ".join(member.recipe.method for member in self.record.members)
        return f"<biomass model ({methods}) of {', '.join(self.targets)}>"

    @property
    def targets(self) -> list[str]:
        """What it estimates: the components, and then their sums. The last is "total"."""
        return self.record.labels.names

    @property
    def usual_frame(self) -> list[float] | None:
        """The long and the short side, in cm, of the frame that it expects unless it is given another."""
        return self.record.frame

    @property
    def height_columns(self) -> list[str]:
        """The columns that it takes sward heights from. Each stands for one kind of meter."""
        return [*self.record.height_columns, *self.record.local_height_columns]

    @property
    def calibration_errors(self) -> tuple[float, float] | None:
        """The RMSE of the total on the local cuts, before and after `adapt`. None if it is not calibrated."""
        return self.record.calibration_errors

    @property
    def calibration_helped(self) -> bool | None:
        """Whether `adapt` lowered the error on cuts that it left out. None if it is not calibrated."""
        errors = self.calibration_errors
        return None if errors is None else errors[1] < errors[0]

    @property
    def calibration_cuts(self) -> pd.DataFrame | None:
        """Each local cut's total: `measured`, and as estimated `before` and `after` calibration."""
        calibration, held_out = self.record.calibration, self.held_out
        if not (calibration and held_out):
            return None
        factor = self.record.units.to_reported
        return pd.DataFrame(
            {
                "photo": held_out.photos,
                "measured": held_out.measured[:, -1] * factor,
                "before": [calibration.totals_before.get(name, np.nan) for name in held_out.photos],
                "after": held_out.predicted[0, :, -1] * factor,
            }
        )

    def overlay(
        self,
        photo: Photos,
        *,
        frame: str | None = None,
        cropped: bool = False,
        camera_height: float | None = None,
        top: float | None = None,
    ) -> Overlay | None:
        """Draw where the mass lies in one photo, as a picture to lay over it.

        Args:
            photo: A file, a PIL image, an array, or a table of one row.
            frame: As for `predict`.
            cropped: As for `predict`.
            camera_height: As for `predict`.
            top: The top of the colour scale, in kg/ha. Give several photos the same.

        Returns:
            Its `image`, and the scale's `colours`, `top` and `unit`. None for a photo with no estimate.

        Example:
            >>> model.overlay("walk/IMG_0001.jpg").image.save("mass.png")
        """
        options = PredictOptions(frame=frame, cropped=cropped, camera_height=camera_height)
        with listed(photo) as entries:
            if len(entries) != 1:
                raise QuadratError(f"An overlay is of one photo, not of {len(entries)}.")
            run = estimate(self.estimator, entries, options)
            totals = run.estimates.masses[:, -1] * self.record.units.to_reported
            if np.isnan(totals[0]):
                return None
            entry = replace(run.entries[0], framing=run.observed.framings[0])
            return draw_overlay(self.estimator, entry, run.frame, totals[0], top or scale_top(totals))

    @cached_property
    def members(self) -> list[Member]:
        """Its predictors: one, or several in a blend."""
        members: list[Member] = []
        for record, tensors in zip(self.record.members, self.tensors, strict=True):
            kind = NetworkMember if record.recipe.method == "network" else LinearMember
            members.append(kind(record, record.labels or self.record.labels, tensors))
        return members

    @cached_property
    def estimator(self) -> Estimator:
        assert self.corrections
        return Estimator(self.record, self.members, self.corrections, self.runtime)

    @cached_property
    def held_out(self) -> OutOfFold | None:
        """`out_of_fold` as arrays, unless its numbers have been changed since training."""
        record = self.record
        if self.out_of_fold is None or record.validation is None:
            return None
        held_out = OutOfFold.from_table(self.out_of_fold, record.labels, record.units, record.validation)
        if held_out is None:
            log.warning("%s does without its %s, which no longer gives its scores.", self.name, OUT_OF_FOLD)
        return held_out

    def measure_entries(self, entries: list[Entry], options: PredictOptions) -> Outcome:
        return predict(self.estimator, entries, options)

    @property
    def score_sheet(self) -> ScoreSheet:
        return model_sheet(self.record)

    @property
    def backbones(self) -> list[BackboneSpec]:
        return [member.backbone for member in self.record.members]

    def _card_text(self) -> CardText:
        return card_text(self.record)

    def _record_with(self, settings: Mapping[str, Any]) -> ModelRecord:
        changed(self.record.members[0].recipe, settings, allowed=())  # refuses them all
        return self.record

    def _tensors(self) -> Tensors:
        tensors = self.corrections.tensors() if self.corrections else {}
        for number, member in enumerate(self.tensors):
            tensors |= prefixed(str(number), member)
        return tensors

    @classmethod
    def _from_tensors(cls, record: ModelRecord, stored: StoredModel) -> dict[str, Any]:
        tensors = [under(str(number), stored.tensors) for number in range(len(record.members))]
        corrections = Corrections.from_tensors(stored.tensors)
        if not corrections or not all(tensors):
            raise QuadratError(f"{stored.folder} is damaged: some of its weights are missing.")
        stored.check_labels(len(record.labels.names), len(corrections.intervals.offset))
        return {"tensors": tensors, "corrections": corrections}
