"""Self-training: label the plots' surest windows, and train the head on them beside single plants."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from quadrat.learn.folds import Labels
from quadrat.messages import count, log, progress
from quadrat.species.methods.head import Head, Rows, Scorer
from quadrat.species.methods.weights import Memory
from quadrat.species.recipe import SelfTraining

# Each plot's windows, with the classes that are truly in it if those are known.
Plots = Callable[[], Iterable[tuple[Rows, NDArray[np.bool_] | None]]]

_MOST_PER_PLOT = 128
_LEAST_LISTED = 0.3
_STAND_INS = 20_000  # in all, for a classifier that came without its training photos
_SURE_MARGIN = (2.0, 6.0)  # in log odds, by which a stand-in's own class leads


@dataclass(frozen=True)
class _Examples:
    features: Rows
    labels: Labels
    teacher: Head | None = None  # if given, its probabilities are the labels
    corrected: NDArray[np.bool_] | None = None  # where the label stands even so


def self_train(
    scorer: Scorer, memory: Memory | None, plots: Plots, settings: SelfTraining, device: str
) -> list[Head]:
    """The head after the last round, or those of every round if they are to be averaged."""
    rng, heads = np.random.default_rng(settings.seed), list[Head]()
    original = scorer.heads[-1]
    for number in range(1, settings.rounds + 1):
        tiles = _label(scorer, plots, settings, rng)
        if not len(tiles.labels):
            log.warning("Round %d: no tile is sure enough to learn from. Try a lower top_above.", number)
            break
        classes = len(np.unique(tiles.labels))
        log.info(
            "Round %d: learning from %s of %d classes.", number, count(len(tiles.labels), "tile"), classes
        )
        plants = (
            _Examples(memory.features, memory.labels) if memory else _stand_ins(original, tiles.features, rng)
        )
        heads.append(_trained(scorer.heads[-1], plants, tiles, settings, rng, device))
        scorer = replace(scorer, heads=heads[-1:])
    return heads if settings.average_rounds and heads else list(scorer.heads)


def _label(scorer: Scorer, plots: Plots, settings: SelfTraining, rng: np.random.Generator) -> _Examples:
    features, labels, corrected = [], [], []
    for rows, present in plots():
        scores = scorer(rows)
        guesses = scores.argmax(axis=1)
        forced = np.empty(0, np.int64)
        if present is not None:
            # Each species that is there is at least in its best window, and no other is anywhere.
            listed = np.flatnonzero(present[: len(present) - scorer.knows_background])
            forced = scores[:, listed].argmax(axis=0)
            scores = scores * present
            # With no background to fall back on, a window unlike all listed species is none of them.
            scores /= scores.sum(axis=1, keepdims=True).clip(
                1e-30 if scorer.knows_background else _LEAST_LISTED
            )
        chosen = scores.argmax(axis=1)
        top = scores[np.arange(len(chosen)), chosen]
        scores[np.arange(len(chosen)), chosen] = 0
        sure = (top > settings.top_above) & (scores.max(axis=1) < settings.second_below)
        if present is not None:
            chosen[forced], sure[forced] = listed, True
        kept = np.flatnonzero(sure)
        if len(kept) > _MOST_PER_PLOT:  # rare classes and corrected mistakes first
            chances = 1 / np.bincount(chosen[kept])[chosen[kept]] + (chosen != guesses)[kept]
            kept = rng.choice(kept, _MOST_PER_PLOT, replace=False, p=chances / chances.sum())
        features.append(rows[kept, :-1])
        labels.append(chosen[kept])
        corrected.append((chosen != guesses)[kept])
    teacher = scorer.heads[-1] if settings.soft_labels else None
    return _Examples(np.concatenate(features), np.concatenate(labels), teacher, np.concatenate(corrected))


def _stand_ins(head: Head, tiles: Rows, rng: np.random.Generator) -> _Examples:
    """Features that the head is sure of, for every class: a tile's, moved along that class's weights."""
    classes = len(head.bias)
    labels = np.resize(np.arange(classes), max(_STAND_INS // 8, min(_STAND_INS, 64 * classes), 2 * classes))
    directions = (head.weight - head.weight.mean(axis=1, keepdims=True)).T
    centre, parts = tiles.mean(axis=0, dtype=np.float32), []
    for batch in np.array_split(labels, -(-len(labels) // 1024)):
        # Halfway to the mean, so that the tile's own species does not dominate.
        start = (tiles[rng.integers(len(tiles), size=len(batch))] + centre) / 2
        logits = start @ head.weight + head.bias
        short = (
            logits.max(axis=1) - logits[np.arange(len(batch)), batch] + rng.uniform(*_SURE_MARGIN, len(batch))
        )
        steps = short / np.square(directions[batch]).sum(axis=1).clip(1e-12)
        parts.append((start + steps[:, None] * directions[batch]).astype(np.float32))
    return _Examples(np.concatenate(parts), labels, head)


def _trained(
    head: Head,
    plants: _Examples,
    tiles: _Examples,
    settings: SelfTraining,
    rng: np.random.Generator,
    device: str,
) -> Head:
    centre = tiles.features.mean(axis=0, dtype=np.float32)
    weight = torch.tensor(head.weight, device=device, requires_grad=True)
    bias = torch.tensor(head.bias + centre @ head.weight, device=device, requires_grad=True)
    rate = settings.learning_rate * float(head.weight.std())
    optimiser = torch.optim.Adam([weight, bias], rate, fused=True)
    steps = settings.epochs * -(-(len(plants.labels) + len(tiles.labels)) // settings.batch_size)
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
            taught = cross_entropy(logits, soft, reduction="none")
            each = (
                taught
                if examples.corrected is None
                else each.where(tensor(examples.corrected[drawn]), taught)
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
