"""What int8 costs `multiscale`: its lists beside those in float32, on real frames.

The tiles are small and fewer than published, so that it takes minutes. int8 is used even if
training would refuse it.
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
from common import DATA, VIT_S, print_machine, print_table

import quadrat
from quadrat.run.sources import list_photos
from quadrat.species.methods.head import log_odds
from quadrat.species.metrics import f1_of

SMALL = {"backbone": VIT_S, "size": 112, "scales": [1, 2, 3, 4]}


def report_and_pass(gaps: np.ndarray, bound: np.ndarray) -> bool:
    print(f"Training's check of int8 finds {2 * np.sqrt(np.mean(gaps**2)):.2f}, and allows {bound}.\n")
    return True


def main() -> None:
    frames = pd.read_csv(DATA / "soy/plots.csv")[::2]
    photos = list_photos([DATA / "soy" / photo for photo in frames["photo"]])
    with patch("quadrat.species.precision.is_within", report_and_pass):
        trained = quadrat.train("species", DATA / "soy/plants", recipe="multiscale", set=SMALL)
    names = trained.species_names
    present = np.array([[name in cell.split(";") for name in names] for cell in frames["species"]])
    scores = {}
    for precision in ("float32", "int8"):
        model = trained.amended(precision=precision)
        results = model.read(photos, precision)
        scores[precision] = np.stack([model.scorer(tiles)[:, : len(names)].max(0) for _, tiles in results])
    lists = {precision: values >= trained.thresholds for precision, values in scores.items()}
    rows = [
        [
            precision,
            f"{f1_of(present, listed, 1).mean():.3f}",
            f"{f1_of(present, listed, 0).mean():.3f}",
            f"{(listed != lists['float32']).sum()} of {listed.size}",
            f"{np.sqrt(np.mean((log_odds(scores[precision]) - log_odds(scores['float32'])) ** 2)):.2f}",
        ]
        for precision, listed in lists.items()
    ]
    print_table(["", "F1 by photo", "F1 by species", "decisions changed", "RMS gap in log odds"], rows)


if __name__ == "__main__":
    print_machine()
    main()
