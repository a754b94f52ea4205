"""Measurements from overhead field photos."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from quadrat.errors import QuadratError
from quadrat.version import __version__

# These libraries report usage by default, OpenVINO as soon as it is imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from quadrat.api.embedding import embed as embed
    from quadrat.api.evaluating import evaluate as evaluate
    from quadrat.api.exporting import export as export
    from quadrat.api.fetching import fetch as fetch
    from quadrat.api.loading import load as load
    from quadrat.api.plots import plots as plots
    from quadrat.api.points import points as points
    from quadrat.api.results import report as report
    from quadrat.api.results import summarise as summarise
    from quadrat.api.training import adapt as adapt
    from quadrat.api.training import blend as blend
    from quadrat.api.training import train as train
    from quadrat.biomass.model import BiomassModel as BiomassModel
    from quadrat.cover.model import CoverModel as CoverModel
    from quadrat.cover.points.point import Point as Point
    from quadrat.cover.points.session import LabellingSession as LabellingSession
    from quadrat.io.tables.results import write as write
    from quadrat.species.model import SpeciesModel as SpeciesModel
    from quadrat.task.model import Model as Model

# Each name is imported on first use, so that `quadrat --help` is instant.
_MODULES = {
    "BiomassModel": "biomass.model",
    "CoverModel": "cover.model",
    "LabellingSession": "cover.points.session",
    "Model": "task.model",
    "Point": "cover.points.point",
    "SpeciesModel": "species.model",
    "adapt": "api.training",
    "blend": "api.training",
    "embed": "api.embedding",
    "evaluate": "api.evaluating",
    "export": "api.exporting",
    "fetch": "api.fetching",
    "load": "api.loading",
    "plots": "api.plots",
    "points": "api.points",
    "report": "api.results",
    "summarise": "api.results",
    "train": "api.training",
    "write": "io.tables.results",
}

__all__ = ["QuadratError", "__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'quadrat' has no attribute {name!r}")
    return getattr(import_module(f"quadrat.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
