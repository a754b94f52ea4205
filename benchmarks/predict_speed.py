"""Speed and memory of `pasture` beside stock scripts, with nncf. Argument: a folder for their networks."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import CSIRO, print_machine, print_table, python
from PIL import Image

import quadrat
from quadrat.io.models.model_folder import BUILT_IN
from quadrat.vision.engines import Runtime

PHOTOS = sorted((CSIRO / "train").glob("*.jpg"))[::4]
PLAIN = Path(__file__).with_name("plain_predict.py")
WEIGHTS = BUILT_IN / "pasture/weights.safetensors"
PREDICT = ("-m", "quadrat", "predict", "--no-cache", "--device", "cpu")
STOCK = {
    "nncf": "OpenVINO, quantised by NNCF",
    "openvino": "OpenVINO",
    "bf16": "PyTorch, bf16",
    "float32": "PyTorch, float32",
}


def throughput(networks: Path) -> None:
    stock = {
        mode: json.loads(python(PLAIN, mode, networks, WEIGHTS, *PHOTOS).output.splitlines()[-1])
        for mode in STOCK
        if mode != "bf16" or "bf16" in Runtime.choose("cpu").precisions()
    }
    model, ours = quadrat.load(device="cpu", cache=False), {}
    model.predict(PHOTOS[:4])
    for name, cropped in [("Quadrat", False), ("Quadrat, `--cropped`", True)]:
        started = time.perf_counter()
        totals = model.predict(PHOTOS, cropped=cropped)["total_g"].to_numpy()
        ours[name] = {"seconds": (time.perf_counter() - started) / len(PHOTOS), "totals": totals}
    rows = []
    for name, run in (ours | {STOCK[mode]: run for mode, run in stock.items()}).items():
        gap = np.abs(np.subtract(run["totals"], stock["float32"]["totals"])).mean()
        ratio = run["seconds"] / ours["Quadrat"]["seconds"]
        rows.append([name, f"{1 / run['seconds']:.1f}", f"{ratio:.2f}", f"{gap:.2f}"])
    print_table(["", "photos a second", "time, × Quadrat's", "mean gap from float32, g"], rows)


def processes(scratch: Path, networks: Path) -> None:
    Image.open(PHOTOS[0]).resize((4896, 2448), Image.Resampling.BICUBIC).save(scratch / "12.jpg", quality=92)
    jobs = {
        "`--help`": (("-m", "quadrat", "--help"), 3, {}),
        "`list`": (("-m", "quadrat", "list"), 3, {}),
        "`doctor`": (("-m", "quadrat", "doctor"), 3, {}),
        "one photo": ((*PREDICT, PHOTOS[0]), 5, {}),
        "one photo, with a report": ((*PREDICT, PHOTOS[0], "--report", scratch / "report.html"), 3, {}),
        "one photo, plain PyTorch script": ((PLAIN, "float32", networks, WEIGHTS, PHOTOS[0]), 1, {}),
        "one photo, first run": ((*PREDICT, PHOTOS[0]), 1, {"QUADRAT_CACHE": str(scratch / "cache")}),
        "20 photos of 12 megapixels": ((*PREDICT, *[scratch / "12.jpg"] * 20), 1, {}),
    }
    rows = []
    for name, (arguments, repeats, environment) in jobs.items():
        runs = [python(*arguments, **environment) for _ in range(repeats)]
        seconds, peak = statistics.median(run.seconds for run in runs), max(run.peak_gb for run in runs)
        rows.append([name, f"{seconds:.2f}", f"{peak:.2f}"])
    print_table(["whole process", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        kept = Path(sys.argv[1] if sys.argv[1:] else folder)
        throughput(kept)
        processes(Path(folder), kept)
