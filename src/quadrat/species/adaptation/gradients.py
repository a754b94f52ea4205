"""Training a linear head on labelled tiles beside single plants, as the published method does."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from quadrat.learn.folds import Labels
from quadrat.messages import progress
from quadrat.species.adaptation.labelling import LabelledWindows
from quadrat.species.methods.head import Head
from quadrat.species.methods.weights import Memory
from quadrat.species.methods.windows import Rows
from quadrat.species.recipe import SelfTraining

_SYNTHETIC_EXAMPLES = 20_000  # in all, for a classifier that came without its training photos
_SURE_MARGIN = (2.0, 6.0)  # in log odds, by which a synthetic example's class leads


@dataclass(frozen=True)
class _Examples:
    features: Rows
    labels: Labels
    teacher: Head | None = None  # if given, its probabilities are the labels
    corrected: NDArray[np.bool_] | None = None  # where the label stands even so


def _synthetic_examples(head: Head, tiles: Rows, rng: np.random.Generator) -> _Examples:
    """Features that the head is sure of, for every class: a tile's, moved along that class's weights."""
    classes = len(head.bias)
    wanted = max(_SYNTHETIC_EXAMPLES // 8, min(_SYNTHETIC_EXAMPLES, 64 * classes), 2 * classes)
    labels = np.resize(np.arange(classes), wanted)
    directions = (head.weight - head.weight.mean(axis=1, keepdims=True)).T
    centre, parts = tiles.mean(axis=0, dtype=np.float32), []
    for batch in np.array_split(labels, math.ceil(wanted / 1024)):
        # Halfway to the mean, so that the tile's own species does not dominate.
        start = (tiles[rng.integers(len(tiles), size=len(batch))] + centre) / 2
        logits = start @ head.weight + head.bias
        shortfall = (
            logits.max(axis=1) - logits[np.arange(len(batch)), batch] + rng.uniform(*_SURE_MARGIN, len(batch))
        )
        steps = shortfall / np.square(directions[batch]).sum(axis=1).clip(1e-12)
        parts.append((start + steps[:, None] * directions[batch]).astype(np.float32))
    return _Examples(np.concatenate(parts), labels, head)


def trained(
    head: Head,
    windows: LabelledWindows,
    replayed: Memory | Head,
    settings: SelfTraining,
    rng: np.random.Generator,
    device: str,
) -> Head:
    """Single plants are replayed beside the windows, so that the head does not forget them.

    A model that kept no features of its training photos replays synthetic ones, made from its first head.
    """
    tiles = _Examples(
        windows.features, windows.labels, head if settings.soft_labels else None, windows.is_correction
    )
    if isinstance(replayed, Memory):
        plants = _Examples(replayed.features, replayed.labels)
    else:
        plants = _synthetic_examples(replayed, windows.features, rng)
    centre = tiles.features.mean(axis=0, dtype=np.float32)
    weight = torch.tensor(head.weight, device=device, requires_grad=True)
    bias = torch.tensor(head.bias + centre @ head.weight, device=device, requires_grad=True)
    rate = settings.learning_rate * float(head.weight.std())
    optimiser = torch.optim.Adam([weight, bias], rate, fused=True)
    steps = settings.epochs * math.ceil((len(plants.labels) + len(tiles.labels)) / settings.batch_size)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)

    def tensor(values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, device=device)

    def loss(examples: _Examples, wanted: int) -> torch.Tensor:
        drawn = rng.integers(len(examples.labels), size=wanted)
        features, labels = tensor(examples.features[drawn]).float(), tensor(examples.labels[drawn])
        logits = torch.addmm(bias, features - tensor(centre), weight)
        each = cross_entropy(logits, labels, reduction="none")
        if teacher := examples.teacher:
            soft = torch.addmm(tensor(teacher.bias), features, tensor(teacher.weight)).softmax(1)
            soft_loss = cross_entropy(logits, soft, reduction="none")
            each = (
                soft_loss
                if examples.corrected is None
                else each.where(tensor(examples.corrected[drawn]), soft_loss)
            )
        return each.sum()

    for _ in progress(range(steps), steps, "Training the head", "step"):
        from_plots = rng.binomial(settings.batch_size, settings.plot_share)
        optimiser.zero_grad()
        total = loss(tiles, from_plots) + loss(plants, settings.batch_size - from_plots)
        (total / settings.batch_size).backward()
        optimiser.step()
        schedule.step()
    learned = weight.numpy(force=True)
    return Head(learned, bias.numpy(force=True) - centre @ learned)
