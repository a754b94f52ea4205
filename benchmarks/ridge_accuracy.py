"""`ridge` on the four splits of folds.csv, and `pasture` in each precision of this processor."""

import numpy as np
from common import CSIRO, print_machine, print_table

import quadrat
from quadrat.vision.engines import Runtime


def accuracy() -> None:
    # Neither the rough ridge nor the trial of int8 bears on these scores, and they take most of the time.
    data = {"task": "biomass", "data": CSIRO / "train.csv", "set": {"zoomed_views": 0, "precision": "bf16"}}
    scores = quadrat.train(**data, folds=CSIRO / "folds.csv").validation
    by_state = quadrat.train(**data, group="State").validation
    splits = ", ".join(f"{score:.3f}" for score in scores.splits.values())
    rmse = f"{scores.targets['total'].rmse:.0f}"
    row = [f"{scores.weighted_r2:.3f}", splits, rmse, f"{by_state.weighted_r2:.3f}"]
    print_table(["weighted R²", "each split", "RMSE of total, kg/ha", "R², a state left out"], [row])


def agreement() -> None:
    model = quadrat.load(device="cpu", precision="float32")
    columns = [f"{name}_kg_ha" for name in model.validation.targets]
    rmse = np.array([score.rmse for score in model.validation.targets.values()])
    exact, rows = model.predict(CSIRO / "train")[columns], []
    for precision in Runtime.choose("cpu").precisions()[:-1]:
        results = quadrat.load(device="cpu", precision=precision).predict(CSIRO / "train")
        gaps = (results[columns] - exact).to_numpy() / rmse
        figures = [abs(gaps.mean(0)), np.sqrt(np.mean(gaps**2, axis=0)), abs(gaps).max(0)]
        rows.append(
            [
                precision,
                *(f"{figure[-1]:.3f} ({figure.max():.3f})" for figure in figures),
                f"{np.mean(abs(gaps) <= 0.1):.1%}",
            ]
        )
    print("Gap from float32 as a share of the RMSE: the total (the worst target)\n")
    print_table(["", "bias", "root mean square", "worst photo", "estimates within 0.1"], rows)


if __name__ == "__main__":
    print_machine()
    accuracy()
    agreement()
