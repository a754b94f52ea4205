"""Which pieces to hold out: whole groups, chosen before any window is cut."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.recipe import Recipe
from quadrat.errors import QuadratError
from quadrat.learn.folds import FEWEST_GROUPS, FoldOptions, Labels, assign_folds, plan_folds


@dataclass(frozen=True)
class Split:
    training: list[int]
    validation: list[int]
    method: str = ""
    optimistic: bool = False


def split(pieces: Pieces, options: FoldOptions, recipe: Recipe) -> Split:
    everything = Split(list(range(len(pieces.each))), [])
    if not recipe.validation_share or len(pieces.each) < FEWEST_GROUPS:
        return everything
    sets = defaultdict(list)
    for place, piece in enumerate(pieces.each):
        sets[id(piece.example.entry.listing)].append(place)
    folds, methods, optimistic = np.full(len(pieces.each), -1), [], False
    for places in sets.values():
        if len(places) > 1:
            folds[places], method, flattering = _folds(pieces, places, options, recipe)
            methods.append(method)
            optimistic |= flattering

    def merit(fold: int) -> tuple[int, int, float]:
        kept, held = pieces.areas[folds != fold].sum(axis=0), pieces.areas[folds == fold].sum(axis=0)
        return (
            (kept > 0).sum(),
            (held > 0).sum(),
            -abs(held.sum() / pieces.areas.sum() - recipe.validation_share),
        )

    if folds.max() < 1:
        return everything
    best = 0 if options.file else max(range(folds.max() + 1), key=merit)
    kept, held = np.flatnonzero(folds != best).tolist(), np.flatnonzero(folds == best).tolist()
    return Split(kept, held, "one of " + " and ".join(dict.fromkeys(methods)), optimistic)


def _folds(
    pieces: Pieces, places: list[int], options: FoldOptions, recipe: Recipe
) -> tuple[Labels, str, bool]:
    own, wanted = [pieces.each[place] for place in places], max(2, round(1 / recipe.validation_share))
    pictures = pd.factorize(pd.Series([piece.photo.digest for piece in own]))[0]
    if (table := own[0].example.entry.listing) and pictures.max() > 0:
        firsts = [own[place] for place in np.unique(pictures, return_index=True)[1]]
        options = replace(options, group=options.group or table.find("group"))
        rows, photos = [piece.example.entry.row for piece in firsts], [piece.photo for piece in firsts]
        planned = plan_folds(table, rows, photos, options, wanted, recipe.seed)
        return next(iter(planned.splits.values()))[pictures], planned.method, planned.optimistic
    if options != FoldOptions():
        raise QuadratError("--group, --stratify and --folds need a table of several photos and their masks.")
    folders = pd.factorize(pd.Series([piece.example.group for piece in own]))[0]
    if folders.max() + 1 >= FEWEST_GROUPS:
        groups, kind = folders, "folders"
    else:
        groups, kind = (
            (pictures, "photos") if pictures.max() else (np.arange(len(own)), "blocks of the mosaic")
        )
    folds = assign_folds(groups, wanted, recipe.seed)
    return folds, f"{folds.max() + 1} folds of whole {kind}", kind != "folders"
