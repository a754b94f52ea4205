"""A table's masses as targets that add up."""

import pandas as pd

from quadrat.biomass.data.dry_matter import rounding
from quadrat.biomass.data.masses import MassTable
from quadrat.biomass.data.targets import CSIRO, TOTAL, Targets
from quadrat.biomass.data.units import UNIT_LABELS, frame_label
from quadrat.errors import QuadratError

_REMAINDER = "other"
_MOST_KG_HA = 100_000


def read_labels(given: MassTable) -> tuple[Targets, pd.DataFrame]:
    """The targets that the masses amount to, and a row of them for each photo, in the model's grams."""
    _check_weighed(given)
    units = given.units
    grams = given.in_unit(units.labelled_in) / units.factors[units.labelled_in]
    _check_possible(given)
    if lost := set(given.cells["name"]) - set(grams.columns):
        raise QuadratError(
            f"{given.table.name} has {min(lost)} in kg/ha and other weights in g. Give the frame's size."
        )
    _check_units_agree(given)
    grams = _split_gdm(given, grams)
    targets = _targets(grams)
    masses = grams.reindex(columns=targets.names)
    _check_sums(given, targets, masses.where(masses >= 0))
    return targets, pd.DataFrame(targets.complete(masses.to_numpy()), masses.index, targets.names)


def _check_weighed(given: MassTable) -> None:
    """A model that is scored or calibrated on its own estimates would seem to make no error."""
    table = given.table
    if table.is_results and any(key.startswith("visit_sd_") for key in table.columns):
        raise QuadratError(
            f"{table.name} holds Quadrat's estimates, not weighed cuts. Give the table of cuts, "
            "and copy the columns x1 to y4 into it if you have corrected them."
        )


def _check_possible(given: MassTable) -> None:
    heaviest = {"kg_ha": _MOST_KG_HA, "g": _MOST_KG_HA / given.units.factors.get("kg_ha", 1)}
    for cell in given.cells.to_dict("records"):
        if cell["value"] < 0:
            given.table.complain(cell["row"], cell["column"], "a weight cannot be negative")
        elif cell["value"] > heaviest[cell["unit"]]:
            stated = f"{cell['value']:g} {UNIT_LABELS[cell['unit']]}"
            problem = f"{stated} is more than any sward: check its unit and decimal mark"
            given.table.complain(cell["row"], cell["column"], problem)


def _check_units_agree(given: MassTable) -> None:
    if not given.frame:
        return
    grams, factor = given.in_unit("g"), given.units.factors["kg_ha"]
    for cell in given.cells[given.cells["unit"] == "kg_ha"].to_dict("records"):
        weighed = grams[cell["name"]][cell["photo"]]
        if not cell["fresh"] and abs(cell["value"] / factor - weighed) > rounding(weighed):
            problem = f"{weighed:g} g in a {frame_label(given.frame)} frame is {weighed * factor:.0f} kg/ha"
            given.table.complain(cell["row"], cell["column"], problem)


def _split_gdm(given: MassTable, grams: pd.DataFrame) -> pd.DataFrame:
    """Green dry matter is green plus clover, so with one of those it gives the other."""
    for known, missing in [("green", "clover"), ("clover", "green")]:
        if "gdm" in grams and known in grams and missing not in grams:
            rest = grams["gdm"] - grams[known]
            for photo in grams.index[rest < -rounding(grams["gdm"])]:
                given.complain(photo, "gdm", f"gdm is less than {known}, which is part of it")
            return grams.assign(**{missing: rest.clip(lower=0)})
    return grams


def _targets(grams: pd.DataFrame) -> Targets:
    sums = (TOTAL, "gdm") if "green" in grams else (TOTAL,)
    parts = [name for name in grams.columns if name not in sums]
    if TOTAL not in grams and len(parts) == 1:
        raise QuadratError(
            f"The only weight is '{parts[0]}'. If that is the whole cut, add --column total=HEADER."
        )
    if TOTAL in grams and parts and _REMAINDER not in parts:
        rest = (grams[TOTAL] - grams[parts].sum(axis="columns", skipna=False)).dropna()
        # Parts that mostly fall short of the total were never meant to make it up.
        if len(parts) == 1 or (rest > rounding(grams[TOTAL])[rest.index]).mean() > 0.5:
            parts.append("dead" if "gdm" in grams and "dead" not in grams else _REMAINDER)
    return Targets.of(parts)


def _check_sums(given: MassTable, targets: Targets, masses: pd.DataFrame) -> None:
    unit = given.units.labelled_in
    factor = given.units.factors[unit]
    identities = list(targets.sums.items())
    if targets == CSIRO:
        identities.append((TOTAL, ["gdm", "dead"]))
    reported: set[str] = set()
    for name, parts in identities:
        added = masses[parts].sum(axis="columns")
        excess, has_all_parts = added - masses[name], masses[parts].notna().all(axis="columns")
        is_wrong = excess.where(~has_all_parts, excess.abs()) > rounding(masses[name])
        for photo in masses.index[is_wrong & ~masses.index.isin(reported)]:
            known = " + ".join(masses.loc[[photo], parts].dropna(axis="columns").columns)
            stated = f"{masses[name][photo] * factor:.1f} {UNIT_LABELS[unit]}"
            given.complain(photo, name, f"{name} is {stated}, but {known} is {added[photo] * factor:.1f}")
            reported.add(photo)
