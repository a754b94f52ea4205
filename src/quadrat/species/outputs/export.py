"""A species model as an ONNX graph: one tile in, each of its windows' scores out."""

import json
from pathlib import Path

import torch
from torch import Tensor, nn

from quadrat.run.pipeline import Pipeline
from quadrat.species.model import SpeciesModel
from quadrat.vision.engines import Runtime
from quadrat.vision.onnx import export_onnx, trial_tile

_TOLERANCE = 0.01


class _Whole(nn.Module):
    def __init__(self, model: SpeciesModel) -> None:
        super().__init__()
        self.network, self.scorer, self.species = (
            model.request.graph.build(),
            model.scorer,
            len(model.flora.names),
        )

    def forward(self, tile: Tensor) -> Tensor:
        rows = self.network(tile[None, None])[0][0].float()
        each = [
            (rows[:, :-1] @ torch.tensor(head.weight) + torch.tensor(head.bias)).softmax(-1)
            for head in self.scorer.heads
        ]
        scores = torch.stack(each).mean(0) * (rows[:, -1:] >= torch.tensor(self.scorer.least_green))
        return scores[:, : self.species]


def whole_network(model: SpeciesModel) -> nn.Module:
    return _Whole(model)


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
    return export_onnx(_Whole(model).eval(), {"tile": tile}, "scores", metadata, expected, _TOLERANCE, path)
