"""A cover model as an ONNX graph: one window in, its logits out."""

import json
from pathlib import Path

from torch import Tensor, nn

from quadrat.cover.methods.points.features import features_of
from quadrat.cover.methods.points.network import WithHead
from quadrat.cover.model import CoverModel
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime
from quadrat.vision.onnx import export_onnx, trial_tile

_TOLERANCE = 0.02  # of a logit, which moves no probability by more than one point in a hundred


class _Whole(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, window: Tensor) -> Tensor:
        return self.network(window[None, None])[0][0]


def whole_network(model: CoverModel) -> nn.Module:
    if model.head:
        return WithHead(model.features_request().graph.build(), model.head)
    return _Whole(model.request(logits=True).graph.build())


def export(model: CoverModel, path: Path) -> float:
    """Write the graph, if it gives the model's own logits on a synthetic window. Returns the largest gap."""
    window = trial_tile(model.record.recipe.size)
    exact = Pipeline([model.features_request()], Runtime.choose("cpu", "torch", "float32", cache=False))
    features = next(features_of(exact, [window[None]]))
    expected = model.head.logits(features) if model.head else features.logits
    assert expected is not None
    record = model.record.model_dump(mode="json")
    described = {
        "classes": record["labels"]["classes"],
        "rules": record["recipe"]["rules"],
        "resolution_cm": record["resolution_cm"],
    }
    metadata = {key: json.dumps(value) for key, value in described.items()} | {"card": model.card}
    network = whole_network(model).eval()
    return export_onnx(network, {"window": window}, "logits", metadata, expected, _TOLERANCE, path)
