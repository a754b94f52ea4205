"""Getting a model ready for use with no network."""

from pathlib import Path

from quadrat.api.loading import ModelSource, opened
from quadrat.io.files import PathLike
from quadrat.io.models.model_folder import check_destination, write_model


def fetch(model: ModelSource = "pasture", output: PathLike | None = None, overwrite: bool = False) -> None:
    """Download all that a model needs, so that it then runs with no network.

    Args:
        model: The model, or its name.
        output: Also write a copy of the model to this folder, with its backbones inside. The folder can be
            moved to any computer, such as a cluster's node, and given there as the model.
        overwrite: Allow replacing a model that is in that folder.

    Returns:
        Nothing. The downloads stay in Hugging Face's cache.

    Example:
        >>> quadrat.fetch("pasture", "pasture-offline")
    """
    if output is not None:
        check_destination(Path(output), overwrite)
    source = opened(model)
    weights = {backbone.sha256: backbone.weights() for backbone in source.backbones}
    if output is not None:
        write_model(source.stored(Path(output)), source.card, overwrite, backbones=weights)
