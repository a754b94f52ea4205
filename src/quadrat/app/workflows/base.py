"""The app's view of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from PIL import Image

import quadrat
from quadrat.app.catalogue import Catalogue, Offer
from quadrat.app.contents import Contents
from quadrat.app.fields import Field, read_fields
from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.results import Result, Tables
from quadrat.app.workflows.importer import Importer
from quadrat.app.workflows.orders import Order, rows_by_photo, table_of
from quadrat.task.model import Model


@dataclass(frozen=True)
class Headline:
    """What comes first beside a photo."""

    figure: str
    unit: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Share:
    """A line of a photo's result: a component, a class or a species."""

    name: str
    text: str
    fraction: float  # the length of its bar
    colour: str = ""


@dataclass(frozen=True)
class Overlay:
    image: Image.Image  # RGBA, to stretch over the photo
    key: dict[str, Any]


@dataclass(frozen=True)
class TrainingSet:
    """The labels that a new model would be made from."""

    orders: Sequence[Order]  # of the labelled photos, with their labels among the columns
    text: str  # how many there are, and how to add more
    is_enough: bool
    is_confirmed: bool = False  # the user vouches for labels that the library finds odd
    needs_base: bool = True  # it changes a model, where otherwise it makes one from nothing


@dataclass(frozen=True)
class Trained:
    model: Model[Any]
    summary: dict[str, Any]  # how it compares with the model that it started from
    is_better: bool = True


class Workflow[M: Model[Any]](ABC):
    task: ClassVar[str]
    title: ClassVar[str]
    default_model: ClassVar[str]
    screens: ClassVar[tuple[str, ...]] = ("photos", "results", "models", "project")
    tools: ClassVar[tuple[str, ...]]  # the panels beside an open photo
    teaching: ClassVar[str]  # the word for making a model
    fields: ClassVar[tuple[Field, ...]]  # of each photo
    settings: ClassVar[tuple[Field, ...]] = ()
    attachments: ClassVar[tuple[str, ...]] = ()  # the kinds that it takes for the whole project
    importer: ClassVar[Importer] = Importer()
    takes_mosaics: ClassVar[bool] = False
    summaries: ClassVar[Mapping[str, str]] = {}  # its further tables, with their titles

    def form(self, catalogue: Catalogue, offer: Offer | None) -> tuple[Sequence[Field], Sequence[Field]]:
        """The fields and the settings, where they depend on the model."""
        return self.fields, self.settings

    def setting_values(self, contents: Contents) -> dict[str, str]:
        return read_fields(self.settings, contents.settings)[0]

    # Measuring

    @abstractmethod
    def order(self, photo: StoredPhoto, inputs: dict[str, str], contents: Contents) -> Order:
        """`inputs` are the photo's fields that results depend on."""

    def pools_photos(self, catalogue: Catalogue, offer: Offer) -> bool:
        """Whether one photo's result depends on the others."""
        return False

    def measure(self, model: M, orders: Sequence[Order], maps: Path) -> list[Tables]:
        """The orders have the same options. Any maps that come with the numbers go in `maps`."""
        options: dict[str, Any] = {**orders[0].options, **orders[0].files}
        return [{"photo": rows} for rows in rows_by_photo(model.predict(table_of(orders), **options), orders)]

    def summarise(
        self, results: Sequence[pd.DataFrame | Path], name: str, contents: Contents
    ) -> pd.DataFrame:
        """`name` is one of `summaries`."""
        return quadrat.summarise(results, name)

    def report_options(self, contents: Contents) -> dict[str, Any]:
        return {}

    # Showing a result

    @abstractmethod
    def headline(self, result: Result) -> Headline | None:
        """None if the photo has no numbers."""

    @abstractmethod
    def shares(self, result: Result) -> list[Share]: ...

    def shown_columns(self, columns: list[str]) -> list[str]:
        """Those of a table that the page shows, in their order."""
        return columns

    def overlay_options(self, subject: str, results: Sequence[Result]) -> dict[str, Any]:
        """`subject` is the name of a `Share`, or blank. `results` are all that are up to date."""
        return {}

    def overlay(self, model: M, order: Order, options: dict[str, Any]) -> Overlay:
        """For a task whose results keep no map."""
        raise NotImplementedError

    # Learning from the user

    @abstractmethod
    def training_set(self, orders: Sequence[Order], contents: Contents) -> TrainingSet: ...

    @abstractmethod
    def teach(
        self, base: M | None, training_set: TrainingSet, contents: Contents, hardware: dict[str, Any]
    ) -> Trained: ...

    def exported_columns(self, contents: Contents) -> dict[str, str]:
        """Settings that the command line reads from the columns of a table of photos."""
        return {}

    @abstractmethod
    def label_tables(self, training_set: TrainingSet, contents: Contents) -> dict[str, pd.DataFrame]:
        """By file name, the labels as the command line reads them."""
