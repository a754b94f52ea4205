"""The biomass part of a training report."""

import pandas as pd

from quadrat.biomass.data.units import UNIT_LABELS
from quadrat.biomass.model import BiomassModel
from quadrat.reports import charts
from quadrat.reports.held_out import comparison_sections
from quadrat.reports.page import Section, number
from quadrat.reports.pictures import Finder


def held_out_sections(model: BiomassModel, find: Finder) -> list[Section]:
    table = model.out_of_fold
    assert table is not None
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
    return comparison_sections(
        charts.against({"total": (measured, predicted)}, unit), cases.reset_index(), find
    )
