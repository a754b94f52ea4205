"""Taking a model out of Quadrat."""

from pathlib import Path

from quadrat.api.loading import ModelSource, opened
from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.task.registry import task_named


def export(model: ModelSource, path: PathLike, overwrite: bool = False) -> float:
    """Write a model as ONNX, if ONNX Runtime gives the model's own answer with it.

    Args:
        model: The model, or its name.
        path: The .onnx file to write.
        overwrite: Allow replacing a file that is there.

    Returns:
        The largest gap between the two answers, in the output's unit.

    Example:
        >>> quadrat.export("my-farm", "my-farm.onnx")
    """
    from quadrat.vision.onnx import check_exportable  # imports torch

    check_exportable(Path(path))
    if Path(path).exists() and not overwrite:
        raise QuadratError(f"{path} already exists. Choose another name, or use --overwrite.")
    source = opened(model)
    return task_named(source.task).export(source, Path(path))
