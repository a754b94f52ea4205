"""A species model: lists the species in plot photos, and goes to and from its folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL.Image import Image

from quadrat.io.card import CardText, ScoreSheet
from quadrat.io.files import key_of
from quadrat.io.model_folder import StoredModel, Tensors
from quadrat.io.photo import Photo
from quadrat.learn.precision import settle_precision
from quadrat.messages import progress
from quadrat.run.maps import draw_maps, map_paths
from quadrat.run.pipeline import Measured, Pipeline
from quadrat.run.sources import Entry, check_ids_differ
from quadrat.run.visits import cell_of
from quadrat.species.data.names import Flora
from quadrat.species.data.plots import Plot, read_plots
from quadrat.species.data.truth import SPECIES_COLUMNS
from quadrat.species.methods.head import Scorer, log_odds
from quadrat.species.methods.tiles import one_tile, request_for, tiler_for
from quadrat.species.methods.weights import Weights
from quadrat.species.metrics import Presence
from quadrat.species.outputs import layouts
from quadrat.species.outputs.card import card_text, score_sheet
from quadrat.species.outputs.maps import Evidence, draw_map
from quadrat.species.outputs.results import long_table
from quadrat.species.priors import scores as priors
from quadrat.species.priors.ranges import read_checklist, read_occurrences
from quadrat.species.priors.selection import Thresholds, select
from quadrat.species.recipe import free_settings
from quadrat.species.record import ModelRecord
from quadrat.species.survey import Survey, survey
from quadrat.task.model import Model, with_recipe_settings
from quadrat.task.options import PredictOptions
from quadrat.task.outcome import Outcome
from quadrat.version import __version__
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines import finest
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import FeatureRequest, tensors_key

_TOLERANCE = 0.3  # in log odds: a score of 0.5 stays within 0.43 to 0.57


@dataclass(kw_only=True, repr=False, eq=False)
class SpeciesModel(Model[ModelRecord]):
    task = "species"
    record_class = ModelRecord

    weights: Weights

    def __repr__(self) -> str:
        return f"<species model ({self.record.recipe.method}) of {len(self.record.labels.names)} species>"

    @cached_property
    def flora(self) -> Flora:
        return Flora(self.record.labels.names, self.record.labels.ids)

    @property
    def request(self) -> FeatureRequest:
        record = self.record
        precision = finest(record.precision, record.recipe.precision)
        return request_for(record.recipe, record.backbone, precision, self.weights.int8_ranges)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline([self.request], self.runtime)

    @property
    def scorer(self) -> Scorer:
        return self.weights.scorer(self.record.recipe)

    @property
    def thresholds(self) -> Thresholds:
        return self.weights.thresholds_for(self.record.recipe)

    @property
    def backbones(self) -> list[BackboneSpec]:
        return [self.record.backbone]

    def _card_text(self) -> CardText:
        return card_text(self.record)

    @property
    def score_sheet(self) -> ScoreSheet:
        return score_sheet(self.record.validation)

    def read(self, entries: Sequence[Entry], label: str) -> Iterator[Measured]:
        return progress(self.pipeline.run(entries), len(entries), label)

    def survey(self, entries: Sequence[Entry], label: str = "Predicting") -> Survey:
        return survey(
            self.read(entries, label), len(entries), self.scorer, self.thresholds, self.weights.familiar
        )

    def lists(
        self, found: Survey, plots: Sequence[Plot], allowed: Presence | None = None
    ) -> tuple[priors.Adjusted, Presence]:
        """The scores after the priors, and what they list."""
        recipe, rows = self.record.recipe, found.measured
        context = found.context(plots, recipe.clusters) if priors.are_on(recipe) and rows.any() else None
        seen = select(found.scores[rows], self.thresholds, recipe.most_species)
        own = priors.adjust(
            found.scores[rows], seen, context, None if allowed is None else allowed[rows], recipe
        )
        adjusted = priors.Adjusted(np.zeros_like(found.scores), np.zeros(found.scores.shape, np.uint8))
        adjusted.scores[rows], adjusted.changed_by[rows] = own.scores, own.changed_by
        return adjusted, select(adjusted.scores, self.thresholds, recipe.most_species)

    def measure_entries(self, entries: list[Entry], options: PredictOptions) -> Outcome:
        format, maps, checklist, occurrences = (
            options.format,
            options.maps,
            options.checklist,
            options.occurrences,
        )
        if any(cell_of(entry, *SPECIES_COLUMNS) for entry in entries):  # a row per photo and species
            entries = list({entry.path: entry for entry in entries}.values())
        names, recipe = [entry.name for entry in entries], self.record.recipe
        if format == "submission":
            check_ids_differ(names)
        # An ambiguous date must not stop a run that has no use for dates.
        placed = priors.are_on(recipe) or occurrences is not None or format not in (None, "submission")
        plots = read_plots(entries) if placed else [Plot()] * len(entries)
        targets = map_paths(entries, maps, [".jpg"] * len(entries)) if maps else []
        allowed = (
            None if checklist is None else np.tile(read_checklist(checklist, self.flora), (len(entries), 1))
        )
        records = None if occurrences is None else read_occurrences(occurrences, self.flora)

        found = self.survey(entries)
        plots = [plot.completed(photo) for plot, photo in zip(plots, found.photos, strict=True)]
        if records:
            allowed = records.allowed(plots, recipe.radius_km) & (True if allowed is None else allowed)
        adjusted, listed = self.lists(found, plots, allowed)
        lists = layouts.Lists(names, found.statuses, plots, adjusted.scores, listed, self.flora)
        if targets:
            self._write_maps(entries, found, lists, targets)
        dropped = None
        if priors.are_on(recipe) or allowed is not None:
            dropped = select(found.scores, self.thresholds, recipe.most_species) & ~listed
        table = long_table(entries, found, lists, adjusted, dropped, tiler_for(recipe, self.record.backbone))
        outcome = Outcome(table, entries, found.statuses)
        if format in ("darwin-core", "darwin-core-event"):
            sightings, events = layouts.darwin_core(lists)
            if format == "darwin-core":
                return replace(outcome, arranged=sightings, companions={"event": events})
            return replace(outcome, arranged=events)
        if format == "matrix":
            return replace(outcome, arranged=layouts.matrix(lists, [entry.columns for entry in entries]))
        return replace(outcome, arranged=layouts.submission(lists)) if format else outcome

    def _write_maps(
        self, entries: list[Entry], found: Survey, lists: layouts.Lists, targets: list[Path]
    ) -> None:
        tiler, thresholds, recipe = (
            tiler_for(self.record.recipe, self.record.backbone),
            self.thresholds,
            self.record.recipe,
        )

        def titles(place: int) -> dict[int, str]:
            return {int(k): f"{lists.scores[place, k]:.3f}  {self.flora.names[k]}" for k in lists.of(place)}

        def draw(place: int, photo: Photo, outputs: Outputs) -> Image:
            windows = self.scorer(outputs[0])
            evidence = [Evidence(title, windows[:, k], thresholds[k]) for k, title in titles(place).items()]
            return draw_map(photo, tiler.boxes(photo.size), evidence)

        weights = tensors_key(self.weights.tensors())
        own = key_of(__version__, self.pipeline.passes[0].cache_key, weights, recipe.model_dump())
        keys = {
            place: key_of(own, photo.key, titles(place))
            for place, photo in enumerate(found.photos)
            if photo and found.measured[place]
        }
        # A second pass, on cached features: what is listed is known only once all photos are in.
        draw_maps(entries, targets, keys, self.pipeline.run, draw, self.runtime.cache)

    def at_fastest_precision(self, photos: Sequence[Photo]) -> Self:
        """The model, allowed the fastest arithmetic that keeps its scores on these photos."""
        request, scorer = self.request, replace(self.scorer, least_green=np.zeros(1, np.float32))
        request = replace(
            request, tiling=one_tile(request.tiling.size), precision=self.record.recipe.precision
        )
        known = {request.graph.key: self.weights.int8_ranges}

        def answer(outputs: Any) -> np.ndarray:
            return log_odds(scorer(outputs[0]).max(axis=0).clip(1e-3, 1 - 1e-3))

        precision, all_ranges = settle_precision(
            [request], answer, np.array(_TOLERANCE), photos, self.runtime, known
        )
        return replace(
            self,
            record=self.record.model_copy(update={"precision": precision}),
            weights=replace(self.weights, int8_ranges=all_ranges.get(request.graph.key, {})),
        )

    def _record_with(self, settings: Mapping[str, Any]) -> ModelRecord:
        return with_recipe_settings(
            self.record, self.record.recipe, settings, free_settings(self.record.recipe)
        )

    def _tensors(self) -> Tensors:
        return self.weights.tensors()

    @classmethod
    def _from_tensors(cls, record: ModelRecord, stored: StoredModel) -> dict[str, Any]:
        weights = Weights.of(stored.tensors)
        stored.check_labels(len(record.labels.names), len(weights.thresholds))
        return {"weights": weights}
