"""The data of `green-cover`, as soil and plant. Each set gives names, pixels and labels."""

import os
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from quadrat.io.files import digest_of
from quadrat.io.models.card import DIGEST_LENGTH

DATA = Path(os.environ.get("QUADRAT_DATA", "../shared/data")).resolve()
SOIL, PLANT, IGNORE = 0, 1, 255
# What each class id of a data set becomes.
MASKED = {
    "wheat": [SOIL, PLANT],
    "soy": [SOIL, PLANT, PLANT, PLANT],
    "peanut": [SOIL, PLANT, PLANT],
}
# For the teacher: the photos, every how many, the scale that suits it, and the size of the part to label.
UNLABELLED = {
    "csiro": ("csiro/train/*", 1, 0.6, (768, 512)),
    "dock": ("dock/images/*", 1, 0.7, (768, 768)),
    "deepweeds": ("deepweeds/train/*/*", 2, 1.0, (256, 256)),
    "seedlings": ("seedlings/train/*/*", 3, 256 / 150, (256, 256)),
}


def write_set(folder: Path, pictures) -> Path:
    """A table of photos and masks, from names, pixels and labels."""
    if (table := folder / "train.csv").exists():
        return table
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, pixels, labels in pictures:
        rows.append({"photo": f"{name}.png", "mask": f"{name}-mask.png"})
        Image.fromarray(pixels).save(folder / rows[-1]["photo"], compress_level=1)
        Image.fromarray(labels).save(folder / rows[-1]["mask"], compress_level=1)
    (folder / "classes.csv").write_text("id,name\n0,soil\n1,plant\n", encoding="utf-8")
    pd.DataFrame(rows).to_csv(table, index=False)
    return table


def pixels_of(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def masked(name: str, part: str = "train", every: int = 1):
    becomes = np.array(MASKED[name] + [IGNORE] * (256 - len(MASKED[name])), np.uint8)
    seen = set()
    for row in pd.read_csv(DATA / name / f"{part}.csv")[::every].itertuples():
        pixels = pixels_of(DATA / name / row.photo)
        if (key := hash(pixels.tobytes())) not in seen:  # one peanut photo is there twice
            seen.add(key)
            yield Path(row.photo).stem, pixels, becomes[np.asarray(Image.open(DATA / name / row.mask))]


def maize():
    for path in sorted(DATA.glob("maize/images/train/*")):
        pixels = pixels_of(path)
        labels = np.zeros(pixels.shape[:2], np.uint8)
        for line in (DATA / "maize/labels/train" / f"{path.stem}.txt").read_text().splitlines():
            corners = np.array(line.split()[1:], float).reshape(-1, 2) * labels.shape[::-1]
            cv2.fillPoly(labels, [corners.round().astype(np.int32)], PLANT)
        yield path.stem, pixels, labels


def labelled(name: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """A set's training photos, each with how much of a pixel is plant, from 0 to 255."""
    pictures = maize() if name == "maize" else masked(name)
    return [(pixels, np.uint8(255) * (labels == PLANT)) for _, pixels, labels in pictures]


def unlabelled(name: str) -> np.ndarray:
    """The middles of a set's photos."""
    pattern, every, scale, (width, height) = UNLABELLED[name]
    parts = []
    for path in sorted(DATA.glob(pattern))[::every]:
        image = Image.open(path).convert("RGB")
        image = image.resize([round(side * scale) for side in image.size], Image.Resampling.LANCZOS)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        parts.append(np.asarray(image.crop((left, top, left + width, top + height))))
    return np.stack(parts)


def digests(names: list[str]) -> list[str]:
    """Of these sets' photos as they are published, so that `evaluate` knows those that were trained on."""
    paths = sorted(DATA.glob("maize/images/train/*")) if "maize" in names else []
    for name in sorted(MASKED.keys() & names):
        paths += [DATA / name / photo for photo in pd.read_csv(DATA / name / "train.csv")["photo"]]
    return [digest_of(path)[:DIGEST_LENGTH] for path in paths]
