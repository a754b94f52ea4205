"""Which pieces to hold out: whole groups, chosen before any window is cut."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.recipe import Recipe
from quadrat.errors import QuadratError
from quadrat.io.photos.photo import Photo
from quadrat.learn.folds import FEWEST_GROUPS, FoldOptions, Labels, assign_folds, codes, plan_folds
from quadrat.run.sources import Entry


@dataclass(frozen=True)
class Split:
    training: list[int]
    validation: list[int]
    method: str = ""
    optimistic: bool = False
    fold: int = 0  # the one that is held out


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
    return Split(kept, held, "one of " + " and ".join(dict.fromkeys(methods)), optimistic, best)


def _folds(
    pieces: Pieces, places: list[int], options: FoldOptions, recipe: Recipe
) -> tuple[Labels, str, bool]:
    chosen = [pieces.each[place] for place in places]
    return folds_of(
        [piece.example.entry for piece in chosen],
        [piece.photo for piece in chosen],
        folders=[piece.example.group for piece in chosen],
        options=options,
        wanted=max(2, round(1 / recipe.validation_share)),
        seed=recipe.seed,
    )


def folds_of(
    entries: Sequence[Entry],
    photos: Sequence[Photo],
    folders: Sequence[str],
    options: FoldOptions,
    wanted: int,
    seed: int,
) -> tuple[Labels, str, bool]:
    """For photos, or blocks of them: each one's fold, the method in words, and whether it is optimistic."""
    pictures = codes(photo.digest for photo in photos)
    table = entries[0].listing
    if table and pictures.max() > 0 and all(entry.listing is table for entry in entries):
        firsts = np.unique(pictures, return_index=True)[1]
        options = replace(options, group=options.group or table.find("group"))
        rows = [entries[place].row for place in firsts]
        planned = plan_folds(table, rows, [photos[place] for place in firsts], options, wanted, seed)
        return next(iter(planned.splits.values()))[pictures], planned.method, planned.optimistic
    if options != FoldOptions():
        raise QuadratError(
            "--group, --stratify and --folds need one table of several photos and their labels."
        )
    if len(set(folders)) >= FEWEST_GROUPS:
        groups, kind = codes(folders), "folders"
    elif pictures.max():
        groups, kind = pictures, "photos"
    else:
        groups, kind = np.arange(len(photos)), "blocks of the mosaic"
    folds = assign_folds(groups, wanted, seed)
    return folds, f"{folds.max() + 1} folds of whole {kind}", kind != "folders"
