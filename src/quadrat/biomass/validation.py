"""A model's out-of-fold predictions, and the scores that follow from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.biomass.data.targets import Masses, Targets
from quadrat.biomass.data.units import Units
from quadrat.biomass.methods.arrays import Mask
from quadrat.biomass.metrics import Scores, column_means, score, weighted_r2
from quadrat.learn.folds import Labels
from quadrat.task.scoring import Validated


class Validation(Scores, Validated):
    splits: dict[str, float | None]  # weighted R² of each repeat


def folds_in_turn(splits: Mapping[str, Labels]) -> Iterator[tuple[int, Mask]]:
    """For each fold of each split: the split's number, and the photos that the fold holds out."""
    for split, assigned in enumerate(splits.values()):
        for fold in np.unique(assigned):
            yield split, assigned == fold


@dataclass(frozen=True)
class OutOfFold:
    """Each training photo's masses as predicted by a model that never saw its fold."""

    photos: list[str]
    splits: dict[str, Labels]
    measured: Masses
    predicted: Masses  # split, photo, target

    def subset(self, photos: Sequence[int], targets: Sequence[int]) -> OutOfFold:
        return OutOfFold(
            photos=[self.photos[row] for row in photos],
            splits={name: assigned[photos] for name, assigned in self.splits.items()},
            measured=self.measured[photos][:, targets],
            predicted=self.predicted[:, photos][..., targets],
        )

    def validation(self, targets: Targets, units: Units, method: str, optimistic: bool) -> Validation:
        measured, predicted = self.measured * units.to_reported, self.predicted * units.to_reported
        means = np.empty_like(predicted)
        for split, scored in folds_in_turn(self.splits):
            means[split, scored] = column_means(measured[~scored])
        weights = {name: targets.weights[name] for name in targets.names}
        return Validation(
            **dict(score(measured, predicted, weights)),
            photos=len(self.photos),
            unit=units.reported,
            predicting_the_mean=score(measured, means, weights),
            method=method,
            optimistic=optimistic,
            splits={
                name: weighted_r2(measured, repeat, targets.r2_weights)
                for name, repeat in zip(self.splits, predicted, strict=True)
            },
        )

    def table(self, targets: Targets, units: Units) -> pd.DataFrame:
        """A row per split and photo, in the unit of the labels."""
        factor, repeats = units.factors[units.labelled_in], []
        for (name, assigned), predicted in zip(self.splits.items(), self.predicted, strict=True):
            about = pd.DataFrame({"photo": self.photos, "split": name, "fold": assigned})
            masses = (np.hstack([predicted, self.measured]) * factor).round(5)
            repeats.append(about.join(pd.DataFrame(masses, columns=_mass_columns(targets, units))))
        return pd.concat(repeats, ignore_index=True)

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, targets: Targets, units: Units, stored: Validation
    ) -> OutOfFold | None:
        """The table's rows may be in any order. None if it no longer gives the `stored` scores."""
        try:
            photos = list(dict.fromkeys(table["photo"]))
            repeats = [
                table[table["split"] == name].set_index("photo").reindex(photos) for name in stored.splits
            ]
            masses = np.stack([rows[_mass_columns(targets, units)].to_numpy(float) for rows in repeats])
            folds = np.stack([rows["fold"].to_numpy(float) for rows in repeats])
        except KeyError, ValueError:
            return None
        predicted, measured = np.split(masses / units.factors[units.labelled_in], 2, axis=-1)
        if len(photos) != stored.photos or np.isnan(folds).any() or np.isnan(measured).all():
            return None
        found = cls(
            photos, dict(zip(stored.splits, folds.astype(np.int64), strict=True)), measured[0], predicted
        )
        again = found.validation(targets, units, stored.method, stored.optimistic)
        now, before = _errors(again), _errors(stored)
        return found if len(now) == len(before) and np.allclose(now, before, rtol=1e-3, atol=1e-3) else None


def _mass_columns(targets: Targets, units: Units) -> list[str]:
    return [f"{prefix}{name}_{units.labelled_in}" for prefix in ("", "input_") for name in targets.names]


def _errors(scores: Scores) -> list[float]:
    """The model's depend on its predictions, and those of predicting the mean on the folds."""
    return [target.rmse for side in (scores, scores.predicting_the_mean) for target in side.targets.values()]
