"""The roles that columns have in species tables, beside those that all tasks share."""

import re
from collections.abc import Sequence

import pandas as pd

from quadrat.io.columns import Column
from quadrat.io.roles import Fit, Role
from quadrat.io.table import Table

_NOUNS = {"species", "taxon", "taxa", "spp", "sp", "scientific", "latin", "botanical", "binomial"}
_FILLERS = {"name", "names", "list", "plant", "weed", "present", "found", "seen", "observed", "of", "the"}
_ABSENT = re.compile(r"(?i)0([.,]0*)?(e[-+]?\d+)? ?%?|no?|false|absent")


def _names_species(column: Column, _: Sequence[Column]) -> Fit:
    words = set(column.leaf.words) - _FILLERS
    return Fit.LIKELY if words and words <= _NOUNS and not column.holds_numbers else Fit.NO


def _gives_an_amount(column: Column, _: Sequence[Column]) -> Fit:
    words = set(column.leaf.words) - {"percent", "pct", "of", "species"}
    return Fit.LIKELY if words in ({"cover"}, {"abundance"}, {"individual", "count"}) else Fit.NO


SPECIES = Role("species", ("species", "scientificname", "scientific_name", "species_name"), _names_species)
SPECIES_ID = Role("species_id", ("species_id", "species_ids"))
SCORE = Role("score", ("score",))
CLUSTER = Role("cluster", ("cluster",), fills_down=True)
PRESENCE = Role(
    "presence",
    ("present", "presence", "occurrencestatus", "occurrence_status", "individualcount", "count"),
    _gives_an_amount,
    many=True,
)
LIST_ROLES = (SPECIES, SPECIES_ID, SCORE, PRESENCE, CLUSTER)


def absences(table: Table) -> "pd.Series[bool]":
    """The rows that record a species as not there."""
    cells = table.text[[column.key for column in table.all(PRESENCE)]]
    return cells.map(lambda cell: bool(_ABSENT.fullmatch(cell))).any(axis="columns").astype(bool)
