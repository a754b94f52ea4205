"""Validation folds that hold groups out whole. Photos of one visit are too alike to test each other."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.photos.photo import Photo
from quadrat.io.tables.cells import is_blank
from quadrat.io.tables.columns import Column, column_key
from quadrat.io.tables.roles import Fit, Role
from quadrat.io.tables.shared_roles import DATE, PHOTO, TAKEN
from quadrat.io.tables.table import Table, read_table
from quadrat.messages import count
from quadrat.run.copies import originals
from quadrat.run.folder_names import read_filings
from quadrat.run.groups import one_spelling
from quadrat.run.sources import match_photos
from quadrat.run.visits import read_days

Labels = NDArray[np.int64]

FEWEST_GROUPS = 3


def _is_fold(column: Column, _: Sequence[Column]) -> Fit:
    return Fit.SURE if re.fullmatch(r"(split|fold)s?(_.*|\d+)?", column.key) else Fit.NO


_FOLD = Role("fold", rule=_is_fold, many=True)


@dataclass(frozen=True)
class FoldOptions:
    group: str | None = None  # a column; "month"; or "COLUMN:month"
    stratify: str | None = None
    file: PathLike | None = None
    split: str | None = None  # one column of `file`; without it, every column is a repeat


@dataclass(frozen=True)
class Folds:
    splits: dict[str, Labels]  # each photo's fold, for each repeat
    groups: Labels  # for choices that are made inside a training fold
    method: str
    optimistic: bool


def assign_folds(groups: Labels, folds: int, seed: int, strata: Labels | None = None) -> Labels:
    """Each row's fold. There are fewer folds than asked for if there are fewer groups."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    folds = min(folds, len(set(groups)))
    stratified = strata is not None and np.bincount(strata).max() >= folds
    splitter = (StratifiedGroupKFold if stratified else GroupKFold)(folds, shuffle=True, random_state=seed)
    assigned = np.zeros(len(groups), np.int64)
    with warnings.catch_warnings(action="ignore"):  # a stratum with fewer rows than folds is fine
        for fold, (_, held_out) in enumerate(splitter.split(groups, strata, groups)):
            assigned[held_out] = fold
    return codes(assigned, sort=True)


def usable_groups(groups: Labels) -> Labels:
    """The groups, or each row on its own where they are too few to hold any out."""
    return groups if len(set(groups)) >= FEWEST_GROUPS else np.arange(len(groups))


def plan_folds(
    table: Table, rows: Sequence[int], photos: Sequence[Photo], options: FoldOptions, folds: int, seed: int
) -> Folds:
    """Folds for the photos on these rows of a table. A copy of a photo goes wherever its original does."""
    if options.split and not options.file:
        raise QuadratError("--split names a column of the --folds file. Give that file too.")
    groups, grouped_by = _groups(table, rows, photos, options.group)
    strata = codes(_labels(table, rows, table.column(options.stratify))) if options.stratify else None
    table.check()
    first_copies = np.array(originals(photos), np.int64)
    if options.file:
        given = _from_file(table, rows, options, groups, grouped_by)
        splits = {name: codes(split[first_copies], sort=True) for name, split in given.splits.items()}
        return replace(given, splits=splits, groups=codes(groups[first_copies]))
    groups = codes(groups[first_copies])
    found = len(set(groups))
    optimistic = found < FEWEST_GROUPS
    assigned = assign_folds(first_copies if optimistic else groups, folds, seed, strata)
    if not optimistic:
        method = f"folds grouped by {grouped_by} ({count(found, 'group')})"
    elif grouped_by:
        method = f"random folds, as {grouped_by} gives only {count(found, 'group')}"
    else:
        method = "random folds, as neither the table nor the photos have dates"
    if options.stratify:
        method += f", stratified by '{options.stratify}'"
    return Folds({"folds": assigned}, groups, f"{assigned.max() + 1} {method}", optimistic)


def codes(values: Any, sort: bool = False) -> Labels:
    """A number from 0 for each distinct value."""
    numbers, _ = pd.factorize(pd.Series(list(values), dtype=object), sort=sort, use_na_sentinel=False)
    return numbers.astype(np.int64)


def _labels(table: Table, rows: Sequence[int], key: str) -> list[str]:
    cells = table.text.loc[list(rows), key]
    for row in cells.index[cells == ""]:
        table.complain(row, key, "it is blank, and the folds need a value for every photo")
    return one_spelling(cells)


def _groups(
    table: Table, rows: Sequence[int], photos: Sequence[Photo], group: str | None
) -> tuple[Labels, str]:
    """Each photo's group, and what they are grouped by (empty if nothing)."""
    name = group or ""
    monthly = name.lower().endswith(":month") or (name.lower() == "month" and "month" not in table.columns)
    if monthly:
        name = name.rpartition(":")[0]
    key = _key_of(table, name) if name.lower() not in ("", DATE.name) else None
    if key and not monthly and not table.columns[key].holds_dates:
        return codes(_labels(table, rows, key)), f"'{table.headers[key]}'"

    days, source = _typed_days(table, rows, key, any_order=not monthly)
    if not any(days):
        days, source = _days_of_photos(table, rows, photos)
    if not any(days):
        if group:
            raise QuadratError(f"--group {group}: neither {table.name} nor the photos have dates.")
        return np.zeros(len(rows), np.int64), ""
    if monthly:
        return codes([day and day.replace(day=1) for day in days]), f"the month of {source}"
    return codes(days), source


def _key_of(table: Table, name: str) -> str:
    """The column with this header, or else with this role."""
    by_role = {role: header for header, role in table.roles.items() if role}
    return table.column(name if column_key(name) in table.columns else by_role.get(name.lower(), name))


def _typed_days(
    table: Table, rows: Sequence[int], key: str | None, any_order: bool
) -> tuple[list[date | None], str]:
    typed = table.dates(key, any_order) if key else read_days(table, any_order)
    if typed is None and (taken := table.get(TAKEN)):
        key, typed = taken.key, table.dates(taken.key, any_order)
    by_row = dict(zip(table.rows, typed or [], strict=False))
    days = [by_row.get(row) for row in rows]
    if not key and (column := table.get(DATE)):
        key = column.key
    if key and any(days):
        _labels(table, rows, key)  # an undated cut could belong to any visit
    return days, f"'{table.headers[key]}'" if key else "the year, month and day"


def _days_of_photos(
    table: Table, rows: Sequence[int], photos: Sequence[Photo]
) -> tuple[list[date | None], str]:
    days = [photo.taken.date() if photo.taken else None for photo in photos]
    source = "the date in the photos"
    filed = [filing.day for filing in read_filings(list(table.text.loc[list(rows), table.need(PHOTO).key]))]
    if all(filed) and len(set(filed)) > 1:
        return filed, "the date of each folder"
    if undated := days.count(None):
        source += f", with {count(undated, 'undated photo')} as one group"
    return days, source


def _from_file(
    table: Table, rows: Sequence[int], options: FoldOptions, groups: Labels, grouped_by: str
) -> Folds:
    assert options.file
    listing = read_table(options.file, roles=[_FOLD])
    photo_key, listed_key = table.need(PHOTO).key, listing.need(PHOTO).key
    keys = [column.key for column in listing.all(_FOLD)]
    if options.split:
        keys = [listing.column(options.split)]
    if not keys:
        raise QuadratError(f"{listing.name} has no column named fold... or split...; name one with --split.")
    places = match_photos(list(table.text.loc[list(rows), photo_key]), list(listing.text[listed_key]))
    for row, place in zip(rows, places, strict=True):
        if place is None:
            table.complain(row, photo_key, f"this photo has no row of its own in {listing.name}")
    table.check()
    listed = [listing.text.index[place] for place in places if place is not None]
    splits = {}
    for key in keys:
        labels = _labels(listing, listed, key)
        for row, label in zip(listed, labels, strict=True):
            if label and is_blank(label):
                listing.complain(row, key, f"'{label}' is not a fold")
        splits[listing.headers[key]] = codes([label.removesuffix(".0") for label in labels], sort=True)
        if len(set(labels)) < 2:
            listing.complain(listed[0], key, "all photos are in one fold")
    listing.check()
    divided = any(len(set(zip(groups, fold, strict=True))) > len(set(groups)) for fold in splits.values())
    method = f"the folds of {listing.name} ({', '.join(splits)})"
    if divided and grouped_by:
        method += f", which do not keep the groups of {grouped_by} whole"
    return Folds(splits, groups, method, optimistic=divided and bool(grouped_by))
