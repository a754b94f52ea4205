"""A cover model as an ONNX graph: one window in, its logits out."""

import json
from pathlib import Path

from torch import Tensor, nn

from quadrat.cover.model import CoverModel
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime
from quadrat.vision.onnx import export_onnx, trial_tile

_TOLERANCE = 0.01  # of the largest logit


class _Whole(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, window: Tensor) -> Tensor:
        return self.network(window[None, None])[0][0]


def whole_network(model: CoverModel) -> nn.Module:
    return _Whole(model.request(logits=True).graph.build())


def export(model: CoverModel, path: Path) -> float:
    """Write the graph, if it gives the model's own logits on a synthetic window. Returns the largest gap."""
    request, record = model.request(logits=True), model.record
    window = trial_tile(record.recipe.size)
    exact = Pipeline([request], Runtime.choose("cpu", "torch", "float32", cache=False))
    expected = next(exact.run_tiles([window[None]])).outputs[0]
    facts = record.model_dump(
        mode="json", include={"labels": {"classes"}, "resolution_cm": True, "recipe": {"rules"}}
    )
    described = {
        "classes": facts["labels"]["classes"],
        "rules": facts["recipe"]["rules"],
        "resolution_cm": facts["resolution_cm"],
    }
    metadata = {key: json.dumps(value) for key, value in described.items()} | {"card": model.card}
    network, tolerance = whole_network(model).eval(), _TOLERANCE * float(abs(expected).max())
    return export_onnx(network, {"window": window}, "logits", metadata, expected, tolerance, path)
