"""Models with random weights, and many distinct copies of real photos. Speed depends on neither's content."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from common import CSIRO, DATA
from frame_composites import composite
from PIL import Image

import quadrat

SWARDS = sorted(CSIRO.glob("train/*.jpg"))[:12]  # 2000×1000
PLOTS = pd.read_csv(DATA / "soy/test.csv")[:16].map(lambda name: DATA / "soy" / str(name))  # 640×640


def copies(sources: Sequence[Path], number: int, folder: Path) -> list[Path]:
    """A few bytes after each JPEG's end make it another photo."""
    folder.mkdir()
    contents = [source.read_bytes() for source in sources]
    for place in range(number):
        (folder / f"{place}.jpg").write_bytes(contents[place % len(contents)] + os.urandom(8))
    return sorted(folder.iterdir())


def framed_swards(folder: Path) -> list[Path]:
    """Synthetic: each sward inside a drawn frame, at its own size."""
    folder.mkdir()
    for seed, path in enumerate(SWARDS):
        photo, *_ = composite(seed, Image.open(path), Image.open(SWARDS[seed - 1]), size=(2000, 1000))
        photo.save(folder / path.name, quality=90)
    return sorted(folder.iterdir())


def cuts(number: int, folder: Path) -> pd.DataFrame:
    """With made-up masses."""
    masses = np.random.default_rng(0).uniform(5, 40, (number, 3))
    table = pd.DataFrame(masses, columns=["green_g", "dead_g", "clover_g"])
    days = pd.Timestamp("2025-03-01") + pd.to_timedelta(table.index % 6, "W")
    return table.assign(photo=list(map(str, copies(SWARDS, number, folder))), date=days, frame="70x30")


def plants(each: int) -> pd.DataFrame:
    folders = sorted((DATA / "soy/plants").iterdir())
    rows = [(str(photo), folder.name) for folder in folders for photo in sorted(folder.iterdir())[:each]]
    return pd.DataFrame(rows, columns=["photo", "species"])


def cover_model(recipe: str, settings: dict, **options) -> quadrat.Model:
    settings = settings | {"classes": str(DATA / "soy/classes.csv"), "learn_rules": False, "rules": "none"}
    table = PLOTS[["photo", "mask"]].map(str)
    return quadrat.train("cover", table, recipe=recipe, set=settings, cropped=True, **options)
