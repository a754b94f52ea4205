"""Speed and memory of the default biomass model, beside plain scripts."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from common import CSIRO, print_machine, print_table, python
from PIL import Image

import quadrat
from quadrat.io.model_folder import BUILT_IN

PHOTOS = sorted((CSIRO / "train").glob("*.jpg"))
PLAIN = Path(__file__).with_name("plain_predict.py")
WEIGHTS = BUILT_IN / "pasture/weights.safetensors"
PREDICT = ("-m", "quadrat", "predict", "--no-cache", "--device", "cpu")


def throughput() -> None:
    model = quadrat.load(device="cpu", cache=False)
    model.predict(PHOTOS[:4])
    started = time.perf_counter()
    totals = model.predict(PHOTOS)["total_g"].to_numpy()
    ours = (time.perf_counter() - started) / len(PHOTOS)
    whole = python(*PREDICT, *PHOTOS).seconds / len(PHOTOS)
    rows = [
        ["Quadrat, Python", f"{1 / ours:.2f}", "1", ""],
        ["Quadrat, command line, start-up included", f"{1 / whole:.2f}", f"{whole / ours:.1f}", ""],
    ]
    for recipe, mode, count in [
        ("ridge", "float32", 16),
        ("ridge", "bf16", 24),
        ("ridge", "onnx", 24),
        ("stacked-ridge", "float32", 2),
    ]:
        plain = json.loads(python(PLAIN, recipe, mode, WEIGHTS, *PHOTOS[:count]).output.splitlines()[-1])
        gap = f"{np.abs(plain['totals'] - totals[:count]).mean():.2f}" if plain["totals"] else ""
        rows.append(
            [
                f"plain `{recipe}`, {mode}",
                f"{1 / plain['seconds']:.2f}",
                f"{plain['seconds'] / ours:.1f}",
                gap,
            ]
        )
    print_table(["", "photos per second", "time, × Quadrat's", "mean gap in total, g"], rows)


def processes(scratch: Path) -> None:
    for name, size in {"small": (300, 150), "12": (4896, 2448), "48": (9792, 4896)}.items():
        Image.open(PHOTOS[0]).resize(size, Image.Resampling.BICUBIC).save(scratch / f"{name}.jpg", quality=92)
    train = (
        "-m",
        "quadrat",
        "train",
        "biomass",
        CSIRO / "train.csv",
        "-o",
        scratch / "m",
        "--overwrite",
        "--device",
        "cpu",
    )
    empty = {"QUADRAT_CACHE": str(scratch / "cache")}
    jobs = {
        "`--help`": (("-m", "quadrat", "--help"), 3, {}),
        "one photo": ((*PREDICT, PHOTOS[0]), 3, {}),
        "one photo, plain script": ((PLAIN, "ridge", "float32", WEIGHTS, PHOTOS[0]), 3, {}),
        "one photo, first ever run": ((*PREDICT, PHOTOS[0]), 1, empty),
        "20 photos of 300 px": ((*PREDICT, *[scratch / "small.jpg"] * 20), 1, {}),
        "20 photos of 12 megapixels": ((*PREDICT, *[scratch / "12.jpg"] * 20), 1, {}),
        "20 photos of 48 megapixels": ((*PREDICT, *[scratch / "48.jpg"] * 20), 1, {}),
        "380 photos": ((*PREDICT, *[CSIRO / "train"] * 4), 1, {}),
        "`train` on 95 cuts": (train, 1, empty),
        "`train` again": (train, 1, empty),
    }
    rows = []
    for name, (arguments, repeats, environment) in jobs.items():
        runs = [python(*arguments, **environment) for _ in range(repeats)]
        rows.append(
            [
                name,
                f"{statistics.median(run.seconds for run in runs):.2f}",
                f"{max(run.peak_gb for run in runs):.2f}",
            ]
        )
    print_table(["whole process", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    print_machine()
    throughput()
    with tempfile.TemporaryDirectory() as folder:
        processes(Path(folder))
