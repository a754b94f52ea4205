"""A species model as an ONNX graph: one tile in, each of its windows' scores out."""

import json
from pathlib import Path

import torch
from torch import Tensor, nn

from quadrat.run.pipeline import Pipeline
from quadrat.species.model import SpeciesModel
from quadrat.vision.engines import Runtime
from quadrat.vision.onnx import export_onnx, trial_tile

_LARGEST_GAP = 0.01
_OF_BEST_SCORE = 0.05


class TileScorer(nn.Module):
    """The backbone and the head together."""

    def __init__(self, model: SpeciesModel) -> None:
        super().__init__()
        self.network = model.request.graph.build()
        self.scorer, self.species = model.scorer, len(model.flora.names)

    def forward(self, tile: Tensor) -> Tensor:
        rows = self.network(tile[None, None])[0][0].float()
        each = [
            (rows[:, :-1] @ torch.tensor(head.weight) + torch.tensor(head.bias)).softmax(-1)
            for head in self.scorer.heads
        ]
        scores = torch.stack(each).mean(0) * (rows[:, -1:] >= torch.tensor(self.scorer.least_green))
        return scores[:, : self.species]


def export(model: SpeciesModel, path: Path) -> float:
    """Write the graph, if it gives the model's own scores on a synthetic tile. Returns the largest gap."""
    tile = trial_tile(model.request.tiling.size)
    exact = Pipeline([model.request], Runtime.choose("cpu", "torch", "float32", cache=False))
    expected = model.scorer(next(exact.run_tiles([tile[None]])).outputs[0])[:, : len(model.flora.names)]
    metadata = {
        "species": json.dumps(model.flora.names),
        "thresholds": json.dumps(model.thresholds.tolist()),
        "card": model.card,
    }
    # A synthetic tile may score near 0 for every species, and any graph would then meet a fixed bound.
    tolerance = min(_LARGEST_GAP, _OF_BEST_SCORE * float(expected.max()))
    return export_onnx(
        TileScorer(model).eval(), {"tile": tile}, "scores", metadata, expected, tolerance, path
    )
