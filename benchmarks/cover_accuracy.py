"""The cover recipes, a U-Net and a colour rule, trained on each set's train.csv and scored on its test.csv.

python benchmarks cover_accuracy [SET...] [--only METHOD...] [--device cuda]

The networks take a fixed number of steps, so the device changes only the time.
"""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from common import DATA, print_table
from PIL import Image
from torch import nn
from torch.nn.functional import interpolate

import quadrat
from quadrat.cover.data.datasets import read_examples
from quadrat.cover.data.pieces import read_pieces
from quadrat.cover.methods.networks.layers import conv_unit
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.networks.losses import entropy_and_iou
from quadrat.cover.methods.probe.sampling import Sampler
from quadrat.cover.recipe import load_recipe
from quadrat.learn.runs import trains_in_bf16
from quadrat.learn.schedule import Schedule
from quadrat.learn.trainer import Plan, fit
from quadrat.vision.backbone import Normalised
from quadrat.vision.engines import Runtime

SETS = ["wheat", "soy", "dubai", "peanut"]
STEPS, BATCH, CROP = 1000, 8, 256  # of the U-Net and of PIDNet
# For so few steps, from random weights.
PIDNET = {
    "size": CROP,
    "batch_size": BATCH,
    "learning_rate": 0.003,
    "hard_least": 16384,
    "scales": [0.7, 1.4],
    "best_epoch": False,
    "validation_share": 0.0,
}

Results = Iterator[tuple[str, dict]]  # the name and scores of each run


class Unet(nn.Module):
    """On a pretrained ResNet-18, with the decoder widths that segmentation-models-pytorch has by default."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.encoder = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True)
        self.normalised = Normalised(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
        channels, *skips = reversed(self.encoder.feature_info.channels())
        self.stages = nn.ModuleList()
        for skip, width in zip([*skips, 0], (256, 128, 64, 32, 16), strict=True):
            self.stages.append(nn.Sequential(conv_unit(channels + skip, width), conv_unit(width, width)))
            channels = width
        self.classify = nn.Conv2d(channels, classes, 3, padding=1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        *skips, values = self.encoder(self.normalised(pixels))
        for stage in self.stages:
            values = interpolate(values, scale_factor=2)
            values = stage(torch.cat([values, skips.pop()], dim=1) if skips else values)
        return self.classify(values)


class UnetLearner(CoverLearner):
    """With the probe's class weights, sampling, augmentation and loss, and a fresh view for each sample."""

    def __init__(self, pieces, recipe) -> None:
        super().__init__(pieces, recipe)
        self.recipe, self.sampler = recipe, Sampler(pieces, recipe)
        torch.manual_seed(recipe.seed)
        self.network = Unet(pieces.classes).to(memory_format=torch.channels_last)

    def forward(self, samples, epoch):
        rng = self._generator()
        views = [self.sampler.view(piece, rng) for piece in samples]
        return self.loss(*map(self._batch, zip(*views, strict=True)))

    def loss(self, pixels, labels):
        return entropy_and_iou(self.network(pixels), labels, self.class_weights, self.recipe.overlap_weight)


def trained_unet(folder: Path, device: str, seed: int) -> nn.Module:
    recipe = load_recipe("probe", {"seed": seed, "size": CROP})
    pieces = read_pieces(read_examples(folder / "train.csv", recipe), recipe)
    schedule = Schedule(
        frozen_epochs=0,
        epochs=1,
        layers=0,
        stages=1,
        curve="cosine",
        frozen_rate=(0, 0),
        head_rate=(0.001, 0),
        backbone_rate=(0, 0),
        head_warmup=0.05,
    )
    in_bf16 = trains_in_bf16("bf16", Runtime.choose(device))
    plan = Plan(
        schedule, BATCH, accumulate=1, weight_decay=0.01, patience=1, seed=seed, device=device, bf16=in_bf16
    )
    learner, samples = UnetLearner(pieces, recipe), pieces.draw(STEPS * BATCH, np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as scratch:
        fit(learner, samples, [], plan, Path(scratch), "U-Net")
    return learner.network.to(device).eval()


def scores_of(segment: Callable[[np.ndarray], np.ndarray], folder: Path) -> dict:
    with tempfile.TemporaryDirectory() as maps:
        for name in pd.read_csv(folder / "test.csv")["photo"]:
            found = segment(np.asarray(Image.open(folder / name)))
            Image.fromarray(found.astype(np.uint8)).save(Path(maps) / f"{Path(name).stem}.png")
        return quadrat.evaluate(folder / "test.csv", predictions=maps)


def unet(folder: Path, device: str) -> Results:
    @torch.no_grad()
    def segment(pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        padded = np.pad(pixels, [(0, -height % 32), (0, -width % 32), (0, 0)], "symmetric")
        return (
            network(torch.tensor(padded[None], device=device))[0, :, :height, :width]
            .argmax(0)
            .numpy(force=True)
        )

    for seed in range(3):
        network = trained_unet(folder, device, seed)
        yield f"U-Net, seed {seed}", scores_of(segment, folder)


def canopeo(folder: Path, device: str) -> Results:
    def is_green(pixels: np.ndarray) -> np.ndarray:
        red, green, blue = np.moveaxis(pixels.astype(float), -1, 0)
        return (red < 0.95 * green) & (blue < 0.95 * green) & (2 * green - red - blue > 20)

    if list(pd.read_csv(folder / "classes.csv")["name"]) == ["soil", "plant"]:
        yield "Canopeo's rule", scores_of(is_green, folder)


def trained(folder: Path, device: str, recipe: str, settings: dict):
    return quadrat.train(
        "cover", folder / "train.csv", recipe=recipe, set=settings, device=device, cache=False
    )


def probe(folder: Path, device: str) -> Results:
    yield "`probe`", quadrat.evaluate(folder / "test.csv", trained(folder, device, "probe", {}))


def pidnet(folder: Path, device: str, head: str = "transposed") -> Results:
    epochs = math.ceil(STEPS / math.ceil(len(pd.read_csv(folder / "train.csv")) / BATCH))
    model = trained(folder, device, "pidnet", PIDNET | {"epochs": epochs, "head": head})
    yield f"`pidnet`, {head} head", quadrat.evaluate(folder / "test.csv", model)


def pidnet_original(folder: Path, device: str) -> Results:
    return pidnet(folder, device, head="original")


METHODS = {method.__name__: method for method in (probe, unet, pidnet, pidnet_original, canopeo)}


def rows(name: str, method: str, device: str) -> Iterator[list[str]]:
    started = time.perf_counter()
    for label, scores in METHODS[method](DATA / name, device):
        classes = scores["classes"].values()
        each = ", ".join(f"{found['iou']:.2f}" for found in classes)
        error = np.mean([found["share_error"] for found in classes])
        row = [name, label, f"{scores['miou']:.3f}", f"{scores['dice']:.3f}", each, f"{error:.1f}"]
        print(row, f"{time.perf_counter() - started:.0f} s", file=sys.stderr, flush=True)
        yield row
        started = time.perf_counter()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=["probe", "unet", "pidnet", "canopeo"])
    parser.add_argument("--device", default="cpu")
    asked = parser.parse_args()
    print_table(
        ["set", "method", "mIoU", "Dice", "IoU of each class", "error of a share, points"],
        [row for name in asked.sets for method in asked.only for row in rows(name, method, asked.device)],
    )
