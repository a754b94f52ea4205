"""The numbers of a biomass result, in grams per frame and per hectare."""

import numpy as np
import pandas as pd

from quadrat.biomass.corrections.field import Estimates
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.data.units import Frame
from quadrat.biomass.record import ModelRecord

_DECIMALS = {"g": 3, "kg_ha": 2}


def result_columns(estimates: Estimates, record: ModelRecord, frame: Frame | None) -> pd.DataFrame:
    targets, factors, learned = record.labels, record.units.factors, record.units.frame_cm
    if frame and learned:
        factors["g"] = frame[0] * frame[1] / (learned[0] * learned[1])
    adds_up = all(member.recipe.reconcile != "off" for member in record.members)
    columns: dict[str, Masses | list[str]] = {}
    for unit in ("g", "kg_ha"):
        values = (estimates.masses * factors.get(unit, np.nan)).round(_DECIMALS[unit])
        if adds_up:  # after rounding too
            values = targets.reconcile(values, "parts").round(_DECIMALS[unit])
        columns |= {f"{name}_{unit}": column for name, column in zip(targets.names, values.T, strict=True)}
    unit = record.units.reported
    for k, name in enumerate(targets.names):
        estimate = columns[f"{name}_{unit}"]
        columns[f"{name}_{unit}_low"] = np.minimum((estimates.low[:, k] * factors[unit]).round(1), estimate)
        columns[f"{name}_{unit}_high"] = np.maximum((estimates.high[:, k] * factors[unit]).round(1), estimate)
    columns[f"visit_sd_{unit}"] = (estimates.visit_sd * factors[unit]).round(1)
    if any(estimates.used):
        columns["readings_used"] = estimates.used
    return pd.DataFrame(columns)
