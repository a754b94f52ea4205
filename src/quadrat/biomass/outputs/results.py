"""The numbers of a biomass result, in grams per frame and per hectare."""

import numpy as np
import pandas as pd

from quadrat.biomass.corrections.bundle import Estimates
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.data.units import Unit
from quadrat.biomass.record import ModelRecord
from quadrat.run.framing.sizes import Frame

_DECIMALS: dict[Unit, int] = {"g": 3, "kg_ha": 2}


def result_columns(estimates: Estimates, record: ModelRecord, frame: Frame | None) -> pd.DataFrame:
    targets, factors = record.labels, record.units.factors_in(frame)
    adds_up = all(member.recipe.reconcile != "off" for member in record.members)
    columns: dict[str, Masses | list[str]] = {}
    for unit, decimals in _DECIMALS.items():
        values = (estimates.masses * factors.get(unit, np.nan)).round(decimals)
        if adds_up:  # after rounding too
            values = targets.reconcile(values, "parts").round(decimals)
        columns |= {f"{name}_{unit}": column for name, column in zip(targets.names, values.T, strict=True)}
    unit = record.units.reported
    for name, low, high in zip(targets.names, estimates.low.T, estimates.high.T, strict=True):
        key = f"{name}_{unit}"
        columns[f"{key}_low"] = np.minimum((low * factors[unit]).round(1), columns[key])
        columns[f"{key}_high"] = np.maximum((high * factors[unit]).round(1), columns[key])
    columns[f"visit_sd_{unit}"] = (estimates.visit_sd * factors[unit]).round(1)
    if any(estimates.readings_used) or any(estimates.reading_faults):
        columns["readings_used"] = estimates.readings_used
    return pd.DataFrame(columns)
