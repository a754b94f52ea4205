"""Cross-validation of a point head. Whole photos, or blocks of the only picture, are held out in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from quadrat.cover.data.split import folds_of
from quadrat.cover.methods.points.fitting import fit_head
from quadrat.cover.methods.points.head import TrainingSet
from quadrat.cover.metrics import confusion, dice, score
from quadrat.cover.points.learner import PointLearner, UsablePoint
from quadrat.cover.record import Validation
from quadrat.cover.validation import held_out_table
from quadrat.learn.folds import FoldOptions, Labels, codes
from quadrat.messages import log

_FOLDS = 5
_BLOCKS_ACROSS = 4


def cross_validated(
    learner: PointLearner, usable: Sequence[UsablePoint], training_set: TrainingSet, options: FoldOptions
) -> tuple[Validation | None, pd.DataFrame | None, list[str]]:
    """The scores of these points, the last of `training_set`; their table; and notes for the card."""
    units = _units(learner, usable)
    if not units.max():
        log.info("The points lie too close together to hold any out, so there is no score.")
        return None, None, []
    paths = [usable[first].point.photo for first in np.unique(units, return_index=True)[1]]
    entries = [learner.cache.subject(path).entry for path in paths]
    folds, method, optimistic = folds_of(
        entries,
        [learner.cache.photos[path] for path in paths],
        folders=[str(path.parent) for path in paths],
        options=options,
        wanted=_FOLDS,
        seed=learner.start.record.recipe.seed,
    )
    names, earlier = learner.legend.names, len(training_set.labels) - len(usable)
    pixels, labels = training_set.points[earlier:], training_set.labels[earlier:].astype(np.uint8)
    predicted = np.zeros(len(usable), np.uint8)
    for fold in set(folds.tolist()):
        is_held = folds[units] == fold
        is_kept = np.append(np.ones(earlier, bool), ~is_held)
        rest = replace(training_set, points=training_set.points[is_kept], labels=training_set.labels[is_kept])
        predicted[is_held] = fit_head(rest, len(names)).logits_at(pixels[is_held]).argmax(axis=0)
    confusions = np.stack(
        [confusion(labels[units == unit], predicted[units == unit], len(names)) for unit in range(len(paths))]
    )
    scores = score(confusions, names).model_copy(update={"points": len(usable), "photos": len(set(paths))})
    is_random = all(each.point.placement in ("random", "grid") for each in usable)
    validation = Validation(
        **dict(scores),
        method=method + ("" if is_random else ", at points that are not known to be random"),
        optimistic=optimistic or not is_random,
        dice_without_rules=dice(confusions),
    )
    table = held_out_table([entry.name for entry in entries], folds.tolist(), confusions, names)
    notes = []
    if learner.start.head or pixels.prior.size:
        head = learner.start.head
        before = np.mean((head.logits_at(pixels) if head else pixels.prior.T).argmax(axis=0) == labels)
        notes.append(
            f"Of {len(usable)} added points, the model had {before:.0%} right before, "
            f"and has {scores.accuracy:.0%} right when they are held out."
        )
        log.info("%s", notes[-1])
    return validation, table, notes


def _units(learner: PointLearner, usable: Sequence[UsablePoint]) -> Labels:
    """For each point, what it is held out with."""
    photos = codes(learner.cache.photos[each.point.photo].digest for each in usable)
    if photos.max():
        return photos
    spots = np.array([(each.point.x, each.point.y) for each in usable])
    blocks = (spots - spots.min(axis=0)) * _BLOCKS_ACROSS // (np.ptp(spots, axis=0) + 1)
    return codes(map(tuple, blocks.tolist()))
