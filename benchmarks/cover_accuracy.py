"""The cover recipes and a U-Net, each trained for about as long as `probe` takes.

python benchmarks cover_accuracy [SET...] [--ablation]

Needs segmentation-models-pytorch. With --ablation, PIDNet's head and rules are compared instead.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import segmentation_models_pytorch as smp
import torch
from common import DATA, print_machine, print_table
from PIL import Image

import quadrat
from quadrat.cover.data.datasets import read_examples
from quadrat.cover.data.pieces import read_pieces
from quadrat.cover.methods.networks import augment
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.networks.losses import entropy_and_iou
from quadrat.cover.recipe import load_recipe

CROP, BATCH = 256, 8
# Settings for minutes on a CPU, from random weights.
PIDNET = {
    "size": CROP,
    "batch_size": BATCH,
    "learning_rate": 0.003,
    "hard_least": 16384,
    "scales": [0.7, 1.4],
    "best_epoch": False,
}
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def normalised(pixels: np.ndarray) -> torch.Tensor:
    return ((torch.tensor(pixels) / 255 - MEAN) / STD).permute(0, 3, 1, 2)


def unet(folder: Path, seconds: float, seed: int) -> torch.nn.Module:
    """Trained on all of train.csv in bf16, with the probe's views, class weights, sampling and loss."""
    recipe = load_recipe("probe", {})
    pieces = read_pieces(read_examples(folder / "train.csv", recipe), recipe)
    class_weights = CoverLearner(pieces, recipe).class_weights
    emphasis, rng = class_weights.numpy() ** 2, np.random.default_rng(seed)
    drawn = pieces.draw(recipe.views, rng)

    def view(piece: int) -> tuple[np.ndarray, np.ndarray]:
        return augment.view(*pieces.load(piece), pieces.spot(piece, rng, emphasis), recipe, rng)

    torch.manual_seed(seed)
    network = smp.Unet("tu-resnet18.a1_in1k", classes=pieces.classes).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    started = time.perf_counter()
    while (done := (time.perf_counter() - started) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = 1e-3 * min(1, 0.05 + 20 * done) * (1 + np.cos(np.pi * done)) / 2
        pixels, labels = map(np.stack, zip(*map(view, rng.choice(drawn, BATCH)), strict=True))
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(normalised(pixels))
        optimiser.zero_grad()
        entropy_and_iou(logits, torch.tensor(labels), class_weights, recipe.overlap_weight).backward()
        optimiser.step()
    return network.eval()


def unet_scores(network: torch.nn.Module, folder: Path) -> dict:
    with tempfile.TemporaryDirectory() as maps:
        for name in pd.read_csv(folder / "test.csv")["photo"]:
            pixels = np.asarray(Image.open(folder / name))
            padded = np.pad(pixels, [*((0, -side % 32) for side in pixels.shape[:2]), (0, 0)], "symmetric")
            with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
                found = network(normalised(padded[None]))[0].argmax(0)[: pixels.shape[0], : pixels.shape[1]]
            Image.fromarray(found.byte().numpy()).save(Path(maps) / f"{Path(name).stem}.png")
        return quadrat.evaluate(folder / "test.csv", predictions=maps)


def trained(folder: Path, recipe: str, settings: dict):
    started = time.perf_counter()
    model = quadrat.train(
        "cover", folder / "train.csv", recipe=recipe, set=settings, device="cpu", cache=False
    )
    return model, time.perf_counter() - started


def pidnet_epochs(folder: Path, seconds: float, settings: dict) -> int:
    trial, whole = trained(folder, "pidnet", PIDNET | settings | {"epochs": 2})
    each = trial.training_log["seconds"]
    return max(1, round((seconds - whole + each.sum()) / each.iloc[-1]))


def row(name: str, method: str, seconds: float, scores: dict) -> list:
    each = ", ".join(f"{found['iou']:.2f}" for found in scores["classes"].values())
    error = np.mean([found["share_error"] for found in scores["classes"].values()])
    cells = [
        name,
        method,
        f"{seconds / 60:.1f}",
        f"{scores['miou']:.3f}",
        f"{scores['dice']:.3f}",
        each,
        f"{error:.1f}",
    ]
    print(cells, file=sys.stderr)
    return cells


def compare(name: str) -> list:
    folder, test = DATA / name, DATA / name / "test.csv"
    probe, seconds = trained(folder, "probe", {})
    rows = [row(name, "`probe`", seconds, quadrat.evaluate(test, probe))]
    for seed in range(3):
        rows.append(
            row(name, f"U-Net, seed {seed}", seconds, unet_scores(unet(folder, seconds, seed), folder))
        )
    everything = {"validation_share": 0.0}
    pidnet, taken = trained(
        folder, "pidnet", PIDNET | everything | {"epochs": pidnet_epochs(folder, seconds, everything)}
    )
    return [*rows, row(name, "`pidnet`", taken, quadrat.evaluate(test, pidnet))]


def ablation(name: str) -> list:
    folder, rows = DATA / name, []
    for head in ("original", "transposed"):
        model, seconds = trained(folder, "pidnet", PIDNET | {"head": head, "epochs": 40, "learn_rules": True})
        rows.append(
            row(
                name,
                f"{head} head",
                seconds,
                quadrat.evaluate(folder / "test.csv", model.with_settings({"rules": "none"})),
            )
        )
    published = model.with_settings({"rules": [{"min_pixels": 500, "change": "*", "to": 0}]})
    rows.append(row(name, "and the 500 px rule", seconds, quadrat.evaluate(folder / "test.csv", published)))
    return [*rows, row(name, "or learned rules", seconds, quadrat.evaluate(folder / "test.csv", model))]


if __name__ == "__main__":
    print_machine()
    job, usual = (
        (ablation, ["soy"]) if "--ablation" in sys.argv else (compare, ["wheat", "soy", "dubai", "peanut"])
    )
    names = [word for word in sys.argv[1:] if not word.startswith("-")] or usual
    results = [cells for name in names for cells in job(name)]
    print_table(
        ["set", "method", "minutes", "mIoU", "Dice", "IoU of each class", "error of a share, points"], results
    )
