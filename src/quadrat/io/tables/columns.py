"""One column of a table: what its header says, and what kind of values it holds."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from quadrat.io.tables.cells import Cell, is_blank, looks_like_number
from quadrat.io.tables.dates import looks_like_date

# Each unit, and its spellings in a key. Longer units come first, as kg/ha holds both kg and ha.
_DRY = r"(?:_?(?:of_)?(?:dm|dw|ms|ts|dry_matter))?(?:_per)?_?"
_UNITS = {
    "kg_ha": rf"(?:kgs?|kilograms?){_DRY}(?:ha|hectare)",
    "t_ha": rf"(?:t|tonnes?|mg){_DRY}(?:ha|hectare)",  # Mg, the megagram
    "dt_ha": rf"(?:dt|q){_DRY}(?:ha|hectare)",
    "g_kg": rf"g{_DRY}kg(?:_1)?",
    "g_m2": rf"(?:g|grams?){_DRY}(?:m2|sqm|sq_m)",
    "kg_m2": rf"kg{_DRY}(?:m2|sqm|sq_m)",
    "nutrient_ha": r"kgs?_[npks](?:_per)?_ha",
    "mj_kg": r"mj(?:_?me)?(?:_per)?_?kg(?:_?dm)?",
    "lb_ac": rf"lbs?{_DRY}(?:ac|acres?|a)",
    "percent": "percent|pct|percentage|perc",
    "g": "g|gm|gms|gr|grams?",
    "kg": "kgs?|kilograms?",
    "mg": "mg",
    "lb": "lbs?",
    "oz": "oz",
    "cm": "cm",
    "mm": "mm",
    "m2": "m2|sqm|sq_m",
    "ha": "ha|hectares?",
    "ac": "ac|acres?",
    "m": "m$|metres?|meters",
    "in": "(?<!day_)(?<!date_)(?<!time_)in$|inch|inches",
    "px": "px|pixels",
}
_UNITS_IN_CELLS = {"g", "kg", "kg_ha", "t_ha", "percent"}  # 10m and 20m may be the names of plots
_SAMPLE = 200  # distinct values, which are plenty to tell what a column holds


def column_key(header: str) -> str:
    """The spelling that headers are compared in: 'Total (kg/ha) ' and 'total kg ha-1' are 'total_kg_ha'."""
    text = unicodedata.normalize("NFKC", header).lower().replace("%", " percent ")
    text = re.sub(r"(?<![a-z])ha\^?[-−–]1", "ha", text)
    text = re.sub(r"(?<![a-z])m(\^?[-−–]|\^)2", "m2", text)
    return re.sub(r"[\W_]+", "_", text).strip("_")


@dataclass(frozen=True)
class Name:
    """A header taken apart: 'Sub clover (kg DM/ha)' has the words sub and clover, and the unit kg_ha."""

    words: tuple[str, ...]
    unit: str  # a key of _UNITS, or empty

    @classmethod
    def of(cls, header: str) -> Name:
        key = column_key(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header))  # SubmissionDate
        for unit, spellings in _UNITS.items():
            rest, found = re.subn(rf"(?:^|_)(?:{spellings})(?=_|$)", "", key)
            if found:
                return cls(tuple(filter(None, rest.split("_"))), unit)
        return cls(tuple(filter(None, key.split("_"))), "")

    @property
    def text(self) -> str:
        return "_".join(self.words)


@dataclass(frozen=True, eq=False)
class Column:
    key: str  # finds it in its table
    header: str  # as typed
    cells: tuple[Cell, ...] = ()
    alias: str = ""  # the header that `--column total_g=Weight` reads it under

    @cached_property
    def name(self) -> Name:
        name = Name.of(self.alias or self.header)
        return Name(name.words, name.unit or Name.of(self.header).unit or self._unit_in_cells())

    def _unit_in_cells(self) -> str:
        """A unit of mass, or percent, that every cell is typed with."""
        texts = [str(value) for value in self.values[:_SAMPLE]]
        if not all(map(looks_like_number, texts)):
            return ""
        units = {Name.of(text.lstrip("0123456789.,' ")).unit for text in texts}
        return units.pop() if len(units) == 1 and units <= _UNITS_IN_CELLS else ""

    @cached_property
    def leaf(self) -> Name:
        """Its name without the groups that survey forms put in front, as in `visit-cut-total_g`."""
        prefix = re.match(r"(?:\w+[-/:])+(?=[^\W\d]\S*$)", self.header)
        if self.alias or not prefix:
            return self.name
        leaf = Name.of(self.header[prefix.end() :])
        return (
            Name(leaf.words, self.unit)
            if leaf.words and leaf.unit == Name.of(self.header).unit
            else self.name
        )

    @property
    def words(self) -> tuple[str, ...]:
        return self.name.words

    @property
    def unit(self) -> str:
        return self.name.unit

    def has_word(self, *words: str) -> bool:
        return any(word in self.words for word in words)

    @cached_property
    def values(self) -> list[Any]:
        """Its distinct values, without blanks."""
        return [cell for cell in dict.fromkeys(self.cells) if not is_blank(cell)]

    def mostly(self, test: Callable[[Any], object]) -> bool:
        """Whether most values pass. A slip in one cell must not change what a column is."""
        sample = self.values[:_SAMPLE]
        return bool(sample) and 2 * sum(bool(test(value)) for value in sample) >= len(sample)

    @cached_property
    def holds_numbers(self) -> bool:
        return self.mostly(looks_like_number)

    @cached_property
    def holds_dates(self) -> bool:
        return self.mostly(looks_like_date)
