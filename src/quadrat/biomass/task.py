"""The door to the biomass task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from quadrat.biomass.model import BiomassModel
from quadrat.biomass.outputs.card import score_sheet
from quadrat.biomass.outputs.summary import summarise
from quadrat.io.card import ScoreSheet
from quadrat.io.table import Table, TableSource
from quadrat.task.interface import BlendWeights, Match, Task
from quadrat.task.options import AdaptOptions, EvaluateOptions, PredictOptions, SummaryOptions, TrainOptions
from quadrat.task.scoring import Evaluated
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from torch import nn

    from quadrat.reports.page import Page, Section
    from quadrat.reports.pictures import Finder


class BiomassTask(Task[BiomassModel]):
    name = "biomass"
    model_class = BiomassModel
    accepts: ClassVar = {
        PredictOptions: ("frame", "polygons", "target", "keep_unfamiliar"),
        TrainOptions: ("frame",),
        EvaluateOptions: ("frame",),
        AdaptOptions: ("frame",),
        SummaryOptions: ("polygons", "target"),
    }
    formats = ("paddocks", "submission")
    fixed_formats = ("submission",)

    def train(self, data: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> BiomassModel:
        from quadrat.biomass.training import train

        settings = {**options.settings, **({"frame": options.frame} if options.frame else {})}
        return train(self.only(data), options.recipe, settings, options.folds, runtime)

    def evaluate(
        self, truth: TableSource, source: BiomassModel | TableSource, options: EvaluateOptions
    ) -> Evaluated:
        from quadrat.biomass.evaluation import evaluate

        return evaluate(truth, source, options.frame)

    def score_sheet(self, scores: Mapping[str, Any]) -> ScoreSheet:
        from quadrat.biomass.evaluation import Evaluation

        return score_sheet(Evaluation(**scores))

    def adapt(self, data: Sequence[TableSource], model: BiomassModel, options: AdaptOptions) -> BiomassModel:
        from quadrat.biomass.corrections.adaptation import adapt

        return adapt(self.only(data), model, options.settings, options.frame)

    def blend(self, models: Sequence[BiomassModel], weights: BlendWeights) -> BiomassModel:
        from quadrat.biomass.methods.blend import blend

        return blend(models, weights)

    def network(self, model: BiomassModel) -> "nn.Module":
        from quadrat.biomass.outputs.export import whole_network

        return whole_network(model)

    def export(self, model: BiomassModel, path: Path) -> float:
        from quadrat.biomass.outputs.export import export

        return export(model, path)

    def recognises(self, predictions: Table | Path) -> Match:
        if isinstance(predictions, Path):
            return Match.NONE
        keys = [key for key in predictions.headers if not key.startswith("input_")]
        if any(key.endswith(("_g_low", "_kg_ha_low")) for key in keys):
            return Match.CERTAIN
        has_masses = "target" in keys or any(key.endswith(("_g", "_kg_ha")) for key in keys)
        return Match.POSSIBLE if has_masses else Match.NONE

    def summarise(self, results: Sequence[Table], options: SummaryOptions) -> pd.DataFrame:
        return summarise(self.only(results))

    def results_page(self, results: Table, find: "Finder", options: SummaryOptions) -> "Page":
        from quadrat.biomass.outputs.page import page, parse_target

        return page(results, find, parse_target(options.target))

    def held_out_sections(self, model: BiomassModel, find: "Finder") -> "list[Section]":
        from quadrat.biomass.outputs.training_page import held_out_sections

        return held_out_sections(model, find)
