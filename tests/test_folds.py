from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadrat import QuadratError
from quadrat.io.photos.photo import Photo
from quadrat.io.tables.table import read_table
from quadrat.learn.folds import FoldOptions, assign_folds, plan_folds

NAMES = [f"{n}.jpg" for n in range(24)]
DATES = [f"2024-{1 + n // 6:02}-{1 + n % 2:02}" for n in range(24)]  # 4 months, 8 days


def plan(columns, taken=(None,) * 24, digests=NAMES, **options):
    table = read_table(pd.DataFrame({"photo": NAMES, **columns}))
    photos = [Photo(Path(), digest, (2, 1), when, None) for digest, when in zip(digests, taken, strict=True)]
    return plan_folds(table, list(table.text.index), photos, FoldOptions(**options), 5, 0)


def whole(folds, groups):
    return all(pd.Series(split).groupby(list(groups)).nunique().max() == 1 for split in folds.splits.values())


@given(st.lists(st.integers(0, 9), min_size=10, max_size=40).filter(lambda g: len(set(g)) > 2), st.booleans())
def test_no_group_is_ever_divided(groups, stratified):
    folds = assign_folds(np.array(groups), 5, 0, np.array(groups) % 2 if stratified else None)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert len(set(folds)) == folds.max() + 1 > 1


def test_the_date_column_is_the_default_group():
    folds = plan({"Sampling Date": DATES})
    assert whole(folds, DATES)
    assert (folds.method, folds.optimistic) == ("5 folds grouped by 'Sampling Date' (8 groups)", False)


def test_dates_come_from_the_photos_otherwise():
    folds = plan({}, taken=[datetime.fromisoformat(day).replace(hour=n) for n, day in enumerate(DATES)])
    assert whole(folds, DATES)
    assert "the date in the photos (8 groups)" in folds.method


@pytest.mark.parametrize("group", ["month", "date:month"])
def test_months(group):
    folds = plan({"date": DATES}, group=group)
    assert whole(folds, [day[:7] for day in DATES])
    assert folds.method.startswith("4 folds")


def test_ambiguous_dates_matter_only_for_months():
    typed = [f"{day[8:]}/{day[5:7]}/2024" for day in DATES]
    assert whole(plan({"date": typed}), DATES)
    with pytest.raises(QuadratError, match="day/month or month/day"):
        plan({"date": typed}, group="month")


def test_strata_reach_every_fold():
    states = ["Tas"] * 10 + ["Vic"] * 14
    folds = plan({"paddock": np.arange(24) // 2, "state": states}, group="paddock", stratify="state")
    assert (pd.crosstab(folds.splits["folds"], np.array(states)) > 0).all(axis=None)


@pytest.mark.parametrize("columns", [{}, {"date": ["2024-01-01", "2024-01-02"] * 12}])
def test_too_few_groups_give_random_folds_called_optimistic(columns):
    folds = plan(columns)
    assert folds.optimistic
    assert folds.method.startswith("5 random folds")


def test_folds_from_a_file(tmp_path):
    listing = pd.DataFrame(
        {"photo": NAMES, "folder": "a", "split_0": np.arange(24) // 6, "split_1": np.arange(24) % 3}
    )
    listing[::-1].to_csv(tmp_path / "folds.csv", index=False)
    one = plan({"date": DATES}, file=tmp_path / "folds.csv", split="split_0")
    assert (one.splits["split_0"].tolist(), one.optimistic) == (listing["split_0"].tolist(), False)
    assert plan({"date": DATES}, file=tmp_path / "folds.csv").optimistic  # split_1 divides dates
    listing[1:].to_csv(tmp_path / "folds.csv", index=False)
    with pytest.raises(QuadratError, match="row 2, column 'photo': this photo has no row"):
        plan({}, file=tmp_path / "folds.csv")


def test_a_mistyped_group_is_named():
    with pytest.raises(QuadratError, match="Did you mean 'paddock'"):
        plan({"paddock": "a"}, group="padock")


@pytest.mark.parametrize("columns", [{}, {"When": DATES}])
def test_copies_of_a_photo_share_a_fold(columns):
    digests = NAMES[:18] + NAMES[:6]
    assert whole(plan(columns, digests=digests), digests)
