"""A species model: lists the species in plot photos, and goes to and from its folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from PIL import Image

from quadrat.errors import QuadratError, suggest
from quadrat.io.models.card import CardText, ScoreSheet
from quadrat.io.models.model_folder import StoredModel, Tensors
from quadrat.io.tables.table import TableSource
from quadrat.messages import progress
from quadrat.run.framing import framed
from quadrat.run.maps import map_paths
from quadrat.run.pipeline import Measured, Pipeline
from quadrat.run.sources import Entry, check_ids_differ
from quadrat.run.workers import share_out
from quadrat.species.data.names import Flora
from quadrat.species.data.plots import Plot, check_plots, plot_photos, read_plots
from quadrat.species.data.truth import without_repeats
from quadrat.species.lists import Lists, make_lists
from quadrat.species.methods.scorer import Scorer
from quadrat.species.methods.tiles import PlotTiler, request_for, tiler_for
from quadrat.species.methods.weights import Weights
from quadrat.species.methods.windows import Windows
from quadrat.species.outputs.card import card_text, score_sheet
from quadrat.species.outputs.layouts import arranged
from quadrat.species.outputs.maps import overlay, write_maps
from quadrat.species.outputs.results import long_table
from quadrat.species.precision import checked_on_first_use
from quadrat.species.priors import scores as priors
from quadrat.species.priors.ranges import read_ranges
from quadrat.species.priors.selection import Thresholds
from quadrat.species.recipe import Recipe, free_settings
from quadrat.species.record import ModelRecord
from quadrat.species.survey import Sighting, Survey, take_survey
from quadrat.task.in_memory import Photos, listed
from quadrat.task.model import Model, with_recipe_settings
from quadrat.task.options import Checklist, PredictOptions
from quadrat.task.outcome import Outcome
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.graph import FeatureRequest


@dataclass(kw_only=True, repr=False, eq=False)
class SpeciesModel(Model[ModelRecord]):
    """Lists the species in plot photos. Get one from `quadrat.train`, `quadrat.load` or `quadrat.adapt`.

    `predict` gives a row for each photo and species, with its `score` and the box where it was best seen.

    Attributes:
        species_names: All the species that it can list.
        pools_photos: Whether a photo's list depends on the other photos of the run, through the priors.
        validation: Its scores on held-out photos, such as `f1`, and whether they are `optimistic`.

    Example:
        >>> model = quadrat.train("species", "plants/")
        >>> model.predict("plots/", format="matrix")
    """

    task = "species"
    record_class = ModelRecord

    weights: Weights

    def __repr__(self) -> str:
        return f"<species model ({self.recipe.method}) of {len(self.species_names)} species>"

    @property
    def species_names(self) -> list[str]:
        return list(self.record.labels.names)

    @property
    def pools_photos(self) -> bool:
        return priors.are_on(self.recipe)

    def overlay(self, photo: Photos, species: str, *, cropped: bool = False) -> Image.Image:
        """Where a species was seen, to lay over the original photo.

        Args:
            photo: One photo, in any form that `predict` takes.
            species: One of `species_names`.
            cropped: The photo is already cropped to the plot, so no frame is looked for.

        Returns:
            An RGBA image of the upright photo's shape: yellow where the species was seen, and else clear.

        Example:
            >>> model.overlay("plot.jpg", "Poa annua").save("poa.png")
        """
        if len(found := self.flora.find(species)) != 1:
            raise QuadratError(f"The model has no species '{species}'. {suggest(species, self.flora.names)}")
        with listed(photo) as entries:
            if len(distinct := without_repeats(framed(entries, cropped=cropped))) != 1:
                raise QuadratError(f"An overlay is of one photo, not of {len(distinct)}.")
            model = checked_on_first_use(self, distinct)
            return overlay(model, model.pipeline.known(distinct, "Drawing")[0], found[0])

    # The steps from photos to lists.

    def read(self, entries: Sequence[Entry], label: str) -> Iterator[tuple[Measured, Windows | None]]:
        """Each photo and its windows, with a progress bar of this label."""
        for result in progress(self.pipeline.run(entries), len(entries), label):
            yield result, self._windows(result)

    def _windows(self, result: Measured) -> Windows | None:
        photo = None if result.problem else result.photo
        return self.tiler.joined(result.outputs, photo.size) if photo else None

    def survey(self, entries: Sequence[Entry], label: str = "Predicting") -> Survey:
        sightings = progress(share_out(self._sightings, entries, self.runtime), len(entries), label)
        species, width = len(self.species_names), self.record.backbone.architecture.width
        return take_survey(entries, sightings, species, width, tells_unknown=bool(self.scorer.likeness))

    def _sightings(self, entries: Sequence[Entry]) -> Iterator[Sighting]:
        scorer, seen_from = self.scorer, self.seen_from
        for result in self.pipeline.run(entries):
            yield Sighting.of(result, self._windows(result), scorer, seen_from, self.weights.familiar)

    def list_species(
        self,
        entries: Sequence[Entry],
        checklist: Checklist | None = None,
        occurrences: TableSource | None = None,
        by_plot: bool = False,
    ) -> Lists:
        """All tables are read before the first photo, so that a mistake in one wastes no work."""
        # An ambiguous date must not stop a run that has no use for dates.
        needs_plots = by_plot or self.pools_photos or occurrences is not None
        if needs_plots:
            check_plots(entries)
        ranges = read_ranges(checklist, occurrences, self.flora)
        survey = self.survey(entries)
        plots = read_plots(entries, survey.photos) if needs_plots else [Plot()] * len(entries)
        allowed = ranges.allowed(plots, self.recipe.radius_km)
        return make_lists(survey, plots, self.recipe, self.thresholds, allowed)

    def measure_entries(self, entries: list[Entry], options: PredictOptions) -> Outcome:
        with_frames = plot_photos(entries, options)
        entries = list(without_repeats(with_frames))
        if options.format == "submission":
            check_ids_differ([entry.name for entry in entries])
        targets = []
        if options.maps:
            inputs = [options.checklist, options.occurrences]
            suffixes = [".jpg"] * len(entries)
            targets = map_paths(entries, options.maps, suffixes, overwrite=options.overwrite, inputs=inputs)
        by_plot = options.format not in (None, "submission")
        model = checked_on_first_use(self, entries)
        lists = model.list_species(entries, options.checklist, options.occurrences, by_plot)
        if targets:
            write_maps(model, lists, targets)
        outcome = Outcome(long_table(lists, self.record.labels, self.tiler), entries, lists.survey.statuses)
        return arranged(outcome, lists, self.flora, options.format, self.label)

    def amended(self, **changes: Any) -> Self:
        """A copy with these changes to its record."""
        return replace(self, record=self.record.model_copy(update=changes))

    def reweighted(self, **changes: Any) -> Self:
        """A copy with these changes to its weights."""
        return replace(self, weights=replace(self.weights, **changes))

    # Its parts.

    @property
    def recipe(self) -> Recipe:
        return self.record.recipe

    @cached_property
    def flora(self) -> Flora:
        return Flora(self.record.labels.names, self.record.labels.ids)

    @cached_property
    def tiler(self) -> PlotTiler:
        return tiler_for(self.recipe, self.record.backbone)

    @property
    def request(self) -> FeatureRequest:
        precision = finest(self.record.precision, self.recipe.precision)
        return request_for(self.recipe, self.record.backbone, precision, self.weights.int8_ranges)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline([self.request], self.runtime)

    @property
    def scorer(self) -> Scorer:
        return self.weights.scorer(self.recipe)

    @property
    def thresholds(self) -> Thresholds:
        return self.weights.thresholds_for(self.recipe)

    @property
    def seen_from(self) -> Thresholds:
        """The score at which a window counts as a listed species. Finding one takes more than tracing it."""
        is_calibrated = self.recipe.head == "kernel"
        return np.minimum(self.thresholds, 0.5) if is_calibrated else self.thresholds

    # What the model shell asks for.

    @property
    def backbones(self) -> list[BackboneSpec]:
        return [self.record.backbone]

    @property
    def score_sheet(self) -> ScoreSheet:
        return score_sheet(self.record.validation)

    def _card_text(self) -> CardText:
        likeness = self.weights.likeness
        return card_text(self.record, has_bank=bool(likeness and not likeness.is_ours.all()))

    def _record_with(self, settings: Mapping[str, Any]) -> ModelRecord:
        return with_recipe_settings(self.record, self.recipe, settings, free_settings(self.recipe))

    def _tensors(self) -> Tensors:
        return self.weights.tensors()

    @classmethod
    def restore(cls, stored: StoredModel, runtime: Runtime) -> Self:
        """A large classifier of someone else's starts in its fast mode on a CPU."""
        model = super().restore(stored, runtime)
        if not (scales := model.record.cpu_scales):
            return model
        model = model.amended(cpu_scales=None)
        is_on_cpu = (runtime.cluster or runtime).device == "cpu"
        return model.with_settings({"scales": scales}) if is_on_cpu else model

    @classmethod
    def _from_tensors(cls, record: ModelRecord, stored: StoredModel) -> dict[str, Any]:
        weights = Weights.of(stored.tensors)
        stored.check_labels(len(record.labels.names), len(weights.thresholds))
        return {"weights": weights}
