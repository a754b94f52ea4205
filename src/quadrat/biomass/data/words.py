"""The words of headers. A word that is not here never drops a column: it makes Quadrat ask."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DRY = _words("dry dm dw dwt odw dried oven drymatter kgdm gdw")
FRESH = _words("fresh wet fw fwt fm undried")
MASS = _words("weight weights wt wgt mass biomass yield herbage foo")
FILLER = _words("matter material per in on of the net measured weighed actual")

TOTALS = _words("total tot sum all whole bulk")
# Alone these name the whole cut, but beside 'weeds' they may name the rest of it.
COLLECTIVES = _words("pasture sward forage feed standing herbage sample")
WHOLE = TOTALS | COLLECTIVES | _words("cut cover offer quadrat frame harvest harvested aboveground agb")

SUBSAMPLE = _words("sub subsample subsamp ss aliquot grab")
CONTAINERS = _words("bag bags tare tray tin container envelope")
WITH_CONTAINER = _words("gross incl including plus with and")
WITHOUT_CONTAINER = _words("net excl excluding minus less without")

# Figures that come from no balance, and those that go with a paddock, per hectare.
STATISTICS = _words("low high sd se error")
ESTIMATES = _words("plate meter rpm estimate estimated predicted visual")
PADDOCK_FIGURES = _words("rate applied sown lime urea nitrogen fertiliser fertilizer fert n p k")
PADDOCK_FIGURES |= _words("target residual growth demand")
QUALIFIERS = _words("rising falling seed seeding sowing pre post grazing day daily")

# Names that are parts of a cut on sight. Any other has to be borne out by a total, or by the user.
PLANTS = _words("green dead live brown senescent litter gdm leaf leaves stem other crop")
PLANTS |= _words("grass grasses legume weed forb herb broadleaf sedge rush moss")
PLANTS |= _words("clover subclover medic lucerne alfalfa plantain chicory lotus vetch")
PLANTS |= _words("ryegrass fescue phalaris cocksfoot kikuyu timothy brome paspalum")
NOT_CUT = ESTIMATES | _words(
    "root roots seed soil dung pre post before after previous last rate residual target"
)

DRY_SHARES = _words("dm dmc dry drymatter ts ms solids")
WET_SHARES = _words("moisture water mc")
SHARES = _words("content fraction ratio dmc")
OTHER_SHARES = _words("cover bare ground soil slope humidity")
OTHER_SHARES |= _words("protein cp digestibility dmd omd domd ndf adf fibre fiber wsc ash n nitrogen")
# With no unit, these are no masses, whatever else the header says: 'Oven temp', 'Yield score'.
OTHER_MEASURES = _words("temp temperature time hours days score rank stage ph lai slope lux distance x y")


def is_plant(word: str) -> bool:
    singular = word.removesuffix("s")
    return word in PLANTS or singular in PLANTS or word.endswith(("weed", "weeds", "grass"))
