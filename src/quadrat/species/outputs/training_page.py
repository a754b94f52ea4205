"""The species part of a training report."""

from quadrat.reports import charts
from quadrat.reports.held_out import comparison_sections
from quadrat.reports.page import Section
from quadrat.reports.pictures import Finder
from quadrat.species.model import SpeciesModel


def held_out_sections(model: SpeciesModel, find: Finder) -> list[Section]:
    table = model.out_of_fold
    assert table is not None
    wrong = table["species"] != table["input_species"]
    right = (100 * ~wrong).groupby(table["input_species"]).mean().nsmallest(40)
    chart = charts.stacked(list(map(str, right.index)), {"": right}, {"": charts.GREEN}, "% named right")
    return comparison_sections(
        chart,
        table.assign(
            error=table["score"] * wrong,
            title=table["input_species"],
            text="taken for " + table["species"].astype(str),
        ),
        find,
    )
