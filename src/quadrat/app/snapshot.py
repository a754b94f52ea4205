"""One task at one moment: what each photo would be measured from, and whether its result still holds."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from quadrat.app.catalogue import Catalogue, Offer
from quadrat.app.contents import Contents
from quadrat.app.fields import AREA, Field, read_fields
from quadrat.app.project.folder import Project
from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.results import Result, Row
from quadrat.app.wording import PageError, photo_errors
from quadrat.app.workflows.base import TrainingSet, Workflow
from quadrat.app.workflows.orders import Order
from quadrat.io.files import key_of


@dataclass(frozen=True)
class Item:
    photo: StoredPhoto
    values: dict[str, str]  # its fields, as read
    problems: dict[str, str]  # of the fields that cannot be read
    order: Order
    inputs: str  # the digest that a result needs to be current; blank while the photo cannot be measured
    result: Result | None

    @property
    def is_current(self) -> bool:
        return bool(self.result and self.result.inputs == self.inputs)

    @property
    def is_due(self) -> bool:
        return bool(self.inputs) and not self.is_current


class Snapshot:
    def __init__(self, project: Project, catalogue: Catalogue, workflow: Workflow[Any]) -> None:
        self.workflow, self._folder = workflow, project.folder
        self.contents = contents = Contents.of(project)
        self.model_name = contents.settings.get(model_setting(workflow), workflow.default_model)
        self.offer = catalogue.offers().get(self.model_name)
        self.fields, self.settings = workflow.form(catalogue, self.offer)
        self.setting_problems = read_fields(self.settings, contents.settings)[1]
        paddocks = [replace(AREA, name=paddock) for paddock in contents.paddock_areas]
        self.areas, self.area_problems = read_fields(paddocks, contents.paddock_areas)
        self.is_pooled = bool(self.offer and workflow.pools_photos(catalogue, self.offer))

        results = project.results.of(workflow.task)
        photos = [
            photo for photo in contents.photos.values() if workflow.takes_mosaics or not photo.is_mosaic
        ]
        items = [self._item(photo, results.get(photo.id)) for photo in photos]
        if self.is_pooled:
            together = key_of([item.inputs for item in items])
            items = [replace(item, inputs=item.inputs and key_of(item.inputs, together)) for item in items]
        self.items = {item.photo.id: item for item in items}

    def _item(self, photo: StoredPhoto, result: Result | None) -> Item:
        fields = self.fields_of(photo)
        values, problems = read_fields(fields, photo.fields)
        # Where photos are pooled, their plots and dates say which belong together.
        used = {field.name for field in fields if field.is_input or self.is_pooled}
        order = self.workflow.order(
            photo, {name: values[name] for name in values if name in used}, self.contents
        )
        inputs = ""
        if self.offer and not used & problems.keys() and not self._unreadable_inputs:
            inputs = key_of(order.key, self.offer.name, self.offer.version)
        return Item(photo, values, problems, order, inputs, result)

    def fields_of(self, photo: StoredPhoto) -> list[Field]:
        kind = "mosaics" if photo.is_mosaic else "photos"
        return [field for field in self.fields if field.applies_to in ("all", kind)]

    @cached_property
    def _unreadable_inputs(self) -> list[Field]:
        return [field for field in self.settings if field.is_input and field.name in self.setting_problems]

    @cached_property
    def file_names(self) -> dict[Path, str]:
        """What the user calls each file that the project keeps."""
        photos = {photo.path: photo.name for photo in self.contents.photos.values()}
        return photos | {file.path: file.path.name for file in self.contents.attachments}

    def page_errors(self, photos: Sequence[StoredPhoto] = ()) -> AbstractContextManager[None]:
        """Rewords errors for the page. `photos` are the rows of the table that the library is given."""
        return photo_errors(photos, self.labels, self.file_names)

    @property
    def labels(self) -> dict[str, str]:
        return {field.name: field.label for field in self.fields}

    @property
    def current(self) -> list[Item]:
        return [item for item in self.items.values() if item.is_current]

    def item(self, photo_id: int) -> Item:
        if photo_id not in self.items:
            raise PageError("This photo is no longer in the project.")
        return self.items[photo_id]

    def checked_offer(self) -> Offer:
        """The model, once it and the settings are fit to measure with."""
        if not self.offer:
            raise PageError(f"The model '{self.model_name}' is no longer there. Choose another.", "model")
        for field in self._unreadable_inputs:
            raise PageError(f"{field.label}: {self.setting_problems[field.name]}", field.name)
        return self.offer

    def check_fields(self, items: Sequence[Item]) -> None:
        for item in items:
            for name, problem in item.problems.items():
                raise PageError(
                    f"{item.photo.name}, {self.labels[name]}: {problem}", f"{item.photo.id}/{name}"
                )

    @cached_property
    def training_set(self) -> TrainingSet:
        orders = [
            # A label that cannot be read still puts its photo in the training set, to be mended.
            replace(item.order, columns=dict.fromkeys(item.problems, "") | item.values | item.order.columns)
            for item in self.items.values()
        ]
        return self.workflow.training_set(orders, self.contents)

    def results(self, part: str = "photo", items: Sequence[Item] | None = None) -> pd.DataFrame:
        """The results that still hold, as `predict` gives them, with the photos' fields as they are now."""
        rows = [
            self._described(item, row)
            for item in (self.current if items is None else items)
            if item.result
            for row in item.result.tables.get(part, [])
        ]
        if not rows:
            raise PageError("No photo has a result that is up to date. Press Measure.")
        table = pd.DataFrame(rows)
        described = [*self._descriptions, AREA.name]
        first = ["photo", "status", *(name for name in described if name in table)]
        return table[[*first, *table.columns.drop([*first, "model"]), "model"]]

    @cached_property
    def _descriptions(self) -> list[str]:
        return [field.name for field in self.fields if not (field.is_input or field.is_label or field.panel)]

    def _described(self, item: Item, row: Row) -> Row:
        typed = {name: item.values[name] for name in self._descriptions if name in item.values}
        # What a plot's own row says outranks what was typed for its whole mosaic.
        filled = {name: value for name, value in row.items() if value is not None and "polygon" in row}
        described = item.photo.carried | row | typed | filled | {"photo": item.photo.name}
        if row.get("map"):
            described["map"] = str(self._folder / row["map"])
        return described | self.area_of(described)

    def area_of(self, row: Row) -> dict[str, float]:
        """The column for the area of the row's paddock, if that was typed."""
        paddock = row.get("paddock")
        area = self.areas.get(f"{row.get('farm')}/{paddock}") or self.areas.get(paddock or "")
        return {AREA.name: float(area)} if area else {}

    @property
    def paths(self) -> dict[str, Path]:
        return {item.photo.name: item.photo.path for item in self.items.values()}


def model_setting(workflow: Workflow[Any]) -> str:
    return f"model:{workflow.task}"
