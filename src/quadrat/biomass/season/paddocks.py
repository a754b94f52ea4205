"""From photos to paddocks: each visit's mean, interval and composition, and its growth since the last."""

import re
from datetime import date

import numpy as np
import pandas as pd

from quadrat.biomass.corrections.intervals import COVERAGE, NORMAL_REACH
from quadrat.biomass.season.places import read_areas, read_grazing
from quadrat.errors import QuadratError
from quadrat.io.tables.table import Table
from quadrat.messages import count
from quadrat.run.groups import group_rows
from quadrat.run.rows import ROUGH, is_trusted

# A paddock is taken to have been grazed or cut if it lost more than this share of its mass.
# Smaller falls count as growth, since leaving out only the errors that go down would overstate it.
_GRAZED_FALL = 0.1
GRAZED, FELL, OTHER_MODEL = "grazed", "fell", "another model"


def unit_of(results: Table) -> str:
    if not results.find("total_g", "total_kg_ha"):
        raise QuadratError(f"{results.name} is not a table of biomass results.")
    return "kg_ha" if results.find("total_kg_ha") and results.columns["total_kg_ha"].values else "g"


def paddock_visits(results: Table, needs_areas: bool = False) -> pd.DataFrame:
    """A row per paddock and visit, oldest first. Photos whose status puts them in doubt stay out of means.

    Masses are in the results' unit: `total`, its `low` and `high` ends, and `shared`, the standard deviation
    of the error that the visit's photos have in common. `earlier` is the row that `growth` is measured from.
    """
    photos = _photos(results, needs_areas)
    if not photos["counts"].any():
        raise QuadratError(
            f"None of the {count(len(photos), 'photo')} can be used in a mean. "
            f"The first, {photos['photo'].iloc[0]}, has the status '{photos['status'].iloc[0]}'."
        )
    visits = _visits(photos).sort_values(["paddock", "when"], key=_in_natural_order, ignore_index=True)
    visits["area_ha"] = visits.groupby("paddock")["area_ha"].transform(lambda areas: areas.ffill().bfill())
    return _with_growth(visits, photos)


def paddock_table(visits: pd.DataFrame, unit: str) -> pd.DataFrame:
    """The layout of `--format paddocks`."""
    total, growth = f"total_{unit}", f"growth_{unit}_day"
    shares = [name for name in visits.columns if name.endswith("_percent")]
    figures = {
        total: visits["total"],
        f"{total}_low": visits["low"],
        f"{total}_high": visits["high"],
        **{name: visits[name] for name in shares},
        growth: visits["growth"],
        f"{growth}_low": visits["growth"] - visits["growth_reach"],
        f"{growth}_high": visits["growth"] + visits["growth_reach"],
    }
    about = visits[["paddock", "when", "photos", "left_out", "rough_photos", "area_ha"]]
    about = about.rename(columns={"when": "date"}).replace({"date": {"": np.nan}})
    return pd.concat([about, pd.DataFrame(figures).round(1), visits["growth_left_out"]], axis="columns")


def _photos(results: Table, needs_areas: bool) -> pd.DataFrame:
    unit = unit_of(results)
    masses = {"total": f"total_{unit}", "low": f"total_{unit}_low", "high": f"total_{unit}_high"}
    masses["shared"] = f"visit_sd_{unit}"
    for key in results.headers:
        is_estimate = key.endswith(f"_{unit}") and f"{key}_low" in results.headers
        if is_estimate and not key.startswith(("input_", "gdm_", "total_")):
            masses[f"part_{key.removesuffix(f'_{unit}')}"] = key
    visits = group_rows(results)
    models = results.text["model"] if "model" in results.headers else pd.Series("", results.rows)
    photos = pd.DataFrame(
        {
            "photo": results.text["photo"],
            "status": results.text["status"],
            "digest": [label.rpartition(" ")[2] for label in models],
            "paddock": [visit.group for visit in visits],
            "when": [visit.when for visit in visits],
            "day": pd.to_datetime(pd.Series([visit.day for visit in visits], results.rows)),
            "area_ha": read_areas(results, needs_areas),
            "grazing": pd.Series(read_grazing(results), results.rows, object),
            **{name: results.optional_numbers(key) for name, key in masses.items()},
        }
    )
    results.check()
    # Two tables of one history may overlap.
    is_repeat = photos.duplicated(["photo", "paddock", "when", "total", "digest"]) & (photos["digest"] != "")
    return photos.assign(counts=photos["status"].map(is_trusted) & photos["total"].notna() & ~is_repeat)


def _visits(photos: pd.DataFrame) -> pd.DataFrame:
    from scipy.special import stdtrit

    visit = photos.groupby(["paddock", "when"], sort=False).ngroup()
    first = photos[~visit.duplicated()].reset_index(drop=True)
    parts = [name for name in photos.columns if name.startswith("part_")]
    counts = photos["counts"]
    used = photos[["total", "low", "high", "shared", *parts]].astype(float).where(counts).groupby(visit)
    means, number = used.mean(), counts.groupby(visit).sum()

    # More photos average out the sward's patchiness and their own errors, but not what they share.
    own_error = ((means["high"] - means["low"]) / 2 / NORMAL_REACH) ** 2 - means["shared"] ** 2
    variance = used["total"].var().clip(lower=own_error)
    sampling = stdtrit(number + 1, (1 + COVERAGE) / 2) * np.sqrt(variance / number)
    reach = np.hypot(NORMAL_REACH * means["shared"], sampling)

    areas = photos["area_ha"].astype(float).groupby(visit).agg(["first", "min", "max"])
    for row in areas.index[areas["max"] > 1.01 * areas["min"]]:
        sizes = f"{areas['min'][row]:g} and {areas['max'][row]:g} ha"
        raise QuadratError(f"Paddock '{first['paddock'][row]}' has two areas: {sizes}.")
    digests = photos["digest"][counts].groupby(visit).agg(lambda names: " ".join(sorted(set(names))))
    shares = 100 * means[parts].div(means["total"].replace(0, np.nan), axis="index")
    return first[["paddock", "when", "day"]].assign(
        photos=number,
        left_out=(~counts).groupby(visit).sum(),
        rough_photos=(counts & photos["status"].str.startswith(ROUGH)).groupby(visit).sum(),
        area_ha=areas["first"],
        digest=digests.reindex(first.index, fill_value=""),
        total=means["total"],
        low=means["low"].mask(number > 1, np.maximum(0, means["total"] - reach)),
        high=means["high"].mask(number > 1, means["total"] + reach),
        shared=means["shared"],
        **{f"{name.removeprefix('part_')}_percent": shares[name] for name in parts},
    )


def _with_growth(visits: pd.DataFrame, photos: pd.DataFrame) -> pd.DataFrame:
    visits = visits.assign(day=pd.to_datetime(visits["day"]), reach=(visits["high"] - visits["low"]) / 2)
    known = visits.dropna(subset=["total", "day"])
    visits["earlier"] = known.index.to_series().groupby(known["paddock"]).shift()
    earlier = visits.reindex(visits["earlier"]).set_axis(visits.index)
    visits["days"] = (visits["day"] - earlier["day"]).dt.days

    visits["growth_left_out"] = ""
    stated = dict(list(photos.dropna(subset="grazing").groupby("paddock")))
    for row in visits.index[visits["earlier"].notna()]:
        now, before = visits.loc[row], earlier.loc[row]
        was_grazed = _was_grazed(stated.get(now["paddock"], photos[:0]), before["day"], now["day"])
        if was_grazed:
            visits.loc[row, "growth_left_out"] = GRAZED
        elif now["digest"] and before["digest"] and now["digest"] != before["digest"]:
            visits.loc[row, "growth_left_out"] = OTHER_MODEL
        elif was_grazed is None and now["total"] < (1 - _GRAZED_FALL) * before["total"]:
            visits.loc[row, "growth_left_out"] = FELL
    days = visits["days"].where(visits["growth_left_out"] == "")
    return visits.assign(
        growth=(visits["total"] - earlier["total"]) / days,
        growth_reach=np.hypot(visits["reach"], earlier["reach"]) / days,
    )


def _was_grazed(photos: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> bool | None:
    """Between two visits, by what the rows of one paddock state. None if they do not say."""
    answers = []
    for visit_day, grazing in zip(photos["day"], photos["grazing"], strict=True):
        if isinstance(grazing, date):
            answers += [True] if start <= pd.Timestamp(grazing) < end else []
        elif start < visit_day <= end:
            answers.append(grazing)
    return any(answers) if answers else None


def _in_natural_order(names: pd.Series[str]) -> pd.Series[str]:
    """Paddock 2 comes before paddock 10."""
    return names.map(lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()))
