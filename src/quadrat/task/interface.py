"""The one door to a task. The API, the model shell and the app know a task by this alone."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pandas as pd

from quadrat.errors import QuadratError, suggest
from quadrat.io.files import PathLike
from quadrat.io.models.card import ScoreSheet
from quadrat.io.models.model_folder import StoredModel
from quadrat.io.tables.roles import Role
from quadrat.io.tables.table import Table, TableSource
from quadrat.task.model import Model
from quadrat.task.options import AdaptOptions, EvaluateOptions, Options, SummaryOptions, TrainOptions
from quadrat.task.scoring import Evaluated
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from torch import nn

    from quadrat.reports.page import Page, Section
    from quadrat.reports.pictures import Finder

BlendWeights = Literal["equal", "fit"] | Sequence[float]


class Match(IntEnum):
    """How sure a task is that some predictions are of its kind."""

    NONE = 0
    UNLIKELY = 1
    POSSIBLE = 2
    LIKELY = 3
    CERTAIN = 4


class Task[M: Model[Any]](ABC):
    """A task imports its heavy parts inside these methods, so that predicting stays quick to start."""

    name: ClassVar[str]
    model_class: type[M]
    accepts: ClassVar[Mapping[type[Options], Collection[str]]]  # beyond the options that every task takes
    formats: ClassVar[tuple[str, ...]] = ()
    fixed_formats: ClassVar[tuple[str, ...]] = ()  # whose columns others define, so that none may be added
    companions: ClassVar[Mapping[str, Sequence[str]]] = {}  # by format, the further tables that it writes
    roles: ClassVar[Sequence[Role]] = ()  # of the columns that `predict` looks for, beside the shared ones
    report_needs_maps: ClassVar[bool] = False
    outside_models: ClassVar[Mapping[str, str]] = {}  # names that `import_model` knows, with a description

    @abstractmethod
    def train(self, data: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> M: ...

    @abstractmethod
    def evaluate(self, truth: TableSource, source: M | TableSource, options: EvaluateOptions) -> Evaluated:
        """Score a model, or a table of its predictions."""

    @abstractmethod
    def score_sheet(self, scores: Mapping[str, Any]) -> ScoreSheet:
        """An evaluation, as a dictionary, in words."""

    @abstractmethod
    def adapt(self, data: Sequence[TableSource], model: M, options: AdaptOptions) -> M: ...

    @abstractmethod
    def network(self, model: M) -> nn.Module:
        """The model from pixels to answers, as `export` writes it."""

    @abstractmethod
    def export(self, model: M, path: Path) -> float:
        """Write ONNX. Returns the largest gap between its answer and the model's."""

    @abstractmethod
    def recognises(self, predictions: Table | Path) -> Match:
        """`predictions` are a table, or a folder of maps."""

    @abstractmethod
    def results_page(self, results: Table, find: Finder, options: SummaryOptions) -> Page: ...

    @abstractmethod
    def held_out_sections(self, model: M, find: Finder) -> list[Section]:
        """The task's part of a training report: predicted against measured, and the worst cases."""

    def import_model(self, name: PathLike, classes: PathLike | None) -> StoredModel | None:
        """A model that was not made by Quadrat, if `name` is one that this task can run."""
        return None

    def summarise(self, results: Sequence[Table], options: SummaryOptions) -> pd.DataFrame:
        """One or several tables of results, joined into one history in the layout `options.format`."""
        raise QuadratError(f"{self.name.capitalize()} results have no summary.")

    def blend(self, models: Sequence[M], weights: BlendWeights) -> M:
        raise QuadratError(f"Only biomass models can be blended, and these are for {self.name}.")

    def check(self, options: Options) -> None:
        options.check(self.name, self.accepts.get(type(options), ()))

    def check_format(self, format: str | None) -> None:
        if format and format not in self.formats:
            hint = suggest(format, self.formats) if self.formats else "They have one layout."
            raise QuadratError(f"{self.name.capitalize()} results have no format '{format}'. {hint}")

    def only[T](self, data: Sequence[T]) -> T:
        """For a task that learns from one data set."""
        if len(data) != 1:
            raise QuadratError(f"A {self.name} model learns from one data set, not {len(data)}.")
        return data[0]
