"""A cover model: maps photos and mosaics, and goes to and from its folder."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, overload

import cv2
import numpy as np

from quadrat.cover.data.examples import Mask, Window
from quadrat.cover.inference import rules
from quadrat.cover.inference.canvas import Canvas, softmax, votes_of
from quadrat.cover.inference.mapper import Mapper
from quadrat.cover.inference.subject import Subject
from quadrat.cover.methods.points.features import (
    Features,
    Floats,
    NetworkFeatures,
    features_of,
    tokens_request,
)
from quadrat.cover.methods.points.head import PointHead
from quadrat.cover.methods.points.recipe import PointsRecipe
from quadrat.cover.methods.readout import Segmenter, request_for
from quadrat.cover.outputs.card import card_text, score_sheet
from quadrat.cover.predicting import predict
from quadrat.cover.recipe import FREE_SETTINGS
from quadrat.cover.record import ModelRecord
from quadrat.errors import QuadratError, naming_picture
from quadrat.io.files import PathLike, key_of
from quadrat.io.models.card import CardText, ScoreSheet
from quadrat.io.models.model_folder import StoredModel, Tensors, prefixed, under
from quadrat.io.models.recipes import Precision
from quadrat.io.scene import Channels
from quadrat.run.familiar import Familiar
from quadrat.run.framing import Framer
from quadrat.run.pipeline import Measured, Pipeline
from quadrat.run.sources import Entry
from quadrat.task.in_memory import Pixels, listed
from quadrat.task.model import Model, with_recipe_settings
from quadrat.task.options import PredictOptions
from quadrat.task.outcome import Outcome
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines import finest
from quadrat.vision.graph import FeatureRequest, Readout
from quadrat.vision.tiling import Tiles


@dataclass(kw_only=True, repr=False, eq=False)
class CoverModel(Model[ModelRecord]):
    """Gives each pixel of a photo or a mosaic a class. See `Model` for what all models do."""

    task = "cover"
    record_class = ModelRecord

    weights: Tensors  # of its network; none if a point head sits on a bare backbone
    int8_ranges: Tensors
    familiar: Familiar | None = None
    head: PointHead | None = None  # if it learned from points

    def __post_init__(self) -> None:
        record = self.record
        resolution = math.sqrt(math.prod(record.resolution_cm)) if record.resolution_cm else None
        # Before its first point, a model has no classes for rules to name.
        chosen = rules.listed_rules(record.recipe.rules, record.labels) if record.labels.classes else []
        self.steps = rules.steps_of(chosen, record.labels, resolution)

    def __repr__(self) -> str:
        return f"<cover model ({self.record.recipe.method}) of {', '.join(self.record.labels.names)}>"

    @property
    def classes(self) -> dict[int, str]:
        """Each class's name, by its id in maps."""
        return {each.id: each.name for each in self.record.labels.classes}

    @overload
    def segment(self, image: Pixels | PathLike, probabilities: Literal[False] = False) -> Mask: ...

    @overload
    def segment(self, image: Pixels | PathLike, probabilities: Literal[True]) -> tuple[Mask, Floats]: ...

    def segment(self, image: Pixels | PathLike, probabilities: bool = False) -> Mask | tuple[Mask, Floats]:
        """Give every pixel of one picture a class. No frame is looked for, and it all stays in memory.

        Args:
            image: A file, a PIL image, or an array of height × width × RGB.
            probabilities: Give each class's probability too.

        Returns:
            Class ids, height × width, as in `classes`; 255 where there is no data. With `probabilities`,
            a pair: the ids, and height × width × class in the order of `classes`, before any clean-up rule.

        Example:
            >>> plant_share = (quadrat.load("green-cover").segment("plot.jpg") == 1).mean()
        """
        with listed(image) as entries:
            if len(entries) != 1 or (isinstance(image, str | os.PathLike) and Path(image).is_dir()):
                raise QuadratError("segment takes one picture. For several, use predict with maps.")
            with naming_picture(entries[0].name):
                subject = Subject(entries[0])
                ids = self.record.labels.ids[self.mapper.whole_map(subject)]
                return (ids, self._probabilities(subject)) if probabilities else ids

    def _probabilities(self, subject: Subject) -> Floats:
        with closing(subject.open(self.channels, self.record.channels)) as scene:
            canvas = Canvas(self.mapper.job(scene, subject))
            chances = softmax(self.logits(canvas, canvas.whole))
            return np.dstack([cv2.resize(plane, scene.size) for plane in chances])

    def measure_entries(self, entries: list[Entry], options: PredictOptions) -> Outcome:
        key = key_of(self._digest, self.pipeline.passes[0].cache_key) if self.runtime.cache else None
        return predict(entries, options, self.mapper, self.familiar, key)

    # From windows to answers.

    def request(self, logits: bool = False) -> FeatureRequest:
        """For its network's votes or logits, without any point head."""
        return self._request(self._segmenter(logits), self.record.precision, self.int8_ranges)

    def features_request(self) -> FeatureRequest:
        """For what a point head sits on. Never in integers, which were checked for the votes alone."""
        record = self.record
        precision = finest(record.precision, record.recipe.precision, "bf16")
        if isinstance(record.recipe, PointsRecipe):
            assert record.backbone
            return tokens_request(record.recipe, record.backbone, precision)
        return self._request(NetworkFeatures(self._segmenter(logits=True)), precision)

    def _segmenter(self, logits: bool) -> Segmenter:
        record = self.record
        assert not isinstance(record.recipe, PointsRecipe)
        classes = record.points.network_classes if record.points else len(record.labels.classes)
        return Segmenter(record.recipe, classes, self.weights, logits)

    def _request(
        self, readout: Readout, precision: Precision, ranges: Tensors | None = None
    ) -> FeatureRequest:
        recipe = self.record.recipe
        assert not isinstance(recipe, PointsRecipe)
        return request_for(recipe, self.record.backbone, readout, finest(precision, recipe.precision), ranges)

    @cached_property
    def pipeline(self) -> Pipeline:
        return self.features_pipeline if self.head else Pipeline([self.request()], self.runtime)

    @cached_property
    def features_pipeline(self) -> Pipeline:
        return Pipeline([self.features_request()], self.runtime)

    @cached_property
    def mapper(self) -> Mapper:
        return Mapper(self.record, self.steps, self.infer, Framer(self.runtime))

    def infer(self, windows: Iterable[Tiles], cached: bool = False) -> Iterator[Measured]:
        """Each window's votes and embeddings."""
        if not (head := self.head):
            return self.pipeline.run_tiles(windows, cached)

        def measured(window: Features) -> Measured:
            outputs: list[Any] = [votes_of(head.logits(window)), window.embeddings]
            return Measured(None, outputs, clarity=window.clarity)

        return map(measured, features_of(self.pipeline, windows))

    def logits(self, canvas: Canvas, box: Window) -> Floats:
        """(class, row, column) for a part of a picture, in the model's pixels."""
        cells = canvas.cells(box)
        windows = features_of(self.features_pipeline, (canvas.window(cell)[0][None] for cell in cells))
        logits: Any = (self.head.logits(window) if self.head else window.logits for window in windows)
        return canvas.blended(box, zip(cells, logits, strict=True), len(self.classes))

    # What the model shell asks for.

    @property
    def channels(self) -> Channels:
        return self.record.recipe.channels

    @property
    def backbones(self) -> list[BackboneSpec]:
        return [self.record.backbone] if self.record.backbone else []

    @property
    def score_sheet(self) -> ScoreSheet:
        return score_sheet(self.record.validation)

    def _card_text(self) -> CardText:
        return card_text(self.record)

    def _record_with(self, settings: Mapping[str, Any]) -> ModelRecord:
        return with_recipe_settings(self.record, self.record.recipe, settings, FREE_SETTINGS)

    def _tensors(self) -> Tensors:
        tensors = prefixed("network", self.weights) | prefixed("calibration", self.int8_ranges)
        tensors |= prefixed("head", self.head.tensors()) if self.head else {}
        return tensors | (self.familiar.tensors() if self.familiar else {})

    @classmethod
    def _from_tensors(cls, record: ModelRecord, stored: StoredModel) -> dict[str, Any]:
        return {
            "weights": under("network", stored.tensors),
            "int8_ranges": under("calibration", stored.tensors),
            "familiar": Familiar.of(stored.tensors),
            "head": PointHead.of(under("head", stored.tensors)) if record.points else None,
        }
