"""Self-training: label the plots' surest windows, teach them to the head, and do so again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from quadrat.messages import count, log
from quadrat.species.adaptation import kernel_updates
from quadrat.species.adaptation.labelling import LabelledWindows, PlotWindows, label_windows, mistaken_tiles
from quadrat.species.methods.head import Head
from quadrat.species.methods.weights import Weights
from quadrat.species.recipe import Recipe


def self_train(weights: Weights, plots: Callable[[], PlotWindows], recipe: Recipe, device: str) -> Weights:
    rng, heads = np.random.default_rng(recipe.seed), list[Head]()
    replayed = weights.memory or weights.heads[-1]
    for number in range(1, recipe.rounds + 1):
        examples = label_windows(weights.scorer(recipe), plots(), recipe, rng)
        if not len(examples.labels):
            log.warning("Round %d: no tile is sure enough to learn from. Try a lower top_above.", number)
            break
        tiles, classes = count(len(examples.labels), "tile"), len(np.unique(examples.labels))
        log.info("Round %d: learning from %s of %d classes.", number, tiles, classes)
        if weights.heads[-1].kernel:
            weights = updated_weights(weights, examples, recipe)
        else:
            from quadrat.species.adaptation.gradients import trained

            weights = replace(
                weights, heads=[trained(weights.heads[-1], examples, replayed, recipe, rng, device)]
            )
        heads.append(weights.heads[-1])
    if recipe.average_rounds and heads:
        weights = replace(weights, heads=[kernel_updates.averaged(heads)] if heads[0].kernel else heads)
    if (close_ups := weights.close_ups) and (mistakes := mistaken_tiles(close_ups.head, plots())):
        head = kernel_updates.updated_head(close_ups.head, LabelledWindows.joined(mistakes), recipe)
        weights = replace(weights, close_ups=replace(close_ups, head=head))
    return weights


def updated_weights(weights: Weights, examples: LabelledWindows, recipe: Recipe) -> Weights:
    """For a kernel head."""
    likeness = weights.likeness and kernel_updates.updated_likeness(
        weights.likeness, examples, len(weights.thresholds)
    )
    return replace(
        weights, heads=[kernel_updates.updated_head(weights.heads[-1], examples, recipe)], likeness=likeness
    )
