"""Each task on a GPU, beside plain PyTorch with bf16 autocast and a DataLoader. Arguments: DEVICE PHOTOS.

It needs no download: the photos are synthetic and the weights random. Both sides run each job twice, and
the second run counts. On `cpu` the backbones are tiny, which only shows that the script runs.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from common import VIT_B, VIT_S, print_table, save_random_backbone
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

import quadrat
from quadrat.biomass.data.synthetic import write_swards

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
PHOTOS = int(sys.argv[2]) if sys.argv[2:] else 4000
SIZE, STRIPS, BATCH, EPOCHS, FOLDS, TUNED_BLOCKS = 280, 4, 8, 4, 2, 2
WORKERS = min(os.cpu_count() or 1, 16)
ON_DEVICE = {"device": DEVICE, "engine": "torch", "cache": False}
Jobs = dict[str, tuple[Callable[[], object], Callable[[], object]]]  # Quadrat's, and the plain one


class Strips(Dataset):
    """Each photo as a row of square tiles, in bytes."""

    def __init__(self, photos: list[Path], strips: int, size: int, augmented: bool) -> None:
        self.photos, self.strips, self.size = photos, strips, (strips * size, size)
        changes = [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.ColorJitter(0.2, 0.2, 0.2)]
        self.prepare = v2.Compose([*(changes if augmented else []), v2.ToImage()])

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, place: int) -> torch.Tensor:
        photo = Image.open(self.photos[place])
        photo.draft("RGB", self.size)
        return torch.stack(self.prepare(photo.convert("RGB").resize(self.size)).chunk(self.strips, -1))


def batches(tiles: Strips, batch: int, shuffle: bool = False) -> DataLoader:
    return DataLoader(
        tiles, batch, shuffle, num_workers=WORKERS, pin_memory=DEVICE != "cpu", persistent_workers=True
    )


def features(vit: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
    with torch.autocast(torch.device(DEVICE).type, torch.bfloat16):
        tokens = vit.forward_features(batch.to(DEVICE, non_blocking=True).flatten(0, 1) / 255)
    return tokens.float().mean(1).reshape(len(batch), -1)


def plain_backbone(backbone: str, size: int) -> torch.nn.Module:
    vit = timm.create_model(f"local-dir:{backbone}", pretrained=True, img_size=size)
    return vit.to(DEVICE).eval().requires_grad_(False)


def predicting(model: quadrat.Model, photos: list[Path], backbone: str, strips: int, size: int) -> tuple:
    """The plain script stops at the backbone's features."""
    many = np.resize(photos, PHOTOS).tolist()
    vit, loader = plain_backbone(backbone, size), batches(Strips(many, strips, size, False), 32)
    return lambda: model.predict(many), lambda: torch.cat([features(vit, batch) for batch in loader]).cpu()


def plain_training(backbone: str, photos: list[Path]) -> None:
    """A network for each fold and one on all the photos, as Quadrat trains."""
    for used in [*(photos[fold::FOLDS] for fold in range(FOLDS)), photos]:
        vit, loader = plain_backbone(backbone, SIZE), batches(Strips(used, STRIPS, SIZE, True), BATCH, True)
        head = torch.nn.Linear(STRIPS * vit.embed_dim, 5, device=DEVICE)
        optimiser = torch.optim.AdamW([*head.parameters(), *vit.blocks[-TUNED_BLOCKS:].parameters()], 1e-5)
        for epoch in range(EPOCHS + 1):
            vit.blocks[-TUNED_BLOCKS:].requires_grad_(epoch > 0)
            for batch in loader:
                optimiser.zero_grad()
                head(features(vit, batch)).abs().mean().backward()
                optimiser.step()
        head.bias.cpu()


def random_backbone(folder: Path, name: str) -> str:
    shrunk = {"depth": 3, "embed_dim": 48, "num_heads": 3} if DEVICE == "cpu" else {}
    return save_random_backbone(folder, name, **shrunk)


def biomass_jobs(scratch: Path, cuts: Path, photos: list[Path]) -> Jobs:
    backbone = random_backbone(scratch / "base", VIT_B)
    model = quadrat.train("biomass", cuts, set={"backbone": backbone}, **ON_DEVICE)
    settings = {"backbone": backbone, "size": SIZE, "columns": STRIPS, "batch_size": BATCH, "accumulate": 1}
    settings |= {"frozen_epochs": 1, "epochs": EPOCHS, "folds": FOLDS, "unfreeze": TUNED_BLOCKS}
    return {
        f"`ridge` on {PHOTOS} photos": predicting(model, photos, backbone, strips=2, size=SIZE),
        f"fine-tune `strips` on {len(photos)}": (
            lambda: quadrat.train("biomass", cuts, recipe="strips", set=settings, **ON_DEVICE),
            lambda: plain_training(backbone, photos),
        ),
    }


def plot_jobs(scratch: Path, swards: list[Path]) -> Jobs:
    """Species and cover on 640 px photos. The plain script gives its backbone as many patches a photo."""
    backbone = random_backbone(scratch / "small", VIT_S)
    rows = []
    for number, sward in enumerate(swards[:16]):
        square = Image.open(sward).crop((0, 0, 640, 640))
        square.save(photo := scratch / f"plot-{number}.jpg", quality=92)
        pixels = np.asarray(square)
        Image.fromarray((pixels[..., 1] > pixels[..., 0]).astype(np.uint8)).save(photo.with_suffix(".png"))
        rows.append({"photo": photo, "mask": photo.with_suffix(".png"), "species": f"Plant {number % 2}"})
    table = pd.DataFrame(rows)
    table[["photo", "mask"]].to_csv(scratch / "masks.csv", index=False)
    (scratch / "classes.csv").write_text("id,name\n0,soil\n1,plant\n")
    species = quadrat.train("species", table[["photo", "species"]], set={"backbone": backbone}, **ON_DEVICE)
    brief = {"backbone": backbone, "taps": [-1], "epochs": 1, "views": 16, "pixels_per_patch": 16}
    cover = quadrat.train("cover", scratch / "masks.csv", recipe="probe", set=brief, **ON_DEVICE)
    tiler, plots = species.pipeline.passes[0].tiling, list(table["photo"])
    tiles = len(tiler.tiles(Image.open(plots[0])))
    return {
        f"`dense` on {PHOTOS} photos": predicting(species, plots, backbone, strips=tiles, size=tiler.size),
        f"`probe` on {PHOTOS} photos": predicting(cover, plots, backbone, strips=1, size=640 // 16 * 14),
    }


def warm_seconds(job: Callable[[], object]) -> float:
    job()
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def main(scratch: Path) -> None:
    write_swards(cuts := scratch / "cuts.csv", 8, min(12, max(2, PHOTOS // 8)), 0)
    photos = [scratch / name for name in pd.read_csv(cuts)["photo"]]
    for photo in photos:
        Image.open(photo).resize((2000, 1000)).save(photo, quality=92)
    rows = []
    for name, pair in (biomass_jobs(scratch, cuts, photos) | plot_jobs(scratch, photos)).items():
        ours, plain = map(warm_seconds, pair)
        rows.append([name, f"{ours:.1f}", f"{plain:.1f}", f"{plain / ours:.1f}"])
    card = torch.cuda.get_device_name(DEVICE) if DEVICE.startswith("cuda") else DEVICE
    print_table([card, "Quadrat, seconds", "plain", "ratio"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
