"""What a photo costs the processor when the network costs nothing, in all and under the GIL.

The part under the GIL cannot be spread over cores, and so caps a GPU or a cluster. It is sampled by py-spy.
Arguments: the tasks to time, and a folder to keep py-spy's stacks in.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from pathlib import Path

import pandas as pd
from common import CSIRO, DATA, print_machine, print_table, save_random_backbone

import quadrat
from quadrat.vision.engines import Runtime

PHOTOS = 300
SAMPLES_A_SECOND = 400
_start = Runtime.start


class InstantEngine:
    """Runs the real network once for each shape, and from then on repeats that answer."""

    queue_depth = 8

    def __init__(self, *arguments) -> None:
        self.engine, self.answers = _start(*arguments), {}

    def submit(self, tiles) -> Future:
        if tiles.shape not in self.answers:
            self.answers[tiles.shape] = self.engine.submit(tiles).result()
        future = Future()
        future.set_result(self.answers[tiles.shape])
        return future


def distinct_copies(sources: list[Path], folder: Path) -> list[Path]:
    """A few bytes after each JPEG's end make it another photo to the cache."""
    folder.mkdir()
    for number in range(PHOTOS):
        (folder / f"{number}.jpg").write_bytes(sources[number % len(sources)].read_bytes() + os.urandom(8))
    return sorted(folder.iterdir())


def species_model(scratch: Path) -> quadrat.Model:
    """One block of the real width, so that features have their real size."""
    plants = [
        (photo, folder.name)
        for folder in sorted((DATA / "soy/plants").iterdir())
        for photo in sorted(folder.iterdir())[:6]
    ]
    settings = {"backbone": save_random_backbone(scratch / "backbone", depth=1), "precision": "bf16"}
    return quadrat.train("species", pd.DataFrame(plants, columns=["photo", "species"]), set=settings)


def milliseconds(model: quadrat.Model, photos: list[Path], stacks: Path, **options) -> list[str]:
    """For each photo: processor time in all, and under the GIL."""
    model.predict(photos[:4], **options)
    half = len(photos) // 2
    started = time.process_time()
    model.predict(photos[4:half], **options)
    in_all = (time.process_time() - started) / (half - 4)
    spy = ["py-spy", "record", "--gil", "--nonblocking", "--format", "raw", "--rate", str(SAMPLES_A_SECOND)]
    with subprocess.Popen([*spy, "-o", stacks, "-p", str(os.getpid())], stdout=subprocess.PIPE) as sampler:
        sampler.stdout.readline()  # it has started
        model.predict(photos[half:], **options)
        sampler.send_signal(signal.SIGINT)
        sampler.communicate()
    samples = sum(int(line.rpartition(" ")[2]) for line in stacks.read_text().splitlines())
    return [f"{1000 * in_all:.1f}", f"{1000 * samples / SAMPLES_A_SECOND / (len(photos) - half):.2f}"]


def main(scratch: Path, tasks: list[str], kept: Path) -> None:
    swards = sorted((CSIRO / "train").glob("*.jpg"))
    frames = [DATA / "soy" / name for name in pd.read_csv(DATA / "soy/test.csv")["photo"]]
    jobs = {
        "biomass": (lambda: quadrat.load("pasture", device="cpu"), swards, "2000×1000"),
        "species": (lambda: species_model(scratch), frames, "640×640"),
        "cover": (lambda: quadrat.load("green-cover", device="cpu"), frames, "640×640"),
    }
    rows = []
    for task in tasks or jobs:
        load, sources, size = jobs[task]
        model = load()
        Runtime.start = lambda *arguments: InstantEngine(*arguments)
        for cropped in (False, True):
            name = f"{task}-cropped" if cropped else task
            photos = distinct_copies(sources, scratch / name)
            times = milliseconds(model, photos, kept / f"{name}.txt", cropped=cropped)
            rows.append([task, size, "no" if cropped else "yes", *times])
    print_table(["task", "JPEG", "looks for a frame", "ms a photo, in all", "under the GIL"], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        folders = [Path(word) for word in sys.argv[1:] if Path(word).is_dir()]
        wanted = [word for word in sys.argv[1:] if not Path(word).is_dir()]
        main(Path(folder), wanted, folders[0] if folders else Path(folder))
