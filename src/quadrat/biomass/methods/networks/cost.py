"""What a recipe will take in memory and time, from its architecture alone."""

import os
from collections.abc import Iterator
from typing import Any

from quadrat.biomass.recipe import NetworkRecipe
from quadrat.errors import QuadratError
from quadrat.learn.memory import GB, SMALLER_BACKBONES, device_memory
from quadrat.vision.backbone_spec import Architecture, describe_backbone

_FLOPS_PER_CORE = 1e11  # a recent processor at its best
_ACTIVATION_VALUES = 18  # kept per token and channel by a block, for the backward pass


def _tokens(recipe: NetworkRecipe, shape: Architecture) -> int:
    """Of one tile."""
    return (shape.tile_size(recipe.size) // shape.patch) ** 2


def _thawed_blocks(recipe: NetworkRecipe, shape: Architecture) -> int:
    return min(recipe.schedule_for(shape.depth + 1).layers, shape.depth)


def memory_needed(recipe: NetworkRecipe, shape: Architecture, bf16: bool) -> float:
    """Bytes on the device, at the peak of a training step."""
    blocks, tiles = _thawed_blocks(recipe, shape), recipe.rows * recipe.columns
    features = (
        shape.width * (2 if recipe.pooling == "both" else 1) * (tiles if recipe.fusion == "concat" else 1)
    )
    trained = shape.parameters * blocks / shape.depth + 3 * features**2 * max(len(recipe.heads), 1)
    # Frozen weights and their bf16 copies; then a trained copy, its gradient, two moments and a bf16 copy.
    weights = 6 * shape.parameters + 18 * trained
    per_token = _ACTIVATION_VALUES * (2 if bf16 else 4)
    kept = 4 * blocks + per_token if recipe.checkpointing else per_token * max(blocks, 1)
    return GB + weights + recipe.batch_size * tiles * _tokens(recipe, shape) * shape.width * kept


def _processor_hours(recipe: NetworkRecipe, shape: Architecture, photo_passes: int) -> float:
    """A lower bound. `photo_passes` is the photos in one epoch of every fold."""
    tokens = _tokens(recipe, shape)
    block = 2 * tokens * (shape.parameters / shape.depth + 2 * tokens * shape.width)
    step = 3 * block * _thawed_blocks(recipe, shape) * recipe.rows * recipe.columns
    return step * photo_passes * recipe.epochs / (_FLOPS_PER_CORE * (os.cpu_count() or 1)) / 3600


def _shortfall(recipe: NetworkRecipe, shape: Architecture, photo_passes: int, device: str, bf16: bool) -> str:
    processes = recipe.devices if device == "cpu" else 1
    needed, available = memory_needed(recipe, shape, bf16) * processes, device_memory(device)
    if needed > 0.9 * available:
        return f"needs about {needed / GB:.0f} GB, and device '{device}' has {available / GB:.0f} GB"
    hours = _processor_hours(recipe, shape, photo_passes) / recipe.nodes
    if device == "cpu" and hours > recipe.max_cpu_hours:
        return (
            f"needs over {hours:.0f} hours on this processor, and max_cpu_hours is {recipe.max_cpu_hours:g}"
        )
    return ""


def _remedies(recipe: NetworkRecipe, shape: Architecture) -> Iterator[tuple[dict[str, Any], Architecture]]:
    """Changes from the mildest on. The first two leave the result as it is."""
    thrifty = {"checkpointing": True, "batch_size": 1, "accumulate": recipe.accumulate * recipe.batch_size}
    yield {"checkpointing": True}, shape
    yield thrifty, shape
    smaller = [
        (name, other)
        for name in SMALLER_BACKBONES
        if (other := describe_backbone(name)).parameters < shape.parameters
    ]
    options: list[tuple[dict[str, Any], Architecture]] = [
        ({"backbone": name}, other) for name, other in smaller
    ]
    last, smallest = options[-1] if options else ({}, shape)
    options += [(last | {"size": size}, smallest) for size in (336, 224, 112) if size < recipe.size]
    for changes, other in options:
        yield changes, other
        yield changes | thrifty, other


def check_training_fits(
    recipe: NetworkRecipe, shape: Architecture, photo_passes: int, device: str, bf16: bool
) -> None:
    if not (problem := _shortfall(recipe, shape, photo_passes, device, bf16)):
        return
    advice = "Use fewer tiles or epochs, or a larger machine."
    for changes, other in _remedies(recipe, shape):
        if not _shortfall(recipe.model_copy(update=changes), other, photo_passes, device, bf16):
            advice = "This would fit: " + " ".join(
                f"--set {key}={value}".replace("True", "true") for key, value in changes.items()
            )
            break
    raise QuadratError(f"Training {shape.name} with this recipe {problem}. {advice}")
