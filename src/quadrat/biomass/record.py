"""What model.json holds for a biomass model."""

from typing import Annotated

from pydantic import Field

from quadrat.biomass.data.targets import Targets
from quadrat.biomass.data.units import Frame, Units
from quadrat.biomass.methods.member import MemberRecord
from quadrat.biomass.validation import Validation
from quadrat.io.card import TrainingData
from quadrat.io.recipes import Strict
from quadrat.task.model import Record


class CutData(TrainingData):
    total_range: list[float]  # in the unit of the validation scores


class MeterScore(Strict):
    """Held-out weighted R² on the cuts that have these readings."""

    readings: list[str]
    cuts: int
    weighted_r2: float | None
    photo_alone: float | None


class Calibration(Strict):
    frame_cm: Frame | None  # of the local cuts, and so of photos unless another is given
    height_column: str | None  # by a meter that only they had
    rmse_before: float  # of the total, on the latest local cuts
    digests: list[str]


class ModelRecord(Record):
    labels: Targets
    units: Units
    members: Annotated[list[MemberRecord], Field(min_length=1)]
    validation: Validation | None  # None for a blend of models that share no held-out cuts
    data: CutData
    looking_member: int = 0  # whose looks the field parts use
    height_columns: list[str] = []  # noqa: RUF012 (pydantic copies it)
    meters: list[MeterScore] = []  # noqa: RUF012
    calibration: Calibration | None = None
