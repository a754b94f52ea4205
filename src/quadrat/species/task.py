"""The door to the species task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from quadrat.io.card import ScoreSheet
from quadrat.io.files import PathLike
from quadrat.io.model_folder import StoredModel
from quadrat.io.table import Table, TableSource
from quadrat.species.model import SpeciesModel
from quadrat.species.outputs.card import score_sheet
from quadrat.task.interface import Match, Task
from quadrat.task.options import AdaptOptions, EvaluateOptions, PredictOptions, SummaryOptions, TrainOptions
from quadrat.task.scoring import Evaluated
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from torch import nn

    from quadrat.reports.page import Page, Section
    from quadrat.reports.pictures import Finder


class SpeciesTask(Task[SpeciesModel]):
    name = "species"
    model_class = SpeciesModel
    accepts: ClassVar = {
        PredictOptions: ("checklist", "occurrences"),
        EvaluateOptions: ("checklist", "occurrences"),
        AdaptOptions: ("labels",),
    }
    formats = ("matrix", "darwin-core", "darwin-core-event", "submission")
    fixed_formats = formats
    outside_models: ClassVar = {"plantclef": "Pl@ntNet's 7,806 species. Downloaded on first use."}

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

        return adapt(data[0] if len(data) == 1 else data, model, options)

    def network(self, model: SpeciesModel) -> "nn.Module":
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

    def results_page(self, results: Table, find: "Finder", options: SummaryOptions) -> "Page":
        from quadrat.species.outputs.page import page

        return page(results, find)

    def held_out_sections(self, model: SpeciesModel, find: "Finder") -> "list[Section]":
        from quadrat.species.outputs.training_page import held_out_sections

        return held_out_sections(model, find)
