"""The roles that columns have in species tables, beside those that all tasks share."""

import re
from collections.abc import Sequence

import pandas as pd

from quadrat.io.tables.cells import as_text
from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import Fit, Role
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table

_NOUNS = {"species", "taxon", "taxa", "spp", "sp", "scientific", "latin", "botanical", "binomial"}
_FILLERS = {"name", "names", "list", "plant", "weed", "present", "found", "seen", "observed", "of", "the"}
_OF_SEVERAL = {"other", "additional", "more", "dominant", "main", "minor"}
_SCALES = {"braun", "blanquet", "domin", "dafor", "frequency"}
_ABSENT = re.compile(r"(?i)0([.,]0*)?(e[-+]?\d+)? ?%?|no?|false|absent")


def _names_species(column: Column, _: Sequence[Column]) -> Fit:
    words = {word.rstrip("0123456789") for word in column.leaf.words} - _FILLERS - {""}
    if column.holds_numbers or not words & _NOUNS:
        return Fit.NO
    return Fit.LIKELY if words <= _NOUNS | _OF_SEVERAL else Fit.NO


def _gives_an_amount(column: Column, _: Sequence[Column]) -> Fit:
    words = set(column.leaf.words) - {"percent", "pct", "of", "species"}
    if words in ({"cover"}, {"abundance"}, {"individual", "count"}) or words & _SCALES or _is_p_or_a(column):
        return Fit.LIKELY
    return Fit.NO


def _is_p_or_a(column: Column) -> bool:
    return {as_text(value).casefold() for value in column.values} in ({"p", "a"}, {"present", "absent"})


SPECIES = Role(
    "species", ("species", "scientificname", "scientific_name", "species_name"), _names_species, many=True
)
GENUS = Role("genus", ("genus",))
SPECIES_ID = Role("species_id", ("species_id", "species_ids"))
SCORE = Role("score", ("score",))
CLUSTER = Role("cluster", ("cluster",), fills_down=True)
PRESENCE = Role(
    "presence",
    ("present", "presence", "occurrencestatus", "occurrence_status", "individualcount", "count"),
    _gives_an_amount,
    many=True,
)
LIST_ROLES = (SPECIES, GENUS, SPECIES_ID, SCORE, PRESENCE, CLUSTER)


def species_cells(table: Table) -> pd.Series[str]:
    """Each row's names, joined by ';'. An epithet gets its genus, if that has a column of its own."""
    columns = table.all(SPECIES) or [table.need(SPECIES)]
    cells = table.text[[column.key for column in columns]]
    if genus := table.get(GENUS):
        first = cells.iloc[:, 0]
        is_epithet = first.str.match(r"[a-z]")
        cells.iloc[:, 0] = first.mask(is_epithet, (table.text[genus.key] + " " + first).str.strip())
    # Darwin Core has both 'species' and 'scientificName', which name one plant.
    if {"scientificname", "scientific_name"} & set(cells):
        return cells.iloc[:, 0].mask(cells.iloc[:, 0] == "", cells.iloc[:, -1])
    return pd.Series([";".join(filter(None, names)) for names in cells.to_numpy()], cells.index, dtype=object)


def absences(table: Table) -> pd.Series[bool]:
    """The rows that record a species as not there."""
    is_absent = pd.Series(False, table.rows)
    for column in table.all(PRESENCE):
        cells = table.text[column.key]
        is_absent |= cells.str.casefold().str.startswith("a") if _is_p_or_a(column) else _says_none(cells)
    return is_absent


def check_for_absences(table: Table) -> None:
    """In a table with a row for each photo and species, any column with some zeros may record absences."""
    photos = table.text[table.need(PHOTO).key]
    for column in table.columns.values():
        if table.roles[column.header] or table.is_chosen(column) or table.is_results:
            continue
        # What differs between the rows of one photo is said of the species.
        if (_says_none(table.text[column.key]).groupby(photos).nunique() > 1).any():
            table.doubt(column, "it may say which species are absent", [PRESENCE.name])


def _says_none(cells: pd.Series[str]) -> pd.Series[bool]:
    return cells.map(lambda cell: bool(_ABSENT.fullmatch(cell))).astype(bool)
