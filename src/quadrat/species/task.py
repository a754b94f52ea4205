"""The door to the species task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.models.card import ScoreSheet
from quadrat.io.models.model_folder import StoredModel
from quadrat.io.tables.joining import join_tables
from quadrat.io.tables.table import Table, TableSource
from quadrat.species.data.columns import LIST_ROLES
from quadrat.species.model import SpeciesModel
from quadrat.species.outputs.card import score_sheet
from quadrat.species.outputs.censuses import read_sightings
from quadrat.species.outputs.layouts import LAYOUTS_OF_RESULTS
from quadrat.task.interface import Match, Task
from quadrat.task.options import AdaptOptions, EvaluateOptions, PredictOptions, SummaryOptions, TrainOptions
from quadrat.task.scoring import Evaluated
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from torch import nn

    from quadrat.reports.page import Page, Section
    from quadrat.reports.pictures import Finder

_FRAMING = ("frame", "cropped", "camera_height")


class SpeciesTask(Task[SpeciesModel]):
    name = "species"
    model_class = SpeciesModel
    accepts: ClassVar = {
        PredictOptions: ("checklist", "occurrences", *_FRAMING),
        EvaluateOptions: ("checklist", "occurrences", *_FRAMING),
        AdaptOptions: ("labels", *_FRAMING),
    }
    roles = LIST_ROLES
    companions: ClassVar = {"darwin-core": ("event",)}
    fixed_formats = ("darwin-core", "darwin-core-event", "submission")
    formats = ("matrix", "change", *fixed_formats)
    outside_models: ClassVar = {
        "plantclef": "Pl@ntNet's 7,806 species. Downloaded on first use.",
        "plantclef-small": "The same species by a much smaller and quicker network. Downloaded on first use.",
    }

    def train(self, data: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> SpeciesModel:
        from quadrat.species.training import train

        return train(self.only(data), options, runtime)

    def evaluate(
        self, truth: TableSource, source: SpeciesModel | TableSource, options: EvaluateOptions
    ) -> Evaluated:
        from quadrat.species.evaluation import evaluate

        return evaluate(truth, source, options)

    def score_sheet(self, scores: Mapping[str, Any]) -> ScoreSheet:
        from quadrat.species.evaluation import Evaluation

        return score_sheet(Evaluation(**scores))

    def adapt(self, data: Sequence[TableSource], model: SpeciesModel, options: AdaptOptions) -> SpeciesModel:
        from quadrat.species.adaptation.adapting import adapt

        return adapt(data, model, options)

    def network(self, model: SpeciesModel) -> nn.Module:
        from quadrat.species.outputs.export import TileScorer

        return TileScorer(model)

    def export(self, model: SpeciesModel, path: Path) -> float:
        from quadrat.species.outputs.export import export

        return export(model, path)

    def recognises(self, predictions: Table | Path) -> Match:
        if isinstance(predictions, Path):
            return Match.NONE
        if predictions.find("score", "species_ids"):
            return Match.LIKELY
        return Match.UNLIKELY if predictions.find("species") else Match.NONE

    def import_model(self, name: PathLike, classes: PathLike | None) -> StoredModel | None:
        from quadrat.species.classifiers.loading import read_classifier
        from quadrat.species.classifiers.sources import find_classifier

        source = find_classifier(name, classes)
        return read_classifier(source) if source else None

    def summarise(self, results: Sequence[Table], options: SummaryOptions) -> pd.DataFrame:
        if (layout := LAYOUTS_OF_RESULTS.get(options.format or "change")) is None:
            raise QuadratError(f"--format {options.format} is made from the photos, by 'quadrat predict'.")
        sightings = read_sightings(join_tables(results))
        return layout(sightings).assign(model="; ".join(sightings.models))

    def results_page(self, results: Table, find: Finder, options: SummaryOptions) -> Page:
        from quadrat.species.outputs.page import page

        return page(results, find)

    def held_out_sections(self, model: SpeciesModel, find: Finder) -> list[Section]:
        from quadrat.species.outputs.training_page import held_out_sections

        return held_out_sections(model, find)
