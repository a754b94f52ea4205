"""The report on a trained model: its scores, predicted against measured, the worst cases, learning curves."""

from pathlib import PureWindowsPath

import pandas as pd

from quadrat.biomass.data.units import UNIT_LABELS
from quadrat.biomass.model import BiomassModel
from quadrat.reports import charts
from quadrat.reports.page import Page, Section, number
from quadrat.reports.pictures import Finder, about_gallery, gallery, small
from quadrat.run.model import Model

_WORST = 12


def page(model: Model, find: Finder) -> Page:
    sheet, table = model.score_sheet, model.out_of_fold
    sections = [
        Section(
            "Scores",
            f"{sheet.headline} {sheet.method} Trained on {model.data.description}.",
            table=sheet.rows,
        )
    ]
    if table is not None:
        describe = {"species": _species, "cover": _cover}.get(model.task)
        chart, cases = describe(table) if describe else _biomass(table, model)
        worst = cases.nlargest(_WORST, "error").query("error > 0").to_dict("records")
        pictures = gallery(
            worst,
            lambda row: small(find(row["photo"])),
            lambda row: (row["title"], f"{row['text']} · {PureWindowsPath(row['photo']).name}", ""),
        )
        sections.append(
            Section("Predicted against measured", "Each photo by a model that never saw it.", chart)
        )
        if pictures:
            sections.append(
                Section(
                    "Worst cases",
                    "Check their labels first. " + about_gallery(pictures, len(worst)),
                    pictures=pictures,
                )
            )
    else:
        sections.append(
            Section("Predicted against measured", "This model keeps no held-out predictions to show.")
        )
    if model.training_log is not None:
        sections.append(Section("Learning curves", chart=charts.curves(model.training_log)))
    if model.data.unreadable:
        sections.append(
            Section("Left out", table=[["photo", "status"], *map(list, model.data.unreadable.items())])
        )
    facts = [(str(len(model.data.digests)), "training photos")]
    facts += [] if table is None else [(str(table["photo"].nunique()), "scored while held out")]
    return Page(f"Training report: {model.task}", facts, sections)


def _biomass(table: pd.DataFrame, model: Model) -> tuple[str, pd.DataFrame]:
    assert isinstance(model, BiomassModel)
    units = model.record.units
    columns = [f"input_total_{units.labelled_in}", f"total_{units.labelled_in}"]
    means = (
        table.groupby("photo")[columns].mean().dropna()
        * units.factors[units.reported]
        / units.factors[units.labelled_in]
    )
    measured, predicted, unit = means[columns[0]], means[columns[1]], UNIT_LABELS[units.reported]
    cases = pd.DataFrame(
        {
            "error": (predicted - measured).abs(),
            "title": measured.map(lambda own: f"cut {number(own)} {unit}"),
        }
    )
    cases["text"] = predicted.map(lambda own: f"predicted {number(own)}")
    return charts.against({"total": (measured, predicted)}, unit), cases.reset_index()


def _species(table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    wrong = table["species"] != table["input_species"]
    right = (100 * ~wrong).groupby(table["input_species"]).mean().nsmallest(40)
    chart = charts.stacked(list(map(str, right.index)), {"": right}, {"": charts.GREEN}, "% named right")
    return chart, table.assign(
        error=table["score"] * wrong,
        title=table["input_species"],
        text="taken for " + table["species"].astype(str),
    )


def _cover(table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    names = [str(key).removeprefix("input_") for key in table if str(key).startswith("input_")]
    series = {name.removesuffix("_percent"): (table[f"input_{name}"], table[name]) for name in names}
    cases = table.assign(
        error=1 - table["dice"], title=table["dice"].map("Dice {:.2f}".format), text="held out"
    )
    return charts.against(series, "% of the picture"), cases
