"""Self-training: label the plots' surest windows, teach them to the head, and do so again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from quadrat.messages import count, log
from quadrat.species.adaptation import kernel_updates
from quadrat.species.adaptation.labelling import Lessons, PlotWindows, label_windows, mistaken_tiles
from quadrat.species.methods.head import Head
from quadrat.species.methods.weights import Weights
from quadrat.species.recipe import Recipe


def self_train(weights: Weights, plots: Callable[[], PlotWindows], recipe: Recipe, device: str) -> Weights:
    rng, heads = np.random.default_rng(recipe.seed), list[Head]()
    rehearsed = weights.memory or weights.heads[-1]
    for number in range(1, recipe.rounds + 1):
        lessons = label_windows(weights.scorer(recipe), plots(), recipe, rng)
        if not len(lessons.labels):
            log.warning("Round %d: no tile is sure enough to learn from. Try a lower top_above.", number)
            break
        tiles, classes = count(len(lessons.labels), "tile"), len(np.unique(lessons.labels))
        log.info("Round %d: learning from %s of %d classes.", number, tiles, classes)
        if weights.heads[-1].kernel:
            weights = with_lessons(weights, lessons, recipe)
        else:
            from quadrat.species.adaptation.gradients import trained

            weights = replace(
                weights, heads=[trained(weights.heads[-1], lessons, rehearsed, recipe, rng, device)]
            )
        heads.append(weights.heads[-1])
    if recipe.average_rounds and heads:
        weights = replace(weights, heads=[kernel_updates.averaged(heads)] if heads[0].kernel else heads)
    if (close_ups := weights.close_ups) and (mistakes := mistaken_tiles(close_ups.head, plots())):
        head = kernel_updates.taught(close_ups.head, Lessons.joined(mistakes), recipe)
        weights = replace(weights, close_ups=replace(close_ups, head=head))
    return weights


def with_lessons(weights: Weights, lessons: Lessons, recipe: Recipe) -> Weights:
    """For a kernel head."""
    likeness = weights.likeness and kernel_updates.knowing(weights.likeness, lessons, len(weights.thresholds))
    return replace(
        weights, heads=[kernel_updates.taught(weights.heads[-1], lessons, recipe)], likeness=likeness
    )
