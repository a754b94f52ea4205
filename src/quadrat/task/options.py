"""What each verb can be told, beside its data. The API documents each option for users."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.tables.table import TableSource
from quadrat.learn.folds import FoldOptions

ColumnChoices = Mapping[str, str | Sequence[str]]  # headers by role
Checklist = TableSource | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Every verb that looks at photos can be told how to find the measured ground."""

    for_every_task: ClassVar[tuple[str, ...]] = ()

    frame: str | None = None  # in cm, such as "50x50"
    cropped: bool = False
    camera_height: float | None = None  # in cm

    def check(self, task: str, accepted: Collection[str]) -> None:
        """Refuse an option that the task would ignore."""
        for option in fields(self):
            value = getattr(self, option.name)
            is_given = value is not None and value is not False
            if is_given and option.name not in (*self.for_every_task, *accepted):
                raise QuadratError(f"--{option.name.replace('_', '-')} does not apply to {task}.")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Options):
    for_every_task = ("format", "output", "maps", "report", "overwrite")

    format: str | None = None
    output: PathLike | None = None
    maps: PathLike | None = None
    report: PathLike | None = None
    overwrite: bool = False
    polygons: PathLike | None = None
    target: str | None = None
    demand: float | None = None  # kg of dry matter a day
    keep_unfamiliar: bool = False
    checklist: Checklist | None = None
    occurrences: TableSource | None = None
    map_polygons: bool = False
    points: TableSource | None = None
    indices: str | Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    for_every_task = ("recipe", "settings", "folds")

    recipe: PathLike | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    folds: FoldOptions = field(default_factory=FoldOptions)
    polygons: PathLike | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(Options):
    settings: Mapping[str, Any] | None = None  # with a model, they are applied to it instead
    polygons: PathLike | None = None
    checklist: Checklist | None = None
    occurrences: TableSource | None = None


@dataclass(frozen=True, kw_only=True)
class AdaptOptions(Options):
    for_every_task = ("settings",)

    settings: Mapping[str, Any] = field(default_factory=dict)
    labels: TableSource | None = None


@dataclass(frozen=True, kw_only=True)
class SummaryOptions(Options):
    """For a summary or a report of results that are already there."""

    for_every_task = ("format",)

    format: str | None = None
    polygons: PathLike | None = None
    target: str | None = None
    demand: float | None = None
