"""The model shell: what a model of any task holds, says about itself, and does."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from quadrat.io.files import PathLike, key_of
from quadrat.io.models.card import CardText, ScoreSheet, TrainingData, model_card
from quadrat.io.models.model_folder import OUT_OF_FOLD, TRAINING_LOG, StoredModel, Tensors, write_model
from quadrat.io.models.recipes import Strict, changed
from quadrat.io.scene import Channels
from quadrat.io.tables.table import TableSource
from quadrat.run.sources import Entry
from quadrat.task.in_memory import Photos
from quadrat.task.options import Checklist, ColumnChoices, PredictOptions
from quadrat.task.outcome import Outcome
from quadrat.task.predicting import measure
from quadrat.task.registry import task_named
from quadrat.task.scoring import Validated
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines import Runtime
from quadrat.vision.graph import tensors_key

if TYPE_CHECKING:
    from torch import nn

_SHORT_DIGEST = 8


class Record(Strict):
    """What model.json holds for every task. A task's record adds its labels and its recipe."""

    validation: Validated | None
    data: TrainingData
    notes: list[str]  # for the card


@dataclass(kw_only=True, repr=False, eq=False)
class Model[R: Record](ABC):
    """A trained model. Get one from `quadrat.load`, `quadrat.train` or `quadrat.adapt`.

    Attributes:
        task: "biomass", "species" or "cover".
        out_of_fold: Predictions for held-out training photos, beside their labels (`input_...`).
        training_log: The loss at each epoch, for a model that was trained by gradients.
    """

    task: ClassVar[str]
    record_class: ClassVar[type[Record]]

    record: R
    runtime: Runtime
    out_of_fold: pd.DataFrame | None = None
    training_log: pd.DataFrame | None = None
    saves: bool = True  # of the processes that trained it together, only the first does
    # Not an argument, so that a model which is derived from this one starts without its name.
    name: str = field(default="unsaved", init=False)

    def predict(
        self,
        photos: Photos,
        format: str | None = None,
        *,
        output: PathLike | None = None,
        report: PathLike | None = None,
        maps: PathLike | None = None,
        overwrite: bool = False,
        columns: ColumnChoices | None = None,
        photo_folder: PathLike | None = None,
        frame: str | None = None,
        cropped: bool = False,
        camera_height: float | None = None,
        polygons: PathLike | None = None,
        target: str | None = None,
        demand: float | None = None,
        keep_unfamiliar: bool = False,
        checklist: Checklist | None = None,
        occurrences: TableSource | None = None,
        map_polygons: bool = False,
        points: TableSource | None = None,
        indices: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Measure photos. An option that does not apply to the model's task is refused.

        Args:
            photos: Files, folders, a table with a `photo` column, PIL images, or RGB arrays.
            format: Another layout of the rows, such as "paddocks", "farm", "matrix" or "change".
            output: Write the table to this .csv, .xlsx, .parquet or .geojson file too.
            report: Write an HTML report to this file.
            maps: Write a map of each photo in this folder.
            overwrite: Allow replacing files that are not Quadrat's own earlier output.
            columns: The header of a table's column for a role, as in `{"date": "When"}`.
            photo_folder: Where the photos that a table names are.
            frame: The frame's size in cm, such as "50x50".
            cropped: The photos are already cropped to the ground that is to be measured.
            camera_height: In cm. It gives the scale of photos that show no frame.
            polygons: A layer of paddocks or plots, to give a row for each.
            target: Biomass: kg/ha before and after grazing, such as "2800,1500".
            demand: Biomass: what the herd eats, in kg of dry matter a day.
            keep_unfamiliar: Biomass: give a mass even for a photo unlike the training photos.
            checklist: Species: list only these.
            occurrences: Species: list only those with a record in this table near the photo.
            map_polygons: Cover: write a mosaic's map as polygons too.
            points: Cover: randomly placed labelled points, which correct each share.
            indices: Cover: vegetation indices to add, such as "exg,vari,ndvi".

        Returns:
            A row for each photo (for species, each photo and species), with its `status`.

        Example:
            >>> quadrat.load("pasture").predict("walk/", report="walk.html")
        """
        options = PredictOptions(
            format=format,
            output=output,
            report=report,
            maps=maps,
            overwrite=overwrite,
            frame=frame,
            cropped=cropped,
            camera_height=camera_height,
            polygons=polygons,
            target=target,
            demand=demand,
            keep_unfamiliar=keep_unfamiliar,
            checklist=checklist,
            occurrences=occurrences,
            map_polygons=map_polygons,
            points=points,
            indices=indices,
        )
        return measure(self, photos, options, columns, photo_folder).table

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write the model and its card as a folder, whose name then stands in its results.

        Args:
            folder: A new or empty folder.
            overwrite: Allow replacing a model that is there.

        Example:
            >>> model.save("my-farm")
        """
        if self.saves:
            write_model(self.stored(Path(folder)), self.card, overwrite)
        self.name = Path(folder).resolve().name

    def to_torch(self) -> "nn.Module":  # noqa: UP037 (`inspect.signature` would look for torch)
        """The model as a PyTorch module, with the inputs and the output of its ONNX export.

        Returns:
            A module in evaluation mode, on the CPU, with its parameters frozen.

        Example:
            >>> network = quadrat.load("green-cover").to_torch()
        """
        return task_named(self.task).network(self).eval()

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """The model with other values for settings that its weights do not depend on."""
        if not settings:
            return self
        model = replace(self, record=self._record_with(settings))
        model.name = self.name
        return model

    @property
    def validation(self) -> Validated | None:
        """Its scores on photos that were held out of training."""
        return self.record.validation

    @property
    def data(self) -> TrainingData:
        """What it was trained on."""
        return self.record.data

    @property
    def purpose(self) -> str:
        """What it measures, in a sentence."""
        return self._card_text().purpose

    @property
    def card(self) -> str:
        """Its purpose, accuracy, limits and licences, as Markdown."""
        backbones = {spec.architecture.name: spec.architecture.licence for spec in self.backbones}
        return model_card(
            self.task, self._card_text(), self.score_sheet, self.data, self.record.notes, backbones
        )

    @property
    def label(self) -> str:
        """What results call it: its name, and a digest that changes whenever its answers could."""
        return f"{self.name} {self._digest}"

    @cached_property
    def _digest(self) -> str:
        return key_of(self.record.model_dump(mode="json"), tensors_key(self._tensors()))[:_SHORT_DIGEST]

    @property
    def channels(self) -> Channels:
        """How it makes colours of a mosaic's bands."""
        return Channels()

    def stored(self, folder: Path) -> StoredModel:
        tables = {OUT_OF_FOLD: self.out_of_fold, TRAINING_LOG: self.training_log}
        present = {name: table for name, table in tables.items() if table is not None}
        return StoredModel(folder, self.task, self.record.model_dump(mode="json"), self._tensors(), present)

    @classmethod
    def restore(cls, stored: StoredModel, runtime: Runtime) -> Self:
        record: Any = stored.record(cls.record_class)
        return cls(
            record=record,
            runtime=runtime,
            out_of_fold=stored.tables.get(OUT_OF_FOLD),
            training_log=stored.tables.get(TRAINING_LOG),
            **cls._from_tensors(record, stored),
        )

    # Running engines cannot be copied. A copy is built from the fields alone, and starts its own.
    def __getstate__(self) -> tuple[str, dict[str, Any]]:
        return self.name, {part.name: getattr(self, part.name) for part in fields(self) if part.init}

    def __setstate__(self, state: tuple[str, dict[str, Any]]) -> None:
        name, arguments = state
        type(self).__init__(self, **arguments)
        self.name = name

    # What each task supplies.

    @abstractmethod
    def measure_entries(self, entries: list[Entry], options: PredictOptions) -> Outcome:
        """The task's part of `predict`: everything but checking options and writing tables and reports."""

    @property
    @abstractmethod
    def score_sheet(self) -> ScoreSheet:
        """Its scores on held-out data, in words."""

    @property
    @abstractmethod
    def backbones(self) -> list[BackboneSpec]:
        """The pretrained networks that it needs beside its own weights."""

    @abstractmethod
    def _card_text(self) -> CardText: ...

    @abstractmethod
    def _tensors(self) -> Tensors:
        """The contents of weights.safetensors."""

    @classmethod
    @abstractmethod
    def _from_tensors(cls, record: R, stored: StoredModel) -> dict[str, Any]:
        """The model's own fields, from what `_tensors` gave."""

    @abstractmethod
    def _record_with(self, settings: Mapping[str, Any]) -> R: ...


def with_recipe_settings[R: Record](
    record: R, recipe: Strict, settings: Mapping[str, Any], free: Collection[str]
) -> R:
    return record.model_copy(update={"recipe": changed(recipe, settings, free)})
