"""Each published recipe on a GPU at its published size, with random weights. Arguments: DEVICE [RECIPE...].

Only the photos, the epochs and the folds are few. On `cpu` the sizes are tiny, to show that the script runs.
"""

import gc
import sys
import tempfile
import time
from pathlib import Path

import torch
from common import print_table, save_random_backbone
from stand_ins import PLOTS, SWARDS, copies, cover_model, cuts, plants

import quadrat

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
ON_CARD = DEVICE != "cpu"
ON_DEVICE = {"device": DEVICE, "engine": "torch", "cache": False}
CUTS, PREDICTED = 24, 32 if ON_CARD else 2
VIT_H = "vit_huge_plus_patch16_dinov3"
BACKBONES = {"strips": VIT_H, "film": VIT_H, "tile-sum": VIT_H, "stacked-ridge": "vit_7b_patch16_dinov3"}
BACKBONES |= {"multiscale": "vit_base_patch14_reg4_dinov2", "pidnet": None}
BRIEF = {"folds": 2, "frozen_epochs": 1, "epochs": 2, "patience": 0, "keep": "folds"}


def trained(recipe: str, scratch: Path) -> quadrat.Model:
    if recipe == "pidnet":
        return cover_model(recipe, {"epochs": 3} | ({} if ON_CARD else {"size": 128}), **ON_DEVICE)
    tiny = {} if ON_CARD else {"depth": 8, "embed_dim": 32, "num_heads": 2}
    settings = {"backbone": save_random_backbone(scratch / "backbone", BACKBONES[recipe], DEVICE, **tiny)}
    if not ON_CARD:
        settings |= {"sizes": [32]} if recipe == "stacked-ridge" else {"size": 32}
    if recipe == "multiscale":
        return quadrat.train("species", plants(10), recipe=recipe, set=settings, **ON_DEVICE)
    settings |= {} if recipe == "stacked-ridge" else BRIEF
    table = cuts(CUTS, scratch / "cuts")
    return quadrat.train("biomass", table, recipe=recipe, set=settings, cropped=True, **ON_DEVICE)


def row(recipe: str, scratch: Path) -> list[object]:
    model = trained(recipe, scratch)
    log = model.training_log
    learned = f"{CUTS / 2 / log['seconds'].iloc[-1]:.1f}" if BACKBONES[recipe] == VIT_H else ""
    photos = copies(SWARDS if model.task == "biomass" else PLOTS["photo"], PREDICTED, scratch / "photos")
    model.predict(photos)
    started = time.perf_counter()
    statuses = model.predict(photos)["status"]
    predicted = len(photos) / (time.perf_counter() - started)
    assert statuses.str.match("ok|unfamiliar|outside range").all(), set(statuses)
    peak = torch.cuda.max_memory_allocated(DEVICE) / 1e9 if ON_CARD else 0
    return [f"`{recipe}`", learned, f"{predicted:.1f}", f"{peak:.1f}"]


if __name__ == "__main__":
    rows = []
    for name in sys.argv[2:] or BACKBONES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(row(name, Path(folder)))
        gc.collect()
        if ON_CARD:
            torch.cuda.reset_peak_memory_stats(DEVICE)
    card = torch.cuda.get_device_name(DEVICE) if ON_CARD else DEVICE
    print_table([card, "photos a second, fine-tuning", "predicting", "peak GB on the card"], rows)
