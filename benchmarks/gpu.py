"""Beside plain PyTorch with bf16 autocast and a DataLoader: python benchmarks/gpu.py [DEVICE] [PHOTOS]

It needs no download: the photos are synthetic and the weights random. On `cpu` the backbone is tiny,
which only shows that the script runs.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from common import VIT_B, print_table, save_random_backbone
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

import quadrat
from quadrat.biomass.data.synthetic import write_swards

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
PHOTOS = int(sys.argv[2]) if sys.argv[2:] else 2000
SIZE, STRIPS, BATCH, EPOCHS, FOLDS, TUNED_BLOCKS = 280, 4, 8, 4, 2, 2
WORKERS = min(os.cpu_count() or 1, 16)


class Strips(Dataset):
    def __init__(self, photos: list[Path], strips: int, augmented: bool) -> None:
        self.photos, self.strips = photos, strips
        changes = [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.ColorJitter(0.2, 0.2, 0.2)]
        self.prepare = v2.Compose(
            [
                v2.Resize((SIZE, strips * SIZE)),
                *changes * augmented,
                v2.ToImage(),
                v2.ToDtype(torch.float32, True),
            ]
        )

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, place: int) -> torch.Tensor:
        return torch.stack(self.prepare(Image.open(self.photos[place]).convert("RGB")).chunk(self.strips, -1))


def batches(photos: list[Path], strips: int, batch: int, augmented: bool) -> DataLoader:
    options = {"num_workers": WORKERS, "pin_memory": DEVICE != "cpu", "persistent_workers": True}
    return DataLoader(Strips(photos, strips, augmented), batch, shuffle=augmented, **options)


def features(vit: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
    with torch.autocast(torch.device(DEVICE).type, torch.bfloat16):
        tokens = vit.forward_features(batch.to(DEVICE, non_blocking=True).flatten(0, 1))
    return tokens.float().mean(1).reshape(len(batch), -1)


def plain_backbone(backbone: str) -> torch.nn.Module:
    vit = timm.create_model(f"local-dir:{backbone}", pretrained=True, img_size=SIZE)
    return vit.to(DEVICE).eval().requires_grad_(False)


def plain_training(backbone: str, photos: list[Path]) -> None:
    """A network for each fold and one on all the photos, as Quadrat trains."""
    for used in [*(photos[fold::FOLDS] for fold in range(FOLDS)), photos]:
        vit, loader = plain_backbone(backbone), batches(used, STRIPS, BATCH, True)
        head = torch.nn.Linear(STRIPS * vit.embed_dim, 5, device=DEVICE)
        optimiser = torch.optim.AdamW([*head.parameters(), *vit.blocks[-TUNED_BLOCKS:].parameters()], 1e-5)
        for epoch in range(EPOCHS + 1):
            vit.blocks[-TUNED_BLOCKS:].requires_grad_(epoch > 0)
            for batch in loader:
                optimiser.zero_grad()
                head(features(vit, batch)).abs().mean().backward()
                optimiser.step()
        head.bias.cpu()


def timed(job) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def main(scratch: Path) -> None:
    shrunk = {"depth": 3, "embed_dim": 48, "num_heads": 3} if DEVICE == "cpu" else {}
    backbone = save_random_backbone(scratch / "backbone", VIT_B, **shrunk)
    write_swards(cuts := scratch / "cuts.csv", 8, min(12, max(2, PHOTOS // 8)), 0)
    photos = [scratch / name for name in pd.read_csv(cuts)["photo"]]
    for photo in photos:
        Image.open(photo).resize((2000, 1000)).save(photo, quality=92)
    options = {"device": DEVICE, "engine": "torch", "cache": False}
    model, vit = (
        quadrat.train("biomass", cuts, set={"backbone": backbone}, **options),
        plain_backbone(backbone),
    )
    many = np.resize(photos, PHOTOS).tolist()
    model.predict(photos), features(vit, torch.zeros(32, 2, 3, SIZE, SIZE))
    settings = {"backbone": backbone, "size": SIZE, "columns": STRIPS, "batch_size": BATCH, "accumulate": 1}
    settings |= {"frozen_epochs": 1, "epochs": EPOCHS, "folds": FOLDS, "unfreeze": TUNED_BLOCKS}
    jobs = {
        f"predict {PHOTOS} photos, in {model.record.members[0].precision}": (
            lambda: model.predict(many),
            lambda: [features(vit, batch).cpu() for batch in batches(many, 2, 32, False)],
        ),
        f"fine-tune on {len(photos)}": (
            lambda: quadrat.train("biomass", cuts, recipe="strips", set=settings, **options),
            lambda: plain_training(backbone, photos),
        ),
    }
    times = {name: [timed(job) for job in pair] for name, pair in jobs.items()}
    card = torch.cuda.get_device_name(DEVICE) if DEVICE.startswith("cuda") else DEVICE
    rows = [
        [name, f"{ours:.1f}", f"{plain:.1f}", f"{plain / ours:.1f}"] for name, (ours, plain) in times.items()
    ]
    print_table([card, "Quadrat, seconds", "plain", "ratio"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
