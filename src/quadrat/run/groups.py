"""Which place and which visit each photo belongs to: from its table, its folders and its EXIF."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from quadrat.io.photos.photo import Photo
from quadrat.io.tables.cells import to_cell
from quadrat.io.tables.roles import Role, current_options
from quadrat.io.tables.shared_roles import BLOCK, DAY, FARM, MONTH, PADDOCK, PHOTO, PLOT, SUBPLOT, VISIT, YEAR
from quadrat.io.tables.table import Table, read_table
from quadrat.run.days import date_the_undated, days_of
from quadrat.run.folder_names import read_filings
from quadrat.run.group_checks import check_groups, check_polygons, is_worded
from quadrat.run.sources import Entry
from quadrat.run.visits import Visit, column_of, read_visits

ALL_PHOTOS, NO_PADDOCK = "all photos", "no paddock"
_POLYGON_NAME = Role("name", ("name", "title", "label"))
_UNTITLED = re.compile(r"(?i)(untitled|unnamed|new)( \w+)?|polygon")  # as drawing programs leave them

Unit = Literal["group", "plot_name"]


def group_photos(
    entries: Sequence[Entry], photos: Sequence[Photo | None] | None = None, by: Unit | None = "group"
) -> list[Visit]:
    """Each photo's visit. It stops if a column or a folder might divide what is about to be pooled.

    `by` is the field of `Visit` that the caller pools photos by, or None if it pools none.
    """
    photos = photos or [None] * len(entries)
    typed = read_visits(entries)
    filings = read_filings([entry.name for entry in entries])
    facts = pd.DataFrame(
        {"photo": [entry.name for entry in entries], "folder": [one.place for one in filings]}
    )
    for role in (FARM, PADDOCK, BLOCK, PLOT, SUBPLOT):
        facts[role.name] = one_spelling(column_of(entries, partial(labels_of, roles=[role])))
    periods = column_of(entries, partial(labels_of, roles=[YEAR, MONTH, DAY, VISIT]))
    facts["period"] = one_spelling(
        _joined(period, one.period) for period, one in zip(periods, filings, strict=True)
    )
    _give_folders_a_role(facts)
    _name_places(facts)
    facts["day"] = pd.Series(days_of(entries, photos, typed, filings), dtype=object)
    date_the_undated(facts)
    _part_visits_of_one_day(facts)
    facts["when"] = [str(day or period) for day, period in zip(facts["day"], facts["period"], strict=True)]
    if by:
        check_groups(entries, facts, by)
    return [
        Visit(
            day=row["day"],
            position=visit.position or (photo.position if photo else None),
            farm=row["farm"],
            paddock=row["paddock"],
            plot=row["whole_plot"],
            period=row["period"],
            group=row["group"],
            plot_name=row["plot_name"],
        )
        for row, visit, photo in zip(facts.to_dict("records"), typed, photos, strict=True)
    ]


def group_rows(results: Table, by: Unit | None = "group") -> list[Visit]:
    """`group_photos` for each row of a table of results, whose `taken` column stands in for EXIF."""
    names = results.text[results.need(PHOTO).key]
    entries = [
        Entry(name, Path(name), listing=results, row=row)
        for row, name in zip(results.rows, names, strict=True)
    ]
    return group_photos(entries, by=by)


def labels_of(table: Table, roles: Sequence[Role]) -> list[str]:
    """For each row, its cells in the columns that have these roles, joined by slashes."""
    columns = [table.text[column.key] for role in roles for column in table.all(role)]
    return [_joined(*cells) for cells in zip(*columns, strict=True)] if columns else [""] * len(table.rows)


def one_spelling(labels: Iterable[str | None]) -> list[str]:
    """Names that differ only in case, spaces, dashes or leading zeros get the first one's spelling."""
    spellings: dict[str, str] = {}

    def folded(label: str) -> str:
        text = unicodedata.normalize("NFKC", label).casefold().strip(" .")
        text = re.sub(r"^(\d+)\.0$", r"\1", text)  # as pandas writes a column of numbers with a gap
        text = re.sub(r"[\s_]+|(?<=\w)-(?=\w)", " ", text)
        text = re.sub(r"(?<=\D) | (?=\D)", "", text)  # 1 12 is not 11 2
        return re.sub(r"(?<![\d.,])0+(?=\d)", "", text)

    return [spellings.setdefault(folded(label), label) if label else "" for label in labels]


def _joined(*parts: str | None) -> str:
    return "/".join(filter(None, parts))


def _join(facts: pd.DataFrame, *names: str) -> list[str]:
    return [_joined(*parts) for parts in zip(*(facts[name] for name in names), strict=True)]


def _give_folders_a_role(facts: pd.DataFrame) -> None:
    """Folders are paddocks where no column names any. What is left in `folder` has no role."""
    chosen = [choice.role for choice in current_options().choices if choice.is_about_folders]
    facts["folder"] = one_spelling(facts["folder"])
    facts["paddock_is_folder"] = False
    if chosen:
        if target := {"farm": "farm", "paddock": "paddock", "visit": "period"}.get(chosen[-1]):
            facts[target] = _join(facts, target, "folder")
    elif facts["paddock"].any():
        return
    elif not any(_says_the_same(facts, name) for name in ("farm", "plot")):
        facts["paddock"], facts["paddock_is_folder"] = facts["folder"], True
    facts["folder"] = ""


def _says_the_same(facts: pd.DataFrame, name: str) -> bool:
    """Whether the folders only repeat a column, as where each plot has its folder."""
    pairs = len(facts[["folder", name]].drop_duplicates())
    return pairs == facts["folder"].nunique() == facts[name].nunique()


def _name_places(facts: pd.DataFrame) -> None:
    farm = ["farm"] if facts["farm"].nunique() > 1 else []
    has_plot = (facts["plot"] != "") | (facts["subplot"] != "")
    facts["whole_plot"] = pd.Series(_join(facts, "block", "plot", "subplot")).where(has_plot, "")
    facts["plot_name"] = pd.Series(_join(facts, *farm, "paddock", "whole_plot")).where(has_plot, "")
    if facts["paddock"].any():
        facts["place"] = facts["paddock"].replace("", NO_PADDOCK)
    elif facts["plot"].any():
        facts["place"] = pd.Series(_join(facts, "block", "plot")).replace("", NO_PADDOCK)
    else:
        facts["place"] = ""
    unnamed = NO_PADDOCK if farm else ALL_PHOTOS
    facts["group"] = [name or unnamed for name in _join(facts, *farm, "place")]


def _part_visits_of_one_day(facts: pd.DataFrame) -> None:
    """Before and after grazing on one day are two means, so the visit's name joins the place's."""
    dated = facts[facts["day"].notna() & (facts["period"] != "")]
    if (dated.groupby(["group", "day"])["period"].nunique() > 1).any():
        facts["group"] = _join(facts, "group", "period")
        has_plot = facts["plot_name"] != ""
        facts["plot_name"] = pd.Series(_join(facts, "plot_name", "period")).where(has_plot, "")


def polygon_names(attributes: pd.DataFrame) -> list[str]:
    """A name for each polygon of a layer. Polygons share one only if they are parts of one paddock."""
    numbers = range(1, len(attributes) + 1)
    if attributes.map(to_cell).isna().all(axis=None):
        return [str(number) for number in numbers]
    roles = (FARM, PADDOCK, BLOCK, PLOT, _POLYGON_NAME)
    layer = read_table(attributes.reset_index(drop=True), needs=(), roles=roles, name="the polygons")
    listed = [row - 1 for row in layer.rows]  # a polygon with no values has no row
    names = [
        name if name and not _UNTITLED.fullmatch(name) else f"polygon {number}"
        for name, number in zip(one_spelling(_polygon_labels(layer)), listed, strict=True)
    ]
    farms = one_spelling(labels_of(layer, [FARM]))
    if len(set(farms)) > 1:
        names = list(map(_joined, farms, names, strict=False))
    check_polygons(layer, names)
    named = dict(zip(listed, names, strict=True))
    return [named.get(number, f"polygon {number}") for number in numbers]


def _polygon_labels(layer: Table) -> list[str]:
    if layer.get(PADDOCK):
        return labels_of(layer, [PADDOCK])
    if layer.get(PLOT):
        return labels_of(layer, [BLOCK, PLOT])
    if (name := layer.get(_POLYGON_NAME)) and (len(name.values) > 1 or layer.is_chosen(name)):
        return labels_of(layer, [_POLYGON_NAME])
    # An id or a land use that several polygons share does not make them one paddock.
    distinct = [column for column in layer.columns.values() if len(column.values) == len(layer.rows)]
    worded = [column for column in distinct if is_worded(column)]
    numbered = [
        column for column in distinct if not column.unit and layer.text[column.key].str.isdigit().all()
    ]
    if best := next(iter(worded + numbered), None):
        return list(layer.text[best.key])
    return [str(row - 1) for row in layer.rows]
