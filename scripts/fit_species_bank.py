"""Make the built-in bank of other plants: python scripts/fit_species_bank.py DATA_FOLDER"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from quadrat.io.models.model_folder import save_tensors
from quadrat.io.photos.photo import read_photo
from quadrat.learn.precision import spread
from quadrat.run.pipeline import Pipeline
from quadrat.species.bank import FILE
from quadrat.species.methods.tiles import request_for
from quadrat.species.recipe import load_recipe
from quadrat.vision.backbone_spec import resolve_backbone
from quadrat.vision.engines import Runtime

# For each source: its photos, how many of them to use, and how many windows to keep.
SOURCES = {
    "csiro": ("csiro/train/*.jpg", 40, 192),
    "wheat": ("wheat/images/*.jpg", 32, 128),
    "peanut": ("peanut/images/*.jpg", 24, 128),
    "maize": ("maize/images/**/*.jpg", 9, 64),
    "dock": ("dock/images/**/*.jpg", 11, 128),
    "deepweeds": ("deepweeds/train/background/*.jpg", 96, 320),
    "soy": ("soy/plants/background/*.jpg", 16, 64),
}


def random_tile(path: Path, size: int, rng: np.random.Generator) -> np.ndarray:
    """A square of the photo, at about a scale that plots are seen at."""
    image = read_photo(path).pixels()
    short = min(image.size)
    side = min(short, max(size, short / 3) * rng.uniform(0.7, 1.6))
    left, top = rng.uniform(0, np.array(image.size) - side)
    return np.asarray(
        image.resize((size, size), Image.Resampling.BICUBIC, (left, top, left + side, top + side))
    )[None]


def main(data: Path) -> None:
    recipe, rng = load_recipe("dense", {}), np.random.default_rng(0)
    backbone = resolve_backbone(recipe.backbone)
    request = request_for(recipe, backbone, "bf16")
    pipeline, bank = Pipeline([request], Runtime.choose()), {}
    for source, (pattern, photos, windows) in SOURCES.items():
        paths = spread(sorted(data.glob(pattern)), photos)
        tiles = [random_tile(path, request.tiling.size, rng) for path in paths]
        rows = np.concatenate([result.outputs[0] for result in pipeline.run_tiles(tiles)])
        chances = 0.1 + np.minimum(
            rows[:, -1].astype(float), 0.4
        )  # plants are mistaken more often than ground
        kept = rng.choice(len(rows), windows, replace=False, p=chances / chances.sum())
        bank[f"{backbone.sha256}/{source}"] = rows[kept, :-1].astype(np.float16)
    save_tensors(bank, FILE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
