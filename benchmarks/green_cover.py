"""Plant and soil: models beside Canopeo's rule, and what they flag as unfamiliar.

python benchmarks green_cover [MODEL...]
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from common import DATA, print_table

import quadrat

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
from green_cover_data import maize, masked, pixels_of


def canopeo(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(pixels.astype(np.float32), -1, 0)
    return (red < 0.95 * green) & (blue < 0.95 * green) & (2 * green - red - blue > 20)


def shrunk(pictures, times: int):
    """As from a drone: a pixel is the mean of its ground, and has the class of most of it."""

    def smaller(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, None, fx=1 / times, fy=1 / times, interpolation=cv2.INTER_AREA)

    return [(name, smaller(pixels), smaller(labels * 255) > 127) for name, pixels, labels in pictures]


def scores(classify, pictures) -> str:
    """The plants' IoU, and the mean error of a photo's share in points."""
    pairs = [(classify(pixels) == 1, labels == 1) for _, pixels, labels in pictures]
    iou = sum((found & true).sum() for found, true in pairs) / sum(
        (found | true).sum() for found, true in pairs
    )
    return f"{iou:.3f} ({np.mean([100 * abs(found.mean() - true.mean()) for found, true in pairs]):.1f})"


def flagged(model, pictures: list[np.ndarray]) -> str:
    statuses = model.predict(pictures, cropped=True)["status"]
    return f"{statuses.str.startswith('unfamiliar').sum()} of {len(statuses)}"


def as_infrared(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Synthetic: near infrared, red and green, with plants bright in the first."""
    infrared = np.where(labels == 1, 1.6 * pixels[..., 1], 1.1 * pixels[..., 0]).clip(0, 255).astype(np.uint8)
    return np.dstack([infrared, pixels[..., 0], pixels[..., 1]])


def main(names: list[str]) -> None:
    models = {Path(name).name: quadrat.load(name, cache=False) for name in names}
    sets = {
        "peanut": list(masked("peanut", "test")),
        "maize": list(maize()),
        "wheat": list(masked("wheat", "test")),
        "soy": list(masked("soy", "test", every=8)),
    }
    sets |= {"peanut ÷ 8": shrunk(sets["peanut"], 8), "maize ÷ 4": shrunk(sets["maize"], 4)}
    sets |= {"soy ÷ 8": shrunk(sets["soy"], 8)}
    methods = {"Canopeo's rule": canopeo} | {name: model.segment for name, model in models.items()}
    rows = [
        [name, *(scores(method, pictures) for pictures in sets.values())] for name, method in methods.items()
    ]
    print_table(["plant IoU (error of the share)", *sets], rows)

    some = sets["wheat"][::4] + sets["soy"][2::3]
    rangeland = pd.read_csv(DATA / "deepweeds/test.csv")  # on red soil, and often with a pink cast
    kinds = {
        "peanut": [pixels for _, pixels, _ in sets["peanut"]],
        "maize": [pixels for _, pixels, _ in sets["maize"]],
        "rangeland": [pixels_of(DATA / "deepweeds" / photo) for photo in rangeland["photo"]],
        "Dubai": [pixels_of(path)[:768, :768] for path in dubai_towns()],
        "dark": [pixels // 8 for _, pixels, _ in some],
        "blurred": [cv2.GaussianBlur(pixels, (0, 0), 3) for _, pixels, _ in some],
        "infrared": [as_infrared(pixels, labels) for _, pixels, labels in some],
    }
    rows = [
        [name, *(flagged(model, pictures) for pictures in kinds.values())] for name, model in models.items()
    ]
    print_table(["flagged", *kinds], rows)


def dubai_towns() -> list[Path]:
    """The test images of which at least a fifth is buildings and roads."""
    rows = pd.read_csv(DATA / "dubai/test.csv")
    built = [np.isin(pixels_of(DATA / "dubai" / mask)[:768, :768, 0], [0, 2]).mean() for mask in rows["mask"]]
    return [DATA / "dubai" / photo for photo in rows["photo"][np.array(built) > 0.2]]


if __name__ == "__main__":
    main(sys.argv[1:] or ["green-cover"])
