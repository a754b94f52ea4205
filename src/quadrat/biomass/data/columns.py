"""What a header says about a column of masses. Where it leaves doubt, `dry_matter` looks at the values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from quadrat.biomass.data import words
from quadrat.biomass.data.targets import TOTAL
from quadrat.biomass.data.units import Unit
from quadrat.io.tables.cells import as_text
from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import Fit, Role

# Each unit of a header, as one of a model's two units and the factor that leads there.
_UNITS: dict[str, tuple[Unit, float]] = {
    "g": ("g", 1),
    "mg": ("g", 0.001),
    "kg": ("g", 1000),
    "oz": ("g", 28.3495),
    "lb": ("g", 453.592),
    "kg_ha": ("kg_ha", 1),
    "t_ha": ("kg_ha", 1000),
    "dt_ha": ("kg_ha", 100),
    "g_m2": ("kg_ha", 10),
    "kg_m2": ("kg_ha", 10_000),
    "lb_ac": ("kg_ha", 1.12085),
}
_NO_NAME = words.DRY | words.FRESH | words.MASS | words.FILLER | words.WHOLE
_ABOUT_CONTAINER = words.CONTAINERS | words.WITH_CONTAINER | words.WITHOUT_CONTAINER


class Kind(Enum):
    CUT = auto()  # the cut, or a part of it
    SUBSAMPLE = auto()
    CONTAINER = auto()
    OTHER = auto()  # a mass, but surely none of the cut


@dataclass(frozen=True)
class MassHeader:
    kind: Kind
    name: str  # of the component, or "total"
    unit: Unit | None
    factor: float  # from the header's unit to `unit`
    is_fresh: bool
    says_dry: bool
    with_container: bool | None  # None where the header does not say
    may_be_a_part: bool  # though it reads as a total

    @classmethod
    def of(cls, column: Column, table: Sequence[Column] = ()) -> MassHeader | None:
        """None for a column that is not about mass."""
        said = _without_form_prefix(column, table)
        found = set(said)
        is_one_name = len(said) == 1 and (said[0] == TOTAL or words.is_plant(said[0]))
        speaks_of_mass = (
            is_one_name or found & (words.DRY | words.FRESH | words.MASS) or _is_weighed_aid(column)
        )
        if column.unit not in _UNITS and (column.unit or not speaks_of_mass or found & words.OTHER_MEASURES):
            return None

        unit, factor = _UNITS.get(column.unit, (None, 1))
        name = [word for word in said if word not in _NO_NAME]
        kind, with_container = _kind(said, name, unit), None
        if kind == Kind.SUBSAMPLE:
            name = [word for word in name if word not in words.SUBSAMPLE]
        if kind != Kind.CONTAINER and found & {"gross", "net", *words.CONTAINERS}:
            with_container = not found & words.WITHOUT_CONTAINER
            name = [word for word in name if word not in _ABOUT_CONTAINER]
        with_unit = found | set((column.alias or column.key).split("_"))  # for the DM of kg DM/ha
        is_fresh = bool(found & words.FRESH)
        return cls(
            kind=kind,
            name="_".join(name) or TOTAL,
            unit=unit,
            factor=factor,
            is_fresh=is_fresh,
            says_dry=not is_fresh and bool(with_unit & {"gdm", *words.DRY}),
            with_container=with_container,
            may_be_a_part=not name and bool(found & words.COLLECTIVES) and not found & words.TOTALS,
        )

    @property
    def is_surely_a_part(self) -> bool:
        name = self.name.split("_")
        return any(map(words.is_plant, name)) and not words.NOT_CUT & set(name)


def _is_weighed_aid(column: Column) -> bool:
    """A bare 'Bag' or 'Subsample' may be its number. It is its mass if it has decimals, or is a tare."""
    if not column.words or not set(column.words) <= words.CONTAINERS | words.SUBSAMPLE:
        return False
    has_decimals = any(re.fullmatch(r"\d+[.,]\d+", as_text(cell)) for cell in column.values)
    is_large = column.mostly(lambda cell: re.fullmatch(r"\d{3,}|[5-9]\d", as_text(cell)))
    return has_decimals or column.has_word("tare") or (is_large and column.has_word(*words.SUBSAMPLE))


def _kind(said: list[str], name: list[str], unit: Unit | None) -> Kind:
    """`name` is what the header says beyond that it is a mass."""
    found, figures = set(said), words.ESTIMATES if unit == "g" else words.ESTIMATES | words.PADDOCK_FIGURES
    if name and (name[0] == "input" or name[-1] in words.STATISTICS):
        return Kind.OTHER
    if figures & found and set(name) <= figures | words.QUALIFIERS:
        return Kind.OTHER
    if found & words.CONTAINERS and found <= {"empty", "paper", "of", *words.CONTAINERS, *words.MASS}:
        return Kind.CONTAINER
    is_plants_name = "sub" in found and "sample" not in found and name != ["sub"]  # as in sub clover
    return Kind.SUBSAMPLE if found & words.SUBSAMPLE and not is_plants_name else Kind.CUT


def _without_form_prefix(column: Column, table: Sequence[Column]) -> list[str]:
    """Survey forms put their groups before a name, as in `cut-total_g`. 'Fresh-weight' is no such thing."""
    said, leaf = list(column.words), list(column.leaf.words)
    prefix = said[: len(said) - len(leaf)]
    is_shared = any(other.key != column.key and list(other.words[:1]) == prefix[:1] for other in table)
    if not prefix or not (is_shared or TOTAL in leaf):
        return said
    telling = words.DRY | words.FRESH | words.SUBSAMPLE | words.CONTAINERS | words.NOT_CUT
    return [word for word in prefix if word in telling or words.is_plant(word)] + leaf


def is_cut_mass(key: str) -> bool:
    """Whether a column that passes through to results could be taken for one of them."""
    header = MassHeader.of(Column(key, key))
    return bool(header and header.unit and header.kind == Kind.CUT)


def _mass(column: Column, table: Sequence[Column]) -> Fit:
    if not (header := MassHeader.of(column, table)) or not column.values:
        return Fit.NO
    if header.unit:
        return Fit.SURE
    has_amounts = column.mostly(lambda cell: as_text(cell).lstrip("-<.")[:1].isdigit())
    return Fit.WEAK if has_amounts and not column.holds_dates else Fit.NO


def dry_share_of(column: Column) -> str | None:
    """Which mass a column of dry matter or moisture percentages is about."""
    about = words.DRY_SHARES | words.WET_SHARES
    is_share = column.unit in ("percent", "g_kg") or column.has_word("moisture", *words.SHARES)
    is_share = is_share or (not column.unit and column.mostly(lambda cell: as_text(cell).endswith("%")))
    if not (is_share and column.has_word(*about)) or column.has_word(*words.OTHER_SHARES):
        return None
    plain = about | words.SHARES | words.SUBSAMPLE | _NO_NAME
    return "_".join(word for word in column.leaf.words if word not in plain) or TOTAL


def _dry_share(column: Column, _: Sequence[Column]) -> Fit:
    return Fit.SURE if column.values and dry_share_of(column) else Fit.NO


MASS = Role("mass", rule=_mass, many=True)
DM_PERCENT = Role("dm_percent", rule=_dry_share, many=True)
