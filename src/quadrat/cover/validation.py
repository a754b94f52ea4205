"""A model's scores on the labels that were held out of its training, and what they rest on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.data.split import Split
from quadrat.cover.inference import rules
from quadrat.cover.metrics import Confusions, dice, score, shares
from quadrat.cover.model import CoverModel
from quadrat.cover.recipe import NetworkRecipe
from quadrat.cover.record import ModelRecord, Validation

_MOST_UNLABELLED = 0.2


def validated(
    model: CoverModel, pieces: Pieces, parts: Split, plain: Confusions
) -> tuple[ModelRecord, pd.DataFrame]:
    """The model's record with its scores and any rules that they suggest, and its held-out predictions.

    `plain` are its confusions on the held-out pieces, before any rule.
    """
    recipe, legend = model.record.recipe, pieces.legend
    assert isinstance(recipe, NetworkRecipe)
    confusions, learned = rules.after_rules(plain, model.steps), []
    # Only whole labelled photos tell how small a class can be, or which classes never meet.
    if recipe.learn_rules and plain[:, -1].sum() < _MOST_UNLABELLED * plain.sum():
        learned = rules.learn_rules(pieces.areas[parts.training], confusions, legend)
        confusions = rules.after_rules(confusions, rules.steps_of(learned, legend, None))
    pixel_m2 = pieces.resolution_cm and (pieces.resolution_cm / 100) ** 2
    ground = {
        "labelled_percent": min(100.0, float(100 * pieces.areas.sum() / pieces.ground)),
        "labelled_m2": pixel_m2 and float(plain[:, :-1].sum() * pixel_m2),
    }
    scores = score(confusions, legend.names).model_copy(update=ground)
    validation = Validation(
        **dict(scores),
        method=parts.method,
        optimistic=parts.optimistic or scores.is_sparse or recipe.best_epoch or bool(learned),
        dice_without_rules=dice(plain),
    )
    recipe = recipe.model_copy(update={"rules": rules.listed_rules(recipe.rules, legend) + learned})
    photos = [pieces.each[place].example.entry.name for place in parts.validation]
    table = held_out_table(photos, [parts.fold] * len(photos), confusions, legend.names)
    return model.record.model_copy(update={"validation": validation, "recipe": recipe}), table


def held_out_table(
    photos: Sequence[str], folds: Sequence[int], confusions: Confusions, names: Sequence[str]
) -> pd.DataFrame:
    """A row for each photo or block: its Dice, and its shares as predicted and as labelled (`input_`)."""
    table = pd.DataFrame({"photo": photos, "fold": np.array(folds)})
    table["dice"] = [round(dice(confusion[None]), 4) for confusion in confusions]
    predicted, labelled = (shares(confusions[:, :-1].sum(axis=axis)).round(3) for axis in (1, 2))
    columns = [f"{prefix}{name}_percent" for prefix in ("", "input_") for name in names]
    return table.join(pd.DataFrame(np.hstack([predicted, labelled]), columns=columns))
