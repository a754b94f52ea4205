"""Kills at random moments, and 500 against 5,000 photos: python benchmarks/resilience.py [kills|flat]

Both use synthetic photos and a small backbone with random weights.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import print_machine, print_table, python, save_random_backbone
from PIL import Image

import quadrat
from quadrat.biomass.data.synthetic import write_swards

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from drawing import write_cover, write_plants

KILLS = 20


def train(scratch: Path) -> dict[str, Path]:
    """Each task's model folder, with a folder of one photo of its kind beside it."""
    backbone = {"backbone": save_random_backbone(scratch / "backbone", depth=2, embed_dim=48, num_heads=3)}
    write_swards(scratch / "cuts.csv", 4, 4, 0)
    probe = {"size": 128, "pixels_per_patch": 16, "taps": [-1], "width": 8, "views": 64, "epochs": 4}
    jobs = {
        "biomass": (scratch / "cuts.csv", {"sizes": [112], "taps": [-1]}, "cuts/*.jpg"),
        "species": (write_plants(scratch / "plants"), {"size": 112}, "plants/Poa*/*.png"),
        "cover": (write_cover(scratch / "masks"), probe, "masks/images/*.png"),
    }
    for task, (data, settings, _) in jobs.items():
        quadrat.train(task, data, set=backbone | settings | {"precision": "float32"}).save(scratch / task)
    return {task: min(scratch.glob(pattern)) for task, (*_, pattern) in jobs.items()}


def write_photos(folder: Path, like: Path, number: int) -> Path:
    folder.mkdir()
    pixels = np.array(Image.open(like))
    for place in range(number):
        pixels[:8, :8] = np.random.default_rng(place).integers(0, 255, (8, 8, 3))
        Image.fromarray(np.roll(pixels, place, axis=1)).save(folder / f"{place}.jpg", quality=90)
    return folder


def forget(cache: Path) -> None:
    for section in ("features", "results"):
        shutil.rmtree(cache / "quadrat-cache" / section, ignore_errors=True)


def kills(scratch: Path, samples: dict[str, Path]) -> None:
    """A run is killed and started again until it ends. Its files must be those of an unbroken run."""
    rng, rows, out = np.random.default_rng(0), [], scratch / "out"
    for task, sample in samples.items():
        photos = write_photos(scratch / f"some-{task}", sample, 100 if task == "biomass" else 400)
        command = ["-m", "quadrat", "predict", photos, "-m", scratch / task, "-o", out / "r.csv"]
        command += ["--maps", out / "maps"]

        def files() -> dict[Path, bytes]:
            return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

        seconds, expected = python(*command).seconds, files()
        killed = finished = same = 0
        while killed < KILLS:
            forget(scratch / "cache"), shutil.rmtree(out)
            while True:
                run = subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL)
                try:
                    run.wait(rng.uniform(0.3, 0.5 * seconds) if killed < KILLS else None)
                    break
                except subprocess.TimeoutExpired:
                    run.kill(), run.wait()
                    killed += 1
            finished, same = finished + 1, same + (files() == expected)
        rows.append([task, killed, f"{same} of {finished}"])
        shutil.rmtree(out)
    print_table(["task", "kills", "runs that ended with the same table and maps, byte for byte"], rows)


def flat(scratch: Path, samples: dict[str, Path]) -> None:
    rows = []
    for task, sample in samples.items():
        runs = {}
        for number in (1, 500, 5000):
            photos = write_photos(scratch / f"{task}-{number}", sample, number)
            forget(scratch / "cache")
            runs[number] = python("-m", "quadrat", "predict", photos, "-m", scratch / task)
        each = [f"{1000 * (runs[n].seconds - runs[1].seconds) / n:.1f}" for n in (500, 5000)]
        rows.append([task, *each, *(f"{runs[n].peak_gb:.2f}" for n in (500, 5000))])
    print_table(["task", "ms per photo, 500", "5,000", "peak GB, 500", "5,000"], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["QUADRAT_CACHE"] = str(Path(folder) / "cache")
        trained = train(Path(folder))
        for part in (kills, flat):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(folder), trained)
