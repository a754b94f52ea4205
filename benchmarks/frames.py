"""The frame finder: python benchmarks/frames.py [finding] [frameless] [masses] [time]"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import CSIRO, DATA, print_machine, print_table
from frame_composites import composite
from PIL import Image

import quadrat
from quadrat.run.framing import Framer, framed
from quadrat.run.sources import list_photos
from quadrat.vision.engines import Runtime

COMPOSITES, TIMED = 240, 24
FIRST_SEED = 1000  # lower ones were used to choose the fit's rules
CORNERS = [f"{axis}{number}" for number in range(1, 5) for axis in "xy"]
ALL_SWARDS = sorted(CSIRO.glob("train/*.jpg"))
SWARDS = ALL_SWARDS[len(ALL_SWARDS) * 3 // 4 :]  # those that the finder did not learn from
FRAMELESS = (
    *("dock/images/*", "soy/images/*", "peanut/images/*", "wheat/images/*", "maize/images/*/*"),
    *("dubai/images/*", "deepweeds/test/*", "deepweeds/train/*/*", "soy/plants/*/*", "seedlings/*/*/*"),
)


def framings(paths, **options):
    entries = Framer(Runtime.choose("cpu")).settle_all(framed(list_photos(paths), **options))
    return [entry.framing for entry in entries]


def write_composites(folder, count, squares=True, size=None):
    """For each, its path, its inside corners, its frame's style and its sward's path."""
    made = []
    for seed in range(count):
        source = SWARDS[seed % len(SWARDS)]
        sward, other = Image.open(source), Image.open(SWARDS[(seed + 7) % len(SWARDS)])
        sides = (700, 300)
        if squares and seed % 5 == 0:
            sward, sides = sward.crop((500, 0, 1500, 1000)), (500, 500)
        photo, corners, style = composite(FIRST_SEED + seed, sward, other, sides, size)
        photo.save(path := folder / f"{seed:03}.jpg", quality=90)
        made.append((path, corners, style, source))
    return made


def finding(folder):
    made = write_composites(folder, COMPOSITES)
    gaps = defaultdict(list)
    for (path, corners, style, _), framing in zip(made, framings(folder), strict=True):
        gap = np.nan
        if framing.outline:
            distances = np.linalg.norm(np.array(framing.outline.corners)[:, None] - corners, axis=2)
            gap = distances.min(axis=0).max() / np.hypot(*Image.open(path).size)
        gaps[style].append(gap)
    gaps = dict(sorted(gaps.items())) | {"all": np.concatenate(list(gaps.values()))}
    rows = [
        [
            style,
            len(values),
            f"{np.mean(np.less_equal(values, 0.02)):.1%}",
            np.isnan(values).sum(),
            np.greater(values, 0.02).sum(),
            f"{np.nanmedian(values):.2%}",
        ]
        for style, values in gaps.items()
    ]
    print_table(["frame", "photos", "within 2%", "abstained", "missed", "median gap"], rows)


def frameless(_):
    rows = []
    for pattern in FRAMELESS:
        paths = sorted(DATA.glob(pattern))
        invented = [path for path, framing in zip(paths, framings(paths), strict=True) if framing.outline]
        rows.append([pattern, len(paths), len(invented), *(path.name for path in invented)])
    crops = framings(ALL_SWARDS, frame_cm=[70, 30], needs_scale=True)
    rows.append(["csiro, not taken as crops", len(crops), sum(crop.kind != "cropped" for crop in crops)])
    print_table(["photos", "count", "frames invented"], rows)


def masses(folder):
    made = write_composites(folder, 2 * len(SWARDS), squares=False)
    model = quadrat.load("pasture")
    found = model.predict(folder)
    true = model.predict(SWARDS)["total_g"].to_numpy()[np.arange(len(made)) % len(SWARDS)]
    is_found = ((found["framing"] == "found") & found["total_g"].notna()).to_numpy()
    given = pd.DataFrame([corners.ravel() for _, corners, *_ in made], columns=CORNERS)
    exact = model.predict(given.assign(photo=[str(path) for path, *_ in made]))
    rows = []
    for name, results in (("found", found), ("true", exact)):
        gaps = (results["total_g"].to_numpy() - true)[is_found]
        shares = [gaps.mean() / true[is_found].mean(), np.abs(gaps).mean() / true[is_found].mean()]
        rows.append([name, is_found.sum(), f"{shares[0]:+.1%}", f"{shares[1]:.1%}"])
    print_table(["corners", "photos", "mean gap", "mean absolute gap"], rows)


def timing(folder):
    """Against the same photos with their corners given, so that only the finding differs."""
    write_composites(folder, TIMED // 3, squares=False, size=(4032, 3024))
    model = quadrat.load("pasture", cache=False)
    phone = model.predict(folder).query("framing == 'found'")
    crops = pd.DataFrame({"photo": map(str, SWARDS[: TIMED // 2])})
    cases = {
        "12 megapixels, with a frame": (phone[["photo"]], phone[["photo", *CORNERS]]),
        "2000 × 1000 crops": (crops, crops.assign(framing="cropped")),
    }
    rows = []
    for name, tables in cases.items():
        seconds = np.array([[seconds_for(model, table) for table in tables] for _ in range(5)])
        searched, told = np.median(seconds, axis=0) / len(tables[0]) * 1000
        rows.append([name, f"{told:.0f}", f"{searched:.0f}", f"{searched / told - 1:+.1%}"])
    print_table(["photos", "ms, told", "ms, searched", "added"], rows)


def seconds_for(model, table):
    started = time.perf_counter()
    model.predict(table)
    return time.perf_counter() - started


if __name__ == "__main__":
    parts = {"finding": finding, "frameless": frameless, "masses": masses, "time": timing}
    print_machine()
    for part in sys.argv[1:] or parts:
        with TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
