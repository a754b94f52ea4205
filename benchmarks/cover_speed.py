"""Cover from JPEG files to a table and maps, beside plain float32 PyTorch passes.

python benchmarks cover_speed [PIDNET]

PIDNET is a trained `pidnet`, since untrained weights say nothing of whether int8 keeps the map. Without one,
it is trained briefly on the soy photos.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from common import DATA, VIT_S, print_machine, print_table
from PIL import Image

import quadrat
from quadrat.cover.inference.windows import starts
from quadrat.cover.methods.probe.network import Decoder

PHOTOS = sorted((DATA / "soy/images").iterdir())
SIDE = 640
BRIEFLY = {"size": 192, "batch_size": 8, "learning_rate": 0.003, "optimiser": "adamw", "epochs": 12}
BRIEFLY |= {"hard_least": 16384, "scales": [0.6, 1.2], "best_epoch": False, "validation_share": 0.0}


def seconds_each(work, items) -> float:
    work(items[:1])
    started = time.perf_counter()
    work(items)
    return (time.perf_counter() - started) / len(items)


def predicting(model, photos, cropped: bool = False) -> float:
    def work(photos) -> None:
        with tempfile.TemporaryDirectory() as folder:
            model.predict(photos, maps=folder, cropped=cropped, output=Path(folder) / "cover.csv")

    return seconds_each(work, photos)


def plain_probe() -> float:
    """The passes alone of `probe` at its full setting, whose speed does not depend on its weights."""
    backbone, decoder = timm.create_model(VIT_S, img_size=448).eval(), Decoder(768, 32, 2).eval()

    def work(windows) -> None:
        for window in windows:
            enlarged = torch.nn.functional.interpolate(window.permute(0, 3, 1, 2), 448, mode="bilinear")
            tokens = backbone.forward_intermediates(enlarged, [5, 11], norm=True, intermediates_only=True)
            decoder(window, torch.cat(tokens, dim=1).permute(0, 2, 3, 1))

    windows = len(starts(SIDE, 256, 0.125)) ** 2
    return windows * seconds_each(work, [torch.rand(1, 256, 256, 3)] * windows)


def plain_pidnet(model) -> float:
    """Each photo whole, from its file to its classes."""
    network = model.request(logits=True).graph.build().branches[0].network

    def work(photos) -> None:
        for photo in photos:
            network(torch.tensor(np.asarray(Image.open(photo)))[None])[0].argmax(0)

    return seconds_each(work, PHOTOS[:30])


def row(name: str, seconds: float, plain: float) -> list[str]:
    return [
        name,
        f"{1000 * seconds:.1f}",
        f"{SIDE**2 / 1e6 / seconds:.1f}",
        f"{1000 * plain:.0f}",
        f"{plain / seconds:.1f}",
    ]


def main(folder: str) -> None:
    green, pidnet = (quadrat.load(name, device="cpu", cache=False) for name in ("green-cover", folder))
    with torch.inference_mode():
        baselines = plain_probe(), plain_pidnet(pidnet)
    rows = [
        row("`green-cover`, beside `probe`", predicting(green, PHOTOS), baselines[0]),
        row(f"`pidnet` in {pidnet.record.precision}", predicting(pidnet, PHOTOS), baselines[1]),
        row("the same, `--cropped`", predicting(pidnet, PHOTOS, cropped=True), baselines[1]),
    ]
    print_table(["photos of 640 px", "ms per photo", "megapixels per second", "plain, ms", "ratio"], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            quadrat.train("cover", DATA / "soy/train.csv", recipe="pidnet", set=BRIEFLY).save(scratch)
        main(sys.argv[1] if sys.argv[1:] else scratch)
