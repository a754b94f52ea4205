"""What a header, or a `target_name`, says about a weight."""

from dataclasses import dataclass

from quadrat.biomass.data.targets import TOTAL
from quadrat.biomass.data.units import Unit

_UNITS: dict[str, tuple[Unit, float]] = {
    **dict.fromkeys(["kg_ha", "kgdm_ha", "kgha"], ("kg_ha", 1)),
    "t_ha": ("kg_ha", 1000),
    "g_m2": ("kg_ha", 10),
    **dict.fromkeys(["g", "gm", "gr", "gram", "grams"], ("g", 1)),
    "kg": ("g", 1000),
}
_FILLER = {"dry", "dm", "matter", "weight", "wt", "mass", "biomass", "yield", "herbage", "per", "in", "net"}
_FRESH = {"fresh", "wet"}
_WHOLE = {TOTAL, "pasture", "cut", "sward"}
# Weights that are no part of the cut.
_OTHER_THINGS = {"input", "bag", "tare", "tray", "gross", "sub", "subsample", "seed", "rate", "lime", "urea"}
_OTHER_THINGS |= {"n", "p", "k", "nitrogen", "fertiliser", "fertilizer"}
_OTHER_THINGS |= {"plate", "meter", "rpm", "estimate", "estimated", "predicted", "target", "residual", "sd"}
# Names that can be added into a total on sight.
_PLANTS = {"green", "dead", "live", "brown", "senescent", "litter", "gdm", "leaf", "stem", "other", "crop"}
_PLANTS |= {"grass", "grasse", "legume", "weed", "forb", "herb", "broadleaf", "sedge", "moss", "clover"}
_PLANTS |= {"ryegrass", "fescue", "phalaris", "lucerne", "alfalfa", "plantain", "chicory"}


def is_plant(name: str) -> bool:
    return any(word in _PLANTS or word.removesuffix("s") in _PLANTS for word in name.split("_"))


def without_unit(key: str) -> str | None:
    """The weight that a header such as 'Total' or 'clover DM' names, though it gives no unit."""
    name = "_".join(word for word in key.split("_") if word not in _FILLER | _FRESH)
    return name if name == TOTAL or (is_plant(name) and "_" not in name) else None


@dataclass(frozen=True)
class Measure:
    name: str
    unit: Unit
    factor: float  # from the header's unit to `unit`
    fresh: bool

    @classmethod
    def named(cls, key: str) -> "Measure | None":
        words = [word for word in key.split("_") if word not in _FILLER]
        plain = "_".join(word for word in words if word not in _FRESH)
        for spelling, (unit, factor) in _UNITS.items():
            if plain == spelling or plain.endswith(f"_{spelling}"):
                rest = [
                    word for word in plain.removesuffix(spelling).split("_") if word and word not in _WHOLE
                ]
                name = TOTAL if not rest or (TOTAL in words and rest == ["sample"]) else "_".join(rest)
                return cls(name, unit, factor, fresh=bool(_FRESH & set(words)))
        return None

    @property
    def of_the_cut(self) -> bool:
        return not _OTHER_THINGS & set(self.name.split("_"))


def is_cut_weight(key: str) -> bool:
    return (measure := Measure.named(key)) is not None and measure.of_the_cut
