"""A model's out-of-fold predictions, and the scores that follow from them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.biomass.data.targets import Masses, Targets
from quadrat.biomass.data.units import Units
from quadrat.biomass.metrics import Scores, column_means, score, weighted_r2
from quadrat.learn.folds import Labels
from quadrat.task.scoring import Validated


class Validation(Scores, Validated):
    splits: dict[str, float | None]  # weighted R² of each repeat


@dataclass(frozen=True)
class OutOfFold:
    """Each training photo's masses as predicted by a model that never saw its fold."""

    photos: list[str]
    splits: dict[str, Labels]
    measured: Masses
    predicted: Masses  # split, photo, target

    def validation(self, targets: Targets, units: Units, method: str, optimistic: bool) -> Validation:
        factor = units.factors[units.reported]
        measured, predicted = self.measured * factor, self.predicted * factor
        means = np.empty_like(predicted)
        for split, assigned in enumerate(self.splits.values()):
            for fold in np.unique(assigned):
                means[split, assigned == fold] = column_means(measured[assigned != fold])
        weights = {name: targets.weights[name] for name in targets.names}
        return Validation(
            **dict(score(measured, predicted, weights)),
            photos=len(self.photos),
            unit=units.reported,
            predicting_the_mean=score(measured, means, weights),
            method=method,
            optimistic=optimistic,
            splits={
                name: weighted_r2(measured, repeat, targets.weight_row)
                for name, repeat in zip(self.splits, predicted, strict=True)
            },
        )

    def table(self, targets: Targets, units: Units) -> pd.DataFrame:
        """A row per split and photo, in the unit of the labels."""
        unit = units.labelled_in
        repeats = []
        for (name, assigned), predicted in zip(self.splits.items(), self.predicted, strict=True):
            columns = {"photo": self.photos, "split": name, "fold": assigned}
            for prefix, masses in [("", predicted), ("input_", self.measured)]:
                values = (masses * units.factors[unit]).round(5).T
                columns |= {
                    f"{prefix}{target}_{unit}": row for target, row in zip(targets.names, values, strict=True)
                }
            repeats.append(pd.DataFrame(columns))
        return pd.concat(repeats, ignore_index=True)

    @classmethod
    def from_table(cls, table: pd.DataFrame, targets: Targets, units: Units) -> "OutOfFold":
        unit = units.labelled_in
        repeats = {str(name): rows for name, rows in table.groupby("split", sort=False)}
        first = next(iter(repeats.values()))

        def masses(rows: pd.DataFrame, prefix: str) -> Masses:
            return (
                rows[[f"{prefix}{name}_{unit}" for name in targets.names]].to_numpy(float)
                / units.factors[unit]
            )

        return cls(
            photos=first["photo"].tolist(),
            splits={name: rows["fold"].to_numpy(np.int64) for name, rows in repeats.items()},
            measured=masses(first, "input_"),
            predicted=np.stack([masses(rows, "") for rows in repeats.values()]),
        )
