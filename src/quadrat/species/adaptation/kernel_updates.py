"""Teaching a kernel head. Only a change to it is fitted, which is zero at the examples that it remembers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quadrat.learn.folds import Labels
from quadrat.run.familiar import thinned
from quadrat.species.adaptation.labelling import LabelledWindows
from quadrat.species.methods.head import Head
from quadrat.species.methods.kernel import NormalEquations
from quadrat.species.methods.likeness import Likeness
from quadrat.species.methods.windows import Array
from quadrat.species.recipe import SelfTraining

_MARGIN = 5.0  # in logits, by which a taught class should lead
_NEW_EXAMPLES = 256
_PENALTY = 3e-5


def updated_head(head: Head, examples: LabelledWindows, settings: SelfTraining) -> Head:
    assert head.kernel
    changes = _needed_changes(head.logits(examples.features), examples.labels)
    if settings.soft_labels:  # the head's own probabilities are the labels, and ask for no change
        changes[~examples.is_confirmed] = 0
    hardest = np.argsort(-changes.max(axis=1), kind="stable")[:_NEW_EXAMPLES]
    kernel, remembered = head.kernel.including(examples.features[hardest]), len(head.weight)

    # Each class counts the same, and within it corrections as much as all else.
    kinds = 2 * examples.labels + examples.is_correction
    importance = 1 / np.bincount(kinds)[kinds]
    sums = NormalEquations.of_features(
        kernel, examples.features, changes, importance * settings.plot_share / importance.sum()
    )
    sums += NormalEquations.of(
        kernel.among_examples[:remembered],
        np.zeros((remembered, len(head.bias))),
        np.full(remembered, (1 - settings.plot_share) / remembered),
    )
    return Head(_padded(head, len(kernel.examples)) + sums.solved(kernel, _PENALTY), head.bias, kernel)


def averaged(heads: Sequence[Head]) -> Head:
    """Of successive rounds, each of whose kernels begins with the examples of the one before."""
    last = heads[-1]
    return replace(last, weight=np.mean([_padded(head, len(last.weight)) for head in heads], axis=0))


def updated_likeness(likeness: Likeness, examples: LabelledWindows, species: int) -> Likeness:
    """The plants that a person confirmed are no longer unknown."""
    plants = examples.features[examples.is_confirmed & (examples.labels < species)]
    return likeness.including(thinned(plants, _NEW_EXAMPLES)) if len(plants) else likeness


def _padded(head: Head, examples: int) -> Array:
    return np.pad(head.weight, [(0, examples - len(head.weight)), (0, 0)])


def _needed_changes(logits: Array, labels: Labels) -> Array:
    """To the logits, for each label to lead by the margin: it rises half the way, and its rivals fall."""
    is_label = labels[:, None] == np.arange(logits.shape[1])
    label = logits[is_label][:, None]
    rival = np.where(is_label, -np.inf, logits).max(axis=1, keepdims=True)
    raised = label + (rival + _MARGIN - label).clip(0) / 2
    return np.where(is_label, raised, np.minimum(logits, raised - _MARGIN)) - logits
