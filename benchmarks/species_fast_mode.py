"""What fewer scales cost a classifier, on stand-ins for Pl@ntNet's that have real weights.

Both are DINOv2 ViT-S with a linear head on the class token, as Pl@ntNet's ViT-B is.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, VIT_S, print_machine, print_table
from PIL import Image

import quadrat
from quadrat.run.sources import list_photos
from quadrat.species.metrics import f1_of

SMALL = {"backbone": VIT_S, "size": 112, "precision": "bf16"}
ALL = (1, 2, 3, 4, 5, 6)
TRIALS = [ALL, (1, 3, 5), (2, 5), (3, 4), (2, 4), (1, 2, 3)]


def seedling_plots(folder: Path) -> pd.DataFrame:
    """Composed from test photos: a few species, in plants of many sizes that lie anywhere."""
    rng, rows = np.random.default_rng(0), []
    photos = {kind.name: sorted(kind.glob("*.jpg")) for kind in sorted((DATA / "seedlings/test").iterdir())}
    for number in range(24):
        kinds = rng.choice(list(photos), 3, replace=False)
        plot = Image.open(rng.choice(photos[kinds[0]])).resize((900, 900))
        for side in sorted(rng.integers(150, 300, 14), reverse=True):
            plant = Image.open(rng.choice(photos[rng.choice(kinds)])).resize((side, side))
            plot.paste(plant, tuple(rng.integers(0, 900 - side, 2).tolist()))
        plot.save(path := folder / f"{number}.jpg", quality=92)
        rows.append({"photo": path, "species": ";".join(kinds)})
    return pd.DataFrame(rows)


def compare(name: str, model: quadrat.SpeciesModel, truth: pd.DataFrame) -> None:
    present = np.array(
        [[species in cell.split(";") for species in model.species_names] for cell in truth["species"]]
    )
    results = model.read(list_photos(list(truth["photo"])), "Reading")
    scores = np.stack([model.scorer(windows)[:, : present.shape[1]] for _, windows in results])
    scale_of_tile = np.repeat(ALL, np.square(ALL))
    lists = {
        scales: scores[:, np.isin(scale_of_tile, scales)].max(axis=1) >= model.thresholds for scales in TRIALS
    }
    rows = [
        [
            scales,
            np.square(scales).sum(),
            *(f"{f1_of(other, listed, 1).mean():.2f}" for other in (lists[ALL], present)),
        ]
        for scales, listed in lists.items()
    ]
    print_table([name, "tiles", "F1 against all scales", "F1 against the truth"], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        seedlings = quadrat.train("species", DATA / "seedlings/train", recipe="multiscale", set=SMALL)
        compare("12 seedlings, composed plots", seedlings, seedling_plots(Path(scratch)))
    frames = pd.read_csv(DATA / "soy/plots.csv")[::4]
    frames["photo"] = [DATA / "soy" / photo for photo in frames["photo"]]
    compare(
        "soy, real frames",
        quadrat.train("species", DATA / "soy/plants", recipe="multiscale", set=SMALL),
        frames,
    )
