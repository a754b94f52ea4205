"""What model.json holds for a biomass model."""

from typing import Annotated

from pydantic import ConfigDict, Field

from quadrat.biomass.data.targets import TOTAL, Targets
from quadrat.biomass.data.units import Units
from quadrat.biomass.methods.member import MemberRecord
from quadrat.biomass.validation import Validation
from quadrat.io.models.card import TrainingData
from quadrat.io.models.recipes import Strict
from quadrat.run.framing.sizes import Frame
from quadrat.task.model import Record


class CutData(TrainingData):
    total_range: list[float]  # in the unit of the validation scores


class MeterScore(Strict):
    """Held-out weighted R² on the cuts that have these readings."""

    readings: list[str]
    cuts: int
    weighted_r2: float | None
    photo_alone: float | None

    @property
    def gain(self) -> float:
        return (self.weighted_r2 or 0) - (self.photo_alone or 0)


class Calibration(Strict):
    frame_cm: Frame | None  # of the local cuts, and so of photos unless another is given
    height_column: str | None  # by a meter that only they had
    rmse_before: float  # of the total, on the latest local cuts
    digests: list[str]
    totals_before: dict[str, float] = Field(
        default_factory=dict
    )  # the estimates of the latest cuts, by photo


class ModelRecord(Record):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    labels: Targets
    units: Units
    members: Annotated[list[MemberRecord], Field(min_length=1)]
    validation: Validation | None  # None for a blend of models that share no held-out cuts
    data: CutData
    embedding_member: int = Field(default=0, alias="looking_member")  # whose features the corrections use
    height_columns: list[str] = Field(default_factory=list)
    meters: list[MeterScore] = Field(default_factory=list)
    calibration: Calibration | None = None

    @property
    def frame(self) -> Frame | None:
        """The frame that photos are taken to show, unless another is given."""
        return (self.calibration and self.calibration.frame_cm) or self.units.frame_cm

    @property
    def local_height_columns(self) -> list[str]:
        return [self.calibration.height_column] if self.calibration and self.calibration.height_column else []

    @property
    def calibration_errors(self) -> tuple[float, float] | None:
        """The RMSE of the total on the latest local cuts: before calibration, and after it, held out."""
        if not (self.calibration and self.validation):
            return None
        return self.calibration.rmse_before, self.validation.targets[TOTAL].rmse
