"""Opening a model, wherever it is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.models.model_folder import MANIFEST, StoredModel, built_in_models, read_model
from quadrat.task.model import Model
from quadrat.task.registry import TASKS, all_tasks, task_named
from quadrat.vision.engines import Runtime

ModelSource = Model[Any] | PathLike


def load(
    model: PathLike = "pasture",
    *,
    set: Mapping[str, Any] | None = None,
    classes: PathLike | None = None,
    device: str = "auto",
    engine: str = "auto",
    precision: str = "auto",
    cache: bool = True,
    scheduler: str | None = None,
) -> Model[Any]:
    """Open a model.

    Args:
        model: A built-in name, a model folder, a Hugging Face repository, or a timm classifier.
        set: New values for settings that the weights do not depend on.
        classes: The class list of a timm classifier, a name on each line.
        device: "auto", "cpu", "cuda", "cuda:1" or "mps".
        engine: "auto", "openvino" or "torch".
        precision: The coarsest arithmetic to allow: "auto", "int8", "bf16" or "float32".
            A model never runs coarser than it was checked at.
        cache: Save work as it goes, and reuse it.
        scheduler: The address of a Dask cluster, whose workers then run the network.

    Returns:
        A `BiomassModel`, a `SpeciesModel` or a `CoverModel`.

    Example:
        >>> table = quadrat.load("pasture").predict("walk/")
    """
    runtime = Runtime.choose(device, engine, precision, cache, scheduler)
    stored = _read(model, classes)
    if stored.task not in TASKS:
        raise QuadratError(
            f"{model} is a model for '{stored.task}', which this version of Quadrat cannot run."
        )
    try:
        restored = task_named(stored.task).model_class.restore(stored, runtime)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise QuadratError(f"{model} is damaged: its weights do not fit its description ({error}).") from None
    restored.name = Path(model).resolve().name if Path(model).exists() else str(model)
    return restored.with_settings(set or {})


def opened(model: ModelSource) -> Model[Any]:
    return model if isinstance(model, Model) else load(model)


def _read(model: PathLike, classes: PathLike | None) -> StoredModel:
    if str(model) not in built_in_models() and not (Path(model) / MANIFEST).exists():
        for task in all_tasks():
            if imported := task.import_model(model, classes):
                return imported
    if classes:
        raise QuadratError(f"--classes is for a timm classifier, and {model} is not one.")
    return read_model(model)
