"""Stops a run whose photos might be pooled, or parted, by accident.

`facts` has a row for each entry: its photo, its places, its visit (`when`), and a folder that has no role.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.tables.cells import as_text
from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import column_option
from quadrat.io.tables.shared_roles import BLOCK, FARM, PADDOCK, PLOT, VISIT
from quadrat.io.tables.shorthand import filled_down
from quadrat.io.tables.table import Table
from quadrat.run.sources import Entry, tables_of

# Columns about a photo, its taker, the day or the result, which never name a place.
_NOT_PLACES = re.compile(
    r"status|model|framing|map|species|class|frame|corners|copy|input|readings|points|tiles|priors"
    r"|notes?|comments?|remarks?|description|quality|version|height|ndvi|score|count|altitude|accuracy"
    r"|observers?|operator|photographer|recorder|sampler|technician|assessor|collector|enumerator|submitter"
    r"|by|who|initials|user|username|camera|phone|device|deviceid"
    r"|time|weather|sky|light|lighting|cloud|wind|rain|dew|temp|temperature"
)
# What varies within a paddock. Two plots of one number that differ in these may still be two plots.
_WITHIN_PADDOCKS = re.compile(
    r"treatment|trt|variety|cultivar|dominant|stage|conditions?|soil|aspect|slope|sample|point|position"
)
_FEWEST_SPOTS = 3  # in each place, for labels that differ from photo to photo to be taken for spots
_NO_NAME = re.compile(r"(?i)[-+]?\d*[.,]\d+(e-?\d+)?|true|false|yes|no|\d\d?:\d\d.*|(\S+\s+){4}.*")


def check_groups(entries: Sequence[Entry], facts: pd.DataFrame, by: str) -> None:
    facts = facts[facts[by] != ""].drop_duplicates("photo")
    for table in tables_of(entries):
        listed = facts.loc[[place for place in facts.index if entries[place].listing is table]]
        rows = [entries[place].row for place in listed.index]
        for column in _possible_places(table, by):
            cells = pd.Series([as_text(cell).casefold() for cell in filled_down(column).cells], table.rows)
            labels = cells[rows].set_axis(listed.index)
            if (labels != "").all() and (divided := _divided_by_column(table, column, listed, labels, by)):
                role = "farm" if listed["place"].any() else "paddock"
                table.doubt(
                    column, f"it may divide '{divided}' into several places or visits", [role, "visit"]
                )
        if by == "group":
            _check_sites(table, listed)
            _check_visit_ids(table, listed, rows)
    _check_blank_farms(facts)
    _check_folders(facts, by)


def check_polygons(layer: Table, names: Sequence[str]) -> None:
    """Polygons of one name are one paddock, unless a field of words says otherwise."""
    for column in filter(is_worded, _possible_places(layer, "group")):
        mixed = layer.text[column.key].groupby(list(names)).nunique() > 1
        if mixed.any():
            layer.doubt(column, f"it may divide '{mixed.idxmax()}' into several places", ["farm"])


def is_worded(column: Column) -> bool:
    """Whether it holds names that people gave, and not numbers, dates or a database's ids."""
    is_machine_made = column.mostly(lambda cell: re.search(r"[0-9a-fA-F-]{20}", str(cell)))
    return not (column.holds_numbers or column.holds_dates or is_machine_made)


def _possible_places(table: Table, by: str) -> list[Column]:
    """Columns of short names or whole numbers that nothing explains. A block may lie around a paddock."""
    unexplained = [column for column in table.columns.values() if not table.roles[column.header]]
    blocks = [column for column in table.all(BLOCK) if column.has_word("block") and by == "group"]
    return [
        column
        for column in unexplained + blocks
        if not (table.is_chosen(column) or column.unit or column.holds_dates)
        and not any(map(_NOT_PLACES.fullmatch, column.words))
        and not any(_NO_NAME.fullmatch(as_text(value)) for value in column.values)
    ]


def _divided_by_column(
    table: Table, column: Column, facts: pd.DataFrame, labels: pd.Series[str], by: str
) -> str | None:
    is_outer = _is_before_place(table, column)
    pools_plots = by == "plot_name" or (table.get(PLOT) and not table.get(PADDOCK))
    if not (is_outer or pools_plots) and (
        any(map(_WITHIN_PADDOCKS.fullmatch, column.words)) or _names_spots(facts, labels)
    ):
        return None
    # People write the farm before its paddocks. It parts them even if each farm has its own days.
    if is_outer and (divided := _divided(facts.assign(when=""), labels, by)):
        return divided
    if labels.str.fullmatch(r"(19|20)\d\d").all():
        is_category = True
    elif labels.str.isdigit().all():  # as often a count or a score, unless it comes in runs
        is_category = False
    else:
        are_words = not labels.str.contains(r"\d").any()  # and so no ids
        is_category = not labels.is_unique or (is_outer and are_words)
    return _divided(facts, labels, by, in_any_order=is_category)


def _is_before_place(table: Table, column: Column) -> bool:
    keys, place = list(table.columns), table.get(PADDOCK) or table.get(PLOT)
    return place is not None and keys.index(column.key) < keys.index(place.key)


def _names_spots(facts: pd.DataFrame, labels: pd.Series[str]) -> bool:
    """Whether each photo of a paddock has its letter or number, as in P1 to P5."""
    visits = labels.groupby([facts["group"], facts["when"]])
    are_codes = labels.str.fullmatch(r"[a-z]|\D*\d{1,3}").all()
    return bool(
        are_codes and visits.size().median() >= _FEWEST_SPOTS and visits.nunique().equals(visits.size())
    )


def _divided(facts: pd.DataFrame, labels: pd.Series[str], by: str, in_any_order: bool = False) -> str | None:
    """A place whose photos of one visit have several labels, by default in runs, as places come."""

    visits: dict[str, list[str]] = defaultdict(list)
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for when, place, label in zip(facts["when"], facts[by], labels, strict=True):
        visits[when].append(label)
        places[when, place].append(label)
    in_runs = {when for when, found in visits.items() if in_any_order or _is_in_runs(found)}
    for (when, place), found in places.items():
        if len(set(found)) > 1 and (when in in_runs or _is_in_runs(found)):
            return place
    return None


def _is_in_runs(labels: Sequence[str]) -> bool:
    """Whether each label comes in one unbroken run of several."""
    lengths = [len(list(run)) for _, run in groupby(labels)]
    return len(lengths) == len(set(labels)) and min(lengths) > 1


def _check_sites(table: Table, facts: pd.DataFrame) -> None:
    """A 'site' is as often a spot within a paddock as a farm around it."""
    is_each_alone = not facts.duplicated(["group", "when"]).any()
    if not (facts["place"].any() and (facts.groupby(["place", "when"])["farm"].nunique() > 1).any()):
        return
    for column in table.all(FARM):
        is_in_doubt = is_each_alone and column.has_word("site", "location", "station")
        is_in_doubt |= column.has_word("location") and not _is_before_place(table, column)
        if is_in_doubt and not table.is_chosen(column):
            why = "it could be the farm around each paddock, or the spot of each photo within one"
            table.doubt(column, why, ["farm", "subplot"])


def _check_visit_ids(table: Table, facts: pd.DataFrame, rows: list[int]) -> None:
    """A form's 'survey_id' numbers its records, and would make a visit of every photo."""
    is_one_history = facts["day"].isna().all() and facts["place"].nunique() == 1
    if is_one_history or not facts.duplicated(["farm", "place", "day"]).any():
        return
    for column in table.all(VISIT):
        if column.has_word("id") and table.text[column.key][rows].is_unique and not table.is_chosen(column):
            table.doubt(column, "it would make a visit of each photo", ["visit"])


def _check_blank_farms(facts: pd.DataFrame) -> None:
    """A blank among named farms may be a slip, or the home farm."""
    named = facts[(facts["farm"] != "") & (facts["place"] != "")]
    blank = facts[(facts["farm"] == "") & facts["place"].isin(named["place"])]
    if len(blank):
        photo, place = blank.iloc[0][["photo", "place"]]
        raise QuadratError(
            f"{photo} has no farm or site, and other photos of '{place}' have one. "
            "Fill it in, or pass that column over with --column ignore=HEADER."
        )


def _check_folders(facts: pd.DataFrame, by: str) -> None:
    if divided := _divided(facts, facts["folder"], by):
        _ask_about_folders(
            f"The photos of '{divided}' lie in several folders, which may be farms or visits", "farm"
        )
    in_folders = facts[facts["paddock_is_folder"] & (facts["whole_plot"] != "")]
    recurs = (in_folders.groupby("whole_plot")["paddock"].nunique() > 1).any()
    never_together = (in_folders.groupby("when")["paddock"].nunique() == 1).all()
    if recurs and never_together:
        _ask_about_folders(
            "The same plots recur in folders of different days, which may be paddocks or visits", "paddock"
        )


def _ask_about_folders(why: str, place: str) -> None:
    options = " or ".join(column_option(role, "folder") for role in (place, "visit", "ignore"))
    raise QuadratError(f"{why}. Add {options}")
