"""The Image2Biomass competition's submission layout."""

from collections.abc import Sequence

import pandas as pd

from quadrat.biomass.data.targets import COMPETITION_NAMES, CSIRO
from quadrat.biomass.record import ModelRecord
from quadrat.errors import QuadratError
from quadrat.io.photos.folders import photo_id
from quadrat.run.sources import check_ids_differ


def check_submittable(record: ModelRecord, photos: Sequence[str]) -> None:
    if record.labels != CSIRO or "g" not in record.units.factors:
        raise QuadratError("A submission needs a model of green, dead and clover in grams.")
    check_ids_differ(photos)


def to_submission(results: pd.DataFrame) -> pd.DataFrame:
    in_order = sorted(COMPETITION_NAMES.items(), key=lambda pair: pair[1])
    rows = [
        (f"{photo_id(row['photo'])}__{official}", row[f"{name}_g"])
        for row in results.to_dict("records")
        for name, official in in_order
    ]
    return pd.DataFrame(rows, columns=["sample_id", "target"])
