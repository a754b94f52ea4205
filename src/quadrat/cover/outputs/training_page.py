"""The cover part of a training report."""

from quadrat.cover.model import CoverModel
from quadrat.reports import charts
from quadrat.reports.held_out import comparison_sections
from quadrat.reports.page import Section
from quadrat.reports.pictures import Finder


def held_out_sections(model: CoverModel, find: Finder) -> list[Section]:
    table = model.out_of_fold
    assert table is not None
    names = [str(key).removeprefix("input_") for key in table if str(key).startswith("input_")]
    series = {name.removesuffix("_percent"): (table[f"input_{name}"], table[name]) for name in names}
    cases = table.assign(
        error=1 - table["dice"], title=table["dice"].map("Dice {:.2f}".format), text="held out"
    )
    return comparison_sections(charts.against(series, "% of the picture"), cases, find)
