"""What a header says about a column of masses. Where it leaves doubt, `dry_matter` looks at the values."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from quadrat.biomass.data.targets import TOTAL
from quadrat.biomass.data.units import Unit
from quadrat.io.cells import as_text
from quadrat.io.columns import Column
from quadrat.io.roles import Fit, Role

# Each unit of a header, as one of a model's two units and the factor that leads there.
_UNITS: dict[str, tuple[Unit, float]] = {
    "g": ("g", 1),
    "mg": ("g", 0.001),
    "kg": ("g", 1000),
    "oz": ("g", 28.3495),
    "lb": ("g", 453.592),
    "kg_ha": ("kg_ha", 1),
    "t_ha": ("kg_ha", 1000),
    "g_m2": ("kg_ha", 10),
    "kg_m2": ("kg_ha", 10_000),
    "lb_ac": ("kg_ha", 1.12085),
}
_DRY = {"dry", "dm", "dw", "dwt", "odw", "dried", "oven", "drymatter", "kgdm", "gdw"}
_FRESH = {"fresh", "wet", "fw", "fwt", "fm", "undried"}
_MASS = {"weight", "weights", "wt", "wgt", "mass", "biomass", "yield", "herbage", "foo"}
_FILLER = {"matter", "material", "per", "in", "of", "the", "net", "measured", "weighed", "actual"}
_WHOLE = {TOTAL, "tot", "sum", "all", "whole", "bulk", "pasture", "cut", "sward", "cover", "forage", "feed"}
_WHOLE |= {
    "quadrat",
    "frame",
    "sample",
    "harvest",
    "harvested",
    "standing",
    "aboveground",
    "agb",
    "offer",
    "on",
}
_SUBSAMPLE = {"subsample", "subsamp", "ss", "aliquot", "grab"}
_CONTAINERS = {"bag", "bags", "tare", "tray", "tin", "container", "envelope"}
_WITH_CONTAINER = {"gross", "incl", "including", "plus", "with", "and"}
_WITHOUT_CONTAINER = {"net", "excl", "excluding", "minus", "less", "without"}
# What was put on the paddock, and figures that come from no balance.
_INPUTS = {
    "rate",
    "applied",
    "sown",
    "lime",
    "urea",
    "nitrogen",
    "fertiliser",
    "fertilizer",
    "fert",
    "n",
    "p",
    "k",
}
_FIGURES = {"plate", "meter", "rpm", "estimate", "estimated", "predicted", "visual", "target", "residual"}
_FIGURES |= {"input", "low", "high", "sd", "se", "error", "growth", "demand"}
# Names that are parts of a cut on sight. Any other has to be borne out by a total, or by the user.
_PLANTS = {"green", "dead", "live", "brown", "senescent", "litter", "gdm", "leaf", "leaves", "stem", "other"}
_PLANTS |= {
    "grass",
    "grasses",
    "legume",
    "weed",
    "forb",
    "herb",
    "broadleaf",
    "sedge",
    "rush",
    "moss",
    "crop",
}
_PLANTS |= {"clover", "subclover", "medic", "lucerne", "alfalfa", "plantain", "chicory", "lotus", "vetch"}
_PLANTS |= {"ryegrass", "fescue", "phalaris", "cocksfoot", "kikuyu", "timothy", "brome", "paspalum"}
_NOT_CUT = {"root", "roots", "seed", "soil", "dung", "pre", "post", "before", "after", "previous", "last"}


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

    @classmethod
    def of(cls, column: Column, table: Sequence[Column] = ()) -> "MassHeader | None":
        """None for a column that is not about mass."""
        words = _without_form_prefix(column, table)
        found = set(words)
        rest = [word for word in words if word not in _DRY | _FRESH | _MASS | _FILLER | _WHOLE]
        speaks_of_mass = (
            found & (_DRY | _FRESH | _MASS) or words == [TOTAL] or (len(words) == 1 and is_plant(words[0]))
        )
        if column.unit not in _UNITS and (column.unit or not speaks_of_mass):
            return None

        kind, with_container = Kind.CUT, None
        names_contents = len(found - _MASS - _CONTAINERS - {"empty", "paper", "of"}) > 0
        if found & _FIGURES or (found & _INPUTS and not any(map(is_plant, words))) or {"rate"} <= found:
            kind = Kind.OTHER
        elif found & _CONTAINERS and not names_contents:
            kind = Kind.CONTAINER
        elif found & _SUBSAMPLE or rest == ["sub"] or {"sub", "sample"} <= found:
            kind = Kind.SUBSAMPLE
            rest = [word for word in rest if word not in {"sub", *_SUBSAMPLE}]
        if kind != Kind.CONTAINER and found & {"gross", "net", *_CONTAINERS}:
            with_container = not found & _WITHOUT_CONTAINER
            rest = [word for word in rest if word not in _CONTAINERS | _WITH_CONTAINER | _WITHOUT_CONTAINER]
        unit, factor = _UNITS.get(column.unit, (None, 1))
        spelt = set((column.alias or column.key).split("_"))  # with the DM of kg DM/ha
        return cls(
            kind=kind,
            name="_".join(rest) or TOTAL,
            unit=unit,
            factor=factor,
            is_fresh=bool(found & _FRESH),
            says_dry=not found & _FRESH and (bool((found | spelt) & _DRY) or rest == ["gdm"]),
            with_container=with_container,
        )

    @property
    def is_surely_a_part(self) -> bool:
        words = self.name.split("_")
        return any(map(is_plant, words)) and not _NOT_CUT & set(words)


def is_plant(word: str) -> bool:
    return word in _PLANTS or word.removesuffix("s") in _PLANTS


def _without_form_prefix(column: Column, table: Sequence[Column]) -> list[str]:
    """Survey forms put their groups before a name, as in `cut-total_g`. 'Fresh-weight' is no such thing."""
    words, leaf = list(column.words), list(column.leaf.words)
    prefix = words[: len(words) - len(leaf)]
    is_shared = any(other.key != column.key and list(other.words[:1]) == prefix[:1] for other in table)
    if not prefix or not (is_shared or TOTAL in leaf):
        return words
    telling = _DRY | _FRESH | _SUBSAMPLE | _CONTAINERS | _FIGURES | {"sub"}
    return [word for word in prefix if word in telling or is_plant(word)] + leaf


def is_cut_mass(key: str) -> bool:
    """Whether a column that passes through to results could be taken for one of them."""
    header = MassHeader.of(Column(key, key))
    return bool(header and header.unit and header.kind == Kind.CUT)


def _mass(column: Column, table: Sequence[Column]) -> Fit:
    has_amounts = (
        column.mostly(lambda cell: as_text(cell).lstrip("-<.")[:1].isdigit()) and not column.holds_dates
    )
    header = MassHeader.of(column, table)
    if not header or not (has_amounts or (header.unit and column.values)):
        return Fit.NO
    return Fit.SURE if header.unit else Fit.WEAK


def dry_share_of(column: Column) -> str | None:
    """Which mass a column of dry matter or moisture percentages is about."""
    about = {"dm", "dry", "drymatter", "moisture", "water"}
    is_share = column.unit == "percent" or column.has_word("content", "moisture", "fraction", "ratio")
    is_share = is_share or (not column.unit and column.mostly(lambda cell: as_text(cell).endswith("%")))
    if not (is_share and column.has_word(*about)) or column.has_word("soil", "digestibility", "protein"):
        return None
    plain = about | _FILLER | _WHOLE | _SUBSAMPLE | {"content", "fraction", "ratio", "oven", "lab"}
    return "_".join(word for word in column.leaf.words if word not in plain) or TOTAL


def _dry_share(column: Column, _: Sequence[Column]) -> Fit:
    return Fit.SURE if column.values and dry_share_of(column) else Fit.NO


MASS = Role("mass", rule=_mass, many=True)
DM_PERCENT = Role("dm_percent", rule=_dry_share, many=True)
