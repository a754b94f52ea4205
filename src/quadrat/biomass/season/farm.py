"""From paddocks to the farm: each walk's cover by area, its growth, and the days of feed that it holds."""

from typing import Any

import numpy as np
import pandas as pd

from quadrat.biomass.corrections.intervals import NORMAL_REACH
from quadrat.biomass.season.budget import Budget
from quadrat.errors import QuadratError
from quadrat.messages import count, some
from quadrat.run.groups import NO_PADDOCK

GROWTH_WEEKS = 4
_LONGEST_WALK = pd.Timedelta(days=2)  # from its first day to its last
_HOW_TO_GIVE_AREAS = "Add a column area_ha, or give --polygons."


def farm_table(visits: pd.DataFrame, budget: Budget) -> pd.DataFrame:
    """The layout of `--format farm`, from `paddock_visits` in kg/ha: a row per walk."""
    visits = visits.assign(walk=walk_numbers(visits))
    measured = on_the_farm(visits)
    lacking = list(dict.fromkeys(measured["paddock"][measured["area_ha"].isna()]))
    has_areas = not lacking
    if lacking and measured["area_ha"].notna().any():
        raise QuadratError(f"The area of {some(lacking)} is not known. {_HOW_TO_GIVE_AREAS}")
    if lacking and budget.demand:
        raise QuadratError(f"Days of feed need each paddock's area. {_HOW_TO_GIVE_AREAS}")
    measured = measured.assign(share=measured["area_ha"] if has_areas else 1.0)

    rows = []
    for number, walk in measured.groupby("walk"):
        cover = _estimate(measured, walk["share"] / walk["share"].sum()).clip(0)
        grown = walk.dropna(subset="growth")
        start = walk["day"].max() - pd.Timedelta(weeks=GROWTH_WEEKS)
        lately = measured[(measured["day"] > start) & (measured["walk"] <= number)].dropna(subset="growth")
        over_walk = _growth(measured, grown, grown["share"] / grown["days"] / grown["share"].sum())
        over_weeks = _growth(measured, lately, lately["share"] / (lately["share"] * lately["days"]).sum())
        area = walk["area_ha"].sum(skipna=False)
        feed_days = (cover - budget.residual).clip(0) * area / (budget.demand or np.nan)
        everything = visits[visits["walk"] == number]
        rows.append(
            {
                "date": walk["when"].max() or np.nan,
                "paddocks": len(walk),
                "photos": walk["photos"].sum(),
                "area_ha": round(area, 2),
                **_with_ends("total_kg_ha", cover),
                **_with_ends("growth_kg_ha_day", over_walk),
                **_with_ends("growth_weeks_kg_ha_day", over_weeks),
                **_with_ends("days_of_feed", feed_days),
                "note": "; ".join(_notes(walk, everything, measured[measured["walk"] <= number], budget)),
            }
        )
    return pd.DataFrame(rows)


def on_the_farm(visits: pd.DataFrame) -> pd.DataFrame:
    """The visits that have a mean, without the photos that lie outside every paddock."""
    measured = visits.dropna(subset="total")
    in_paddocks = measured[measured["paddock"] != NO_PADDOCK]
    return in_paddocks if len(in_paddocks) else measured


def walk_numbers(visits: pd.DataFrame) -> pd.Series[int]:
    """A walk may take a few days, but it visits no paddock twice. Visits with no day come first."""
    numbers, number = pd.Series(0, visits.index), -1
    first_day, walked = pd.NaT, set[str]()
    for _, day in visits.sort_values("day", na_position="first", kind="stable").groupby("when", sort=False):
        paddocks = set(day["paddock"]) - {NO_PADDOCK}
        if not day["day"].iloc[0] - first_day <= _LONGEST_WALK or paddocks & walked:
            number, first_day, walked = number + 1, day["day"].iloc[0], set()
        numbers[day.index] = number
        walked |= paddocks
    return numbers


def _estimate(visits: pd.DataFrame, factors: pd.Series[float]) -> np.ndarray:
    """A sum of the visits' means, each times its factor, with the ends of its interval.

    The paddocks of one walk have their shared error in common, so only the rest averages out.
    """
    visits = visits.loc[factors.index]
    shared = NORMAL_REACH * visits["shared"].fillna(0)
    by_walk = (factors * shared).groupby(visits["walk"]).sum()
    separate = factors**2 * (visits["reach"] ** 2 - shared**2).clip(lower=0)
    reach = np.sqrt((by_walk**2).sum() + separate.sum(skipna=False))
    value = (factors * visits["total"]).sum()
    return np.array([value, value - reach, value + reach])


def _growth(visits: pd.DataFrame, ends: pd.DataFrame, factors: pd.Series[float]) -> np.ndarray:
    """The same for the gains that lead up to the visits `ends`."""
    if ends.empty:
        return np.full(3, np.nan)
    starts = -factors.set_axis(ends["earlier"].astype(int))
    return _estimate(visits, pd.concat([factors, starts]).groupby(level=0).sum())


def _with_ends(name: str, values: np.ndarray) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values.round(1), strict=True))


def _notes(walk: pd.DataFrame, everything: pd.DataFrame, so_far: pd.DataFrame, budget: Budget) -> list[str]:
    """Whatever qualifies the walk's figures."""
    notes = []
    if walk["area_ha"].isna().any() and len(walk) > 1:
        notes.append("no areas are given, so every paddock counts alike")
    if missed := sorted({*so_far["paddock"], *everything["paddock"]} - {*walk["paddock"], NO_PADDOCK}):
        notes.append(f"not measured: {some(missed)}")
    if unused := everything[["photos", "left_out"]].to_numpy().sum() - walk["photos"].sum():
        notes.append(f"{count(unused, 'photo')} left out")
    if rough := walk["rough_photos"].sum():
        notes.append(f"{count(rough, 'photo')} of unknown scale")
    for reason, paddocks in walk[walk["growth_left_out"] != ""].groupby("growth_left_out")["paddock"]:
        notes.append(f"not in growth ({reason}): {some(paddocks.tolist())}")
    if budget.demand and not budget.target:
        notes.append(f"no target is given, so feed is counted down to {budget.residual:.0f} kg/ha")
    return notes
