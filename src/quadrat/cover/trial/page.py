"""The part of a cover report that is about mosaics and their plots."""

import pandas as pd
from PIL import Image

from quadrat.cover.data.classes import Legend
from quadrat.cover.outputs.overlay import colour_key
from quadrat.cover.trial import drawings
from quadrat.cover.trial.indices import INDICES, is_plant
from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.geo.polygons import Polygons, read_polygons
from quadrat.io.tables.shared_roles import DATE
from quadrat.io.tables.table import Table
from quadrat.reports.page import Section, number
from quadrat.reports.pictures import Finder, about_gallery, gallery, short_names
from quadrat.run.groups import polygon_names
from quadrat.run.rows import OK, is_measured, is_trusted

_MOST_MOSAICS = 8
_MOST_CLASSES = 3  # that get a heat map and curves
_MOST_TREATMENTS = 9
_TREATMENTS = ("treatment", "trt", "genotype", "variety", "cultivar", "entry", "line", "hybrid")


def trial_sections(results: Table, find: Finder, legend: Legend, polygons: PathLike | None) -> list[Section]:
    """For the rows that have ground areas. Outlines and heat maps need the `polygons` that made them."""
    rows = _rows(results, legend)
    if rows.empty:
        return []
    plots = read_polygons(polygons) if polygons and "polygon" in rows else None
    if plots and not rows["polygon"].isin(plots.numbers).all():
        raise QuadratError(f"{plots.name} lacks polygons of the results, and so is not their layer.")
    sections = [_mosaics(rows, find, legend, plots), _areas(rows, legend)]
    trusted = rows[rows["status"].map(is_trusted).astype(bool)]
    if "polygon" not in rows or trusted.empty:
        return sections
    measures = _measures(trusted, legend)
    if plots:
        sections += _heat_maps(trusted, plots, measures)
    if trusted["flight"].nunique() > 1 and trusted.groupby("polygon")["flight"].nunique().max() > 1:
        sections += _curves(trusted, measures)
    return sections


def _rows(results: Table, legend: Legend) -> pd.DataFrame:
    """Typed, in the order of the flights."""
    rows = results.text.reindex(columns=["photo", "status", "map"], fill_value="").reset_index(drop=True)
    headers = [
        "area_m2",
        *INDICES,
        *(f"{name}_{unit}" for name in legend.names for unit in ("percent", "m2")),
    ]
    for header in set(headers) & set(results.headers.values()):
        rows[header] = results.numbers(results.column(header))
    if "area_m2" not in rows:
        return rows[:0]
    if "polygon" in results.headers:
        rows["polygon"] = results.numbers("polygon")
    if treatment := next((key for key in _TREATMENTS if key in results.headers), None):
        rows["treatment"] = results.text[treatment].to_numpy()
    days = results.dates(column.key) if (column := results.get(DATE)) else [None] * len(rows)
    rows["date"] = pd.to_datetime(pd.Series(days, dtype=object))
    results.check()

    rows = rows[rows["status"].map(is_measured).astype(bool) & (rows["area_m2"] > 0)].copy()
    rows["name"] = rows["photo"].map(short_names(rows["photo"].tolist()))
    if len(rows) and rows["date"].notna().all():
        return rows.assign(flight=rows["date"]).sort_values("flight", kind="stable")
    return rows.assign(flight=rows["name"])


def _mosaics(rows: pd.DataFrame, find: Finder, legend: Legend, plots: Polygons | None) -> Section:
    mosaics = rows.drop_duplicates("photo")
    # Between plants and one kind of ground, the ground is left clear, so that the map can be judged.
    plants = [entry for entry in legend.classes if is_plant(entry.name)]
    classes = plants if len(plants) == len(legend.classes) - 1 else legend.classes
    colours = colour_key(legend)
    shown = Legend(classes=[entry.model_copy(update={"colour": colours[entry.name]}) for entry in classes])
    names = polygon_names(plots.columns) if plots else []

    def draw(row: pd.Series) -> Image.Image:
        return drawings.mosaic_picture(
            find(row["photo"]),
            find.channels,
            class_map=find(row["map"]) if row["map"] else None,
            shown=shown,
            plots=plots,
            names=[name.rpartition("/")[2] for name in names],
        )

    def caption(row: pd.Series) -> tuple[str, str, str]:
        day = "" if pd.isna(row["date"]) else f"{row['date']:%Y-%m-%d}"
        flags = [] if row["status"] == OK else [row["status"]]
        if row["map"] and not find(row["map"]).is_file():
            flags.append(f"its map {row['map']} was not found")
        return row["name"], day, "; ".join(flags)

    pictures = gallery([row for _, row in mosaics.tail(_MOST_MOSAICS).iterrows()], draw, caption)
    remarks = [about_gallery(pictures, len(pictures))]
    if len(mosaics) > len(pictures):
        remarks.append(f"The last {len(pictures)} of {len(mosaics)}.")
    if not (has_maps := mosaics["map"].any()):
        remarks.append("For the map over it, predict with --maps or --report.")
    if "polygon" in rows and not plots:
        remarks.append("For the plots' outlines and a heat map, give --polygons.")
    key = colour_key(shown) if has_maps else {}
    return Section("Mosaics", " ".join(remarks).strip(), pictures=pictures, key=key, picture_size="full")


def _areas(rows: pd.DataFrame, legend: Legend) -> Section:
    totals = rows.groupby("name", sort=False)[[*(f"{name}_m2" for name in legend.names), "area_m2"]].sum()
    table = [["mosaic", *(f"{name} m²" for name in legend.names), "all m²"]]
    table += [[str(name), *(number(area, ",.1f") for area in areas)] for name, areas in totals.iterrows()]
    return Section(
        "Area of each class", "Summed over the polygons." if "polygon" in rows else "", table=table
    )


def _measures(rows: pd.DataFrame, legend: Legend) -> dict[str, str]:
    """The columns to chart, with their units: the commonest plants, and the indices."""
    plants = [name for name in legend.names if is_plant(name)] or legend.names
    plants.sort(key=lambda name: -rows[f"{name}_m2"].sum())
    measures = {f"{name}_percent": f"{name}, % of the plot" for name in plants[:_MOST_CLASSES]}
    return measures | {
        name: index.label for name, index in INDICES.items() if name in rows and rows[name].notna().any()
    }


def _by_plot_and_flight(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Where two mosaics of one day share a plot, each counts by the area that it has of it."""
    known = rows.dropna(subset=column)
    sums = (
        known.assign(total=known[column] * known["area_m2"])
        .groupby(["polygon", "flight"])[["total", "area_m2"]]
        .sum()
    )
    means = (sums["total"] / sums["area_m2"]).unstack("flight")
    return means.reindex(columns=pd.Index(rows["flight"].unique()))


def _heat_maps(rows: pd.DataFrame, plots: Polygons, measures: dict[str, str]) -> list[Section]:
    sections = []
    for column, unit in measures.items():
        values = _by_plot_and_flight(rows, column)
        latest = values.ffill(axis="columns").iloc[:, -1]
        text = "At each plot's last flight." if values.shape[1] > 1 else ""
        sections.append(Section(f"Heat map: {unit}", text, drawings.heat_map(plots, latest, unit)))
    return sections


def _curves(rows: pd.DataFrame, measures: dict[str, str]) -> list[Section]:
    groups = rows.groupby("polygon")["treatment"].first() if "treatment" in rows else None
    if groups is not None and groups.nunique() > _MOST_TREATMENTS:
        groups = None
    text = "A grey line for each plot, and " + ("their mean." if groups is None else "each treatment's mean.")
    return [
        Section(
            f"Over the flights: {unit}",
            text,
            drawings.curves(_by_plot_and_flight(rows, column), groups, unit),
        )
        for column, unit in measures.items()
    ]
