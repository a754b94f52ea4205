"""Clean-up rules. They look only at how much of each class is near, so they work on counts of pixels."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.classes import IGNORE, Legend, presets
from quadrat.cover.data.examples import Mask
from quadrat.cover.inference.stitch import Strip
from quadrat.cover.metrics import Confusions, dice, ious
from quadrat.cover.recipe import Rule
from quadrat.errors import QuadratError, suggest
from quadrat.messages import log

CELLS_ACROSS = 5  # of a neighbourhood, which moves over a mosaic in steps of one cell
_SMALLEST_CELL = 16  # pixels
_CELL_ROWS = 64  # worked on at once
_FEWEST_PHOTOS = 3  # of a class, for a rule to be learned about it
_WORTH_A_RULE = 0.003  # in Dice


@dataclass(frozen=True)
class Step:
    """A rule with its classes as places, and its area in the model's pixels."""

    change: list[int]
    to: int
    if_present: int | None
    least: float


def listed_rules(rules: str | list[Rule], legend: Legend) -> list[Rule]:
    if not isinstance(rules, str):
        return rules
    if rules in ("none", ""):
        return []
    if rules not in presets()["rules"]:
        raise QuadratError(f"There are no rules '{rules}'. {suggest(rules, [*presets()['rules'], 'none'])}")
    every = [Rule(**rule) for rule in presets()["rules"][rules]]
    fitting = [rule for rule in every if not _unknown_classes(rule, legend)]
    if len(fitting) < len(every):
        log.info(
            "Leaving out %d of the '%s' rules, which name other classes.", len(every) - len(fitting), rules
        )
    return fitting


def _unknown_classes(rule: Rule, legend: Legend) -> list[str]:
    named = [rule.to, None if rule.change == "*" else rule.change, rule.if_present]
    return [str(name) for name in named if name is not None and legend.place(name) is None]


def steps_of(rules: Sequence[Rule], legend: Legend, resolution_cm: float | None) -> list[Step]:
    steps = []
    for rule in rules:
        if unknown := _unknown_classes(rule, legend):
            raise QuadratError(
                f"A rule names '{unknown[0]}', which is no class. {suggest(unknown[0], legend.names)}"
            )
        if rule.min_m2 and not resolution_cm:
            raise QuadratError("A rule with min_m2 needs a model that knows its resolution. Use min_pixels.")
        least = rule.min_m2 * 1e4 / resolution_cm**2 if rule.min_m2 and resolution_cm else rule.min_pixels
        change = range(len(legend.classes)) if rule.change == "*" else [legend.place(rule.change) or 0]
        present = None if rule.if_present is None else legend.place(rule.if_present)
        steps.append(Step(list(change), legend.place(rule.to) or 0, present, least or 0))
    return steps


def outcomes(counts: NDArray[np.floating], steps: Sequence[Step], reach: int = 0) -> NDArray[np.uint8]:
    """What each class becomes in each cell, from (row, column, class) counts within `reach` cells."""
    counts = counts.astype(np.float64)
    becomes = np.broadcast_to(np.arange(counts.shape[-1], dtype=np.uint8), counts.shape).copy()
    for step in steps:
        near = _around(counts, reach)
        for old in step.change:
            fires = near[..., old] < step.least if step.if_present is None else near[..., step.if_present] > 0
            if old != step.to:
                counts[fires, step.to] += counts[fires, old]
                counts[fires, old] = 0
                becomes[fires[..., None] & (becomes == old)] = step.to
    return becomes


def _around(counts: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    for axis in (0, 1):
        padded = np.pad(counts, [(reach, reach) if other == axis else (0, 0) for other in range(3)])
        counts = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis).sum(axis=-1)
    return counts


def _outcomes_in_parts(
    counts: NDArray[Any], pixel: float, steps: Sequence[Step], reach: int
) -> NDArray[np.uint8]:
    """`outcomes` in little memory, with a last class for no data."""
    becomes = np.full((*counts.shape[:2], counts.shape[2] + 1), IGNORE, np.uint8)
    margin = reach * len(steps)
    for top in range(0, len(counts), _CELL_ROWS):
        start = max(0, top - margin)
        part = outcomes(counts[start : top + _CELL_ROWS + margin] * pixel, steps, reach)
        becomes[top : top + _CELL_ROWS, :, :-1] = part[top - start :][:_CELL_ROWS]
    return becomes


def cleaned(
    strips: Iterable[Strip],
    size: tuple[int, int],
    classes: int,
    steps: Sequence[Step],
    side: tuple[float, float] | None,
    pixel: float,
) -> Iterator[Strip]:
    """Apply rules within a neighbourhood of `side` pixels, or over the whole picture if that is None.

    `pixel` is a pixel's area in the model's pixels. The strips wait on disk until all are counted.
    """
    if not steps:
        yield from strips
        return
    cell = size if side is None else tuple(max(_SMALLEST_CELL, round(edge / CELLS_ACROSS)) for edge in side)
    columns = (np.arange(size[0]) // cell[0] * (classes + 1)).astype(np.int32)
    counts = np.zeros((math.ceil(size[1] / cell[1]), math.ceil(size[0] / cell[0]), classes + 1), np.float32)

    def by_cell(top: int, rows: Mask) -> Iterator[tuple[int, NDArray[np.int32]]]:
        """Each row of cells that the strip meets, with a code for the cell and class of each pixel."""
        for row in range(top // cell[1], (top + len(rows) - 1) // cell[1] + 1):
            inside = rows[max(0, row * cell[1] - top) : (row + 1) * cell[1] - top]
            yield row, np.minimum(inside, classes) + columns

    with TemporaryFile() as waiting:
        stored = []
        for top, rows in strips:
            for row, codes in by_cell(top, rows):
                found = np.bincount(codes.ravel(), minlength=counts[row].size)
                counts[row] += found.reshape(counts[row].shape)
            stored.append((top, waiting.write(zlib.compress(rows.tobytes(), 1))))
        becomes = _outcomes_in_parts(
            counts[..., :classes], pixel, steps, 0 if side is None else CELLS_ACROSS // 2
        )
        waiting.seek(0)
        for top, length in stored:
            rows = np.frombuffer(zlib.decompress(waiting.read(length)), np.uint8).reshape(-1, size[0])
            yield top, np.concatenate([becomes[row].ravel()[codes] for row, codes in by_cell(top, rows)])


def after_rules(confusions: Confusions, steps: Sequence[Step]) -> Confusions:
    """The confusions of the same photos, had the rules been applied to each."""
    becomes = outcomes(confusions.sum(axis=1)[None].astype(np.float64), steps)[0]
    return confusions @ np.eye(confusions.shape[-1], dtype=np.int64)[becomes]


def learn_rules(areas: NDArray[np.int64], confusions: Confusions, legend: Legend) -> list[Rule]:
    """Rules that the training labels' (photo, class) areas suggest, and that improve the validation."""
    names, present = legend.names, areas > 0
    commonest = int(areas.sum(axis=0).argmax())
    known = [k for k in range(len(names)) if present[:, k].sum() >= _FEWEST_PHOTOS and k != commonest]
    choices = [
        [Rule(if_present=names[one], change=names[other], to=names[commonest])]
        for one, other in permutations(known, 2)
        if not (present[:, one] & present[:, other]).any()
    ]
    for k in known:
        # No more than the labels' own small cases, so that a rule removes specks and not seedlings.
        small = np.quantile(areas[present[:, k], k], 0.05)
        limits = sorted({max(1, round(small * share)) for share in (0.125, 0.25, 0.5, 1)})
        choices.append([Rule(min_pixels=limit, change=names[k], to=names[commonest]) for limit in limits])
    kept = []
    for alternatives in choices:
        trials = [(rule, after_rules(confusions, steps_of([rule], legend, None))) for rule in alternatives]
        harmless = [
            trial for trial in trials if np.nanmean(ious(trial[1])) >= np.nanmean(ious(confusions)) - 1e-3
        ]
        best = max(harmless, key=lambda trial: round(dice(trial[1]), 3), default=None)
        if best and dice(best[1]) > dice(confusions) + _WORTH_A_RULE:
            kept.append(best[0])
            confusions = best[1]
    return kept
