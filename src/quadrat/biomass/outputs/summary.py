"""From photos to paddocks: each visit's mean, interval and composition, and growth since the last."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from quadrat.biomass.corrections.intervals import COVERAGE, NORMAL_REACH
from quadrat.errors import QuadratError
from quadrat.io import cells
from quadrat.io.polygons import Polygons
from quadrat.io.table import Table, column_key
from quadrat.messages import log
from quadrat.run.rows import is_trusted
from quadrat.run.sources import Entry
from quadrat.run.visits import DATE_COLUMNS

_ENDINGS = ("", "_name", "_id", "_no", "_number", "_code")
PADDOCK_COLUMNS = tuple(word + ending for word in ("paddock", "field", "plot") for ending in _ENDINGS)
_FARM_COLUMNS = tuple(word + ending for word in ("farm", "property") for ending in _ENDINGS)
_ALL, NO_PADDOCK = "all photos", "no paddock"
_LIKE_A_DATE = re.compile(r"\d{1,4}[-_. ](\d\d?|[A-Za-z]{3,9})[-_. ]\d{1,4}|20\d{6}")


def in_paddocks(
    entries: Sequence[Entry], positions: Sequence[tuple[float, float] | None], polygons: Polygons
) -> list[Entry]:
    """With the name of the smallest polygon around each, unless the table already names its paddock."""
    import shapely

    fields = {column_key(str(name)): name for name in polygons.columns}
    field = next((fields[key] for key in (*PADDOCK_COLUMNS, "name", *fields) if key in fields), None)
    shapes, named = polygons.shapes.to_crs("EPSG:4326").to_numpy(), []
    tree = shapely.STRtree(shapes)
    for entry, position in zip(entries, positions, strict=True):
        around = tree.query(shapely.Point(position[::-1]), "intersects") if position else []
        number = min(around, key=lambda n: shapes[n].area, default=None)
        name = (
            ""
            if number is None
            else str(number + 1 if field is None else polygons.columns[field].iloc[number])
        )
        header = next(
            (
                own
                for own in entry.columns
                if column_key(own).startswith("paddock") and column_key(own) in PADDOCK_COLUMNS
            ),
            "paddock",
        )
        named.append(replace(entry, columns=entry.columns | {header: entry.columns.get(header) or name}))
    return named


def unit_of(results: Table) -> str:
    if not results.find("total_g", "total_kg_ha"):
        raise QuadratError(f"{results.name} is not a table of biomass results.")
    return "kg_ha" if results.find("total_kg_ha") and (results.text["total_kg_ha"] != "").any() else "g"


def _folder_dates(names: set[str]) -> dict[str, date]:
    spelt = {name: name.replace("_", "-") for name in sorted(names) if _LIKE_A_DATE.fullmatch(name)}
    orders, dates = cells.day_orders(spelt.values()), {}
    for name, text in spelt.items():
        try:
            dates[name] = cells.parse_date(text, orders)
        except ValueError as error:
            log.warning("A folder is taken as a paddock's name, not as a date: %s.", error)
    return {name: day for name, day in dates.items() if day}


def _alike(typed: Iterable[str]) -> list[str]:
    """Names that differ only in case or spaces get one spelling."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(" ".join(cell.casefold().split()), cell) for cell in typed]


def _paddocks(results: Table, folders: list[list[str]]) -> list[str]:
    if key := results.find(*PADDOCK_COLUMNS):
        names = _alike(results.text[key])
    elif len({tuple(own) for own in folders}) == 1:
        names = [_ALL] * len(folders)
    else:
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
        names = ["/".join(own[shared:]) for own in folders]
    if (key := results.find(*_FARM_COLUMNS)) and len(set(farms := _alike(results.text[key]))) > 1:
        names = ["/".join(filter(None, pair)) for pair in zip(farms, names, strict=True)]
    return [name or NO_PADDOCK for name in names]


def visits_of(results: Table) -> pd.DataFrame:
    """Each row's paddock and date: from their columns, else from the photo's folders, else from the photo."""
    folders = [PureWindowsPath(name).parts[:-1] for name in results.text["photo"]]
    dated = _folder_dates({part for own in folders for part in own})
    typed, taken = (
        results.dates(key) if key else [None] * len(folders)
        for key in (results.find(*DATE_COLUMNS), results.find("taken"))
    )
    results.check()
    filed = [next(filter(None, map(dated.get, reversed(own))), None) for own in folders]
    days = [next(filter(None, own), None) for own in zip(typed, filed, taken, strict=True)]
    paddocks = _paddocks(results, [[part for part in own if part not in dated] for own in folders])
    return pd.DataFrame({"paddock": paddocks, "date": pd.Series(days, dtype=object)})


def summarise(results: Table) -> pd.DataFrame:
    """A row per paddock and date. Photos whose status puts them in doubt stay out of the means."""
    from scipy.stats import t

    unit = unit_of(results)
    total = f"total_{unit}"
    parts = [
        key
        for key in results.headers
        if key.endswith(f"_{unit}")
        and results.find(f"{key}_low")
        and not key.startswith(("input_", "gdm_", "total_"))
    ]
    keys = [*parts, total, f"{total}_low", f"{total}_high", f"visit_sd_{unit}"]
    photos = visits_of(results).assign(
        **{key: results.numbers(key) if results.find(key) else np.nan for key in keys}
    )
    photos["counts"] = results.text["status"].map(is_trusted).to_numpy() & photos[total].notna()
    results.check()
    rows = []
    for (paddock, day), visit in photos.groupby(["paddock", "date"], dropna=False, sort=False):
        own = visit[visit["counts"]]
        mean, shared = own[total].mean(), own[keys[-1]].mean()
        low, high = own[f"{total}_low"].mean(), own[f"{total}_high"].mean()
        if len(own) > 1:
            # More photos average out the sward's patchiness and their own errors, but not what they share.
            alone = max(own[total].var(), ((high - low) / 2 / NORMAL_REACH) ** 2 - shared**2)
            reach = np.hypot(
                NORMAL_REACH * shared, t.ppf((1 + COVERAGE) / 2, len(own) + 1) * np.sqrt(alone / len(own))
            )
            low, high = np.maximum(0, mean - reach), mean + reach
        shares = {
            f"{key.removesuffix(f'_{unit}')}_percent": 100 * own[key].mean() / (mean or np.nan)
            for key in parts
        }
        about = {
            "paddock": paddock,
            "date": day,
            "photos": len(own),
            "left_out": len(visit) - len(own),
        }
        rows.append(about | {total: mean, f"{total}_low": low, f"{total}_high": high} | shares)
    table = (
        pd.DataFrame(rows)
        .astype({"date": "datetime64[s]"})
        .sort_values(["paddock", "date"], ignore_index=True, key=_in_natural_order)
    )
    return (
        _with_growth(table, unit)
        .round(dict.fromkeys(table.columns[4:], 1))
        .assign(date=table["date"].dt.strftime("%Y-%m-%d"))
    )


def _with_growth(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    total = f"total_{unit}"
    known = table.dropna(subset=[total, "date"]).assign(
        reach=(table[f"{total}_high"] - table[f"{total}_low"]) / 2
    )
    earlier = known.groupby("paddock")[["date", total, "reach"]].shift()
    days = (known["date"] - earlier["date"]).dt.days
    growth, reach = (known[total] - earlier[total]) / days, np.hypot(known["reach"], earlier["reach"]) / days
    name = f"growth_{unit}_day"
    return table.assign(
        **{
            name: growth.round(1),
            f"{name}_low": (growth - reach).round(1),
            f"{name}_high": (growth + reach).round(1),
        }
    )


def _in_natural_order(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Paddock 2 comes before paddock 10."""
    if column.name != "paddock":
        return column
    return column.map(lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()))
