"""The biomass part of a training report."""

import pandas as pd

from quadrat.biomass.data.units import UNIT_LABELS
from quadrat.biomass.model import BiomassModel
from quadrat.reports import charts
from quadrat.reports.held_out import comparison_sections
from quadrat.reports.page import Section, number
from quadrat.reports.pictures import Finder


def held_out_sections(model: BiomassModel, find: Finder) -> list[Section]:
    if not (held_out := model.held_out):
        return [Section("Predicted against measured", "The model's held-out predictions have been changed.")]
    units, unit = model.record.units, UNIT_LABELS[model.record.units.reported]
    totals = {"measured": held_out.measured[:, -1], "predicted": held_out.predicted[..., -1].mean(axis=0)}
    table = pd.DataFrame(totals, index=pd.Index(held_out.photos, name="photo")).dropna() * units.to_reported
    measured, predicted = table["measured"], table["predicted"]
    cases = table.assign(
        error=(predicted - measured).abs(),
        title=[f"cut {number(total)} {unit}" for total in measured],
        text=[f"predicted {number(total)}" for total in predicted],
    )
    chart = charts.against({"total": (measured, predicted)}, unit)
    return comparison_sections(chart, cases.reset_index(), find)
