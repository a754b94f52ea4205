"""Each task on a GPU, beside plain PyTorch with bf16 autocast. Arguments: DEVICE PHOTOS [JOB...].

The weights are random, so it needs no download. Both sides do a smaller job first, which starts their
processes and plans their kernels. On `cpu` the backbones are tiny, which only shows that the script runs.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import batched
from pathlib import Path

import numpy as np
import timm
import torch
from common import VIT_B, VIT_S, print_table, save_random_backbone
from PIL import Image
from stand_ins import PLOTS, SWARDS, copies, cover_model, cuts, framed_swards, plants
from torch.utils.data import DataLoader, Dataset
from torchvision import io
from torchvision.transforms import v2

import quadrat
from quadrat.biomass.methods.networks.heads import SwiGlu
from quadrat.cover.inference.windows import Axis
from quadrat.cover.recipe import largest_window

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
PHOTOS = int(sys.argv[2]) if sys.argv[2:] else 6000
WARM_UP = 700  # photos
SIZE, STRIPS, BATCH, EPOCHS, FOLDS, TUNED_BLOCKS = 280, 4, 8, 6, 2, 2
WORKERS = min(os.cpu_count() or 1, 16)
START = "fork" if sys.platform == "linux" else None  # the quickest way to start a loader's processes
ON_DEVICE = {"device": DEVICE, "engine": "torch"}
SCRATCH = tempfile.TemporaryDirectory()
os.environ["QUADRAT_CACHE"] = SCRATCH.name  # on, as by default, and empty
autocast = partial(torch.autocast, torch.device(DEVICE).type, torch.bfloat16, DEVICE != "cpu")


def scratch(name: str) -> Path:
    return Path(SCRATCH.name, name)


@cache
def backbone(name: str) -> str:
    shrunk = {"depth": 6, "embed_dim": 48, "num_heads": 3} if DEVICE == "cpu" else {}
    return save_random_backbone(scratch(name), name, DEVICE, **shrunk)


class Tiles(Dataset):
    """Each photo at `size`, cut into square tiles of bytes that start at `lefts` and `tops`."""

    def __init__(self, photos, size, side, lefts, tops=(0,), augmented=False) -> None:
        self.photos, self.size, self.side, self.lefts, self.tops = photos, size, side, lefts, tops
        changes = [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.ColorJitter(0.2, 0.2, 0.2)]
        self.change = v2.Compose(changes if augmented else [v2.Identity()])

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, place: int) -> np.ndarray:
        photo = Image.open(self.photos[place])
        photo.draft("RGB", self.size)
        pixels = np.asarray(self.change(photo.convert("RGB").resize(self.size)))
        return np.stack([pixels[y : y + self.side, x : x + self.side] for y in self.tops for x in self.lefts])


def loader(tiles: Tiles, batch: int, shuffle: bool = False) -> DataLoader:
    return DataLoader(
        tiles,
        batch,
        shuffle,
        num_workers=WORKERS,
        pin_memory=DEVICE != "cpu",
        persistent_workers=True,
        multiprocessing_context=START,
    )


def rate(job: Callable[[], object], warm_up: Callable[[], object], photos: int) -> float:
    warm_up()
    started = time.perf_counter()
    job()
    return photos / (time.perf_counter() - started)


def plain_rate(model: quadrat.Model, batches: Callable[[], object], photos: int) -> float:
    """The same network on the same tiles. It looks for no frame, checks nothing, and makes no table."""
    graph = getattr(model, "estimator", model).pipeline.passes[0].graph
    network = graph.build().to(DEVICE)

    @torch.inference_mode()
    def job(most: int | None = None) -> None:
        for number, batch in enumerate(batches()):
            runs = batch.to(DEVICE, non_blocking=True).flatten(0, 1).unflatten(0, (-1, graph.tiles))
            with autocast():
                network(runs)[0].cpu()
            if number == most:
                break

    return rate(job, partial(job, 4), photos)


def predicting(model: quadrat.Model, photos: list[Path], tiles: Tiles, batch: int) -> tuple[float, float]:
    first, timed = photos[: min(WARM_UP, len(photos) // 2)], photos[min(WARM_UP, len(photos) // 2) :]
    ours = rate(lambda: model.predict(timed), lambda: model.predict(first), len(timed))
    batches = loader(tiles, batch)
    return ours, plain_rate(model, lambda: batches, len(tiles))


@cache
def ridge() -> quadrat.Model:
    """Of the same shape as `pasture`."""
    settings = {"backbone": backbone(VIT_B), "zoomed_views": 4}
    return quadrat.train("biomass", cuts(24, scratch("cuts")), set=settings, cropped=True, **ON_DEVICE)


def halves(photos: list[Path]) -> Tiles:
    return Tiles(photos[: PHOTOS // 2], (2 * SIZE, SIZE), SIZE, [0, SIZE])


def pasture_with_frames() -> tuple[float, float]:
    photos = copies(framed_swards(scratch("drawn")), PHOTOS, scratch("framed"))
    return predicting(ridge(), photos, halves(photos), 32)


def pasture() -> tuple[float, float]:
    photos = copies(SWARDS, PHOTOS, scratch("swards"))
    return predicting(ridge(), photos, halves(photos), 32)


def decoding_on_card() -> tuple[str, float]:
    """The strongest plain script for `pasture`."""
    photos = SWARDS * (PHOTOS // 2 // len(SWARDS))

    def batches():
        for paths in batched(photos, 64, strict=False):
            decoded = io.decode_jpeg([io.read_file(path) for path in paths], device=DEVICE)
            resized = v2.functional.resize(torch.stack(decoded), [SIZE, 2 * SIZE])
            yield torch.stack(resized.permute(0, 2, 3, 1).chunk(2, dim=2), dim=1)

    return "", plain_rate(ridge(), batches, len(photos))


@cache
def plots() -> list[Path]:
    return copies(PLOTS["photo"], 2 * PHOTOS // 3, scratch("plots"))


def dense() -> tuple[float, float]:
    model = quadrat.train("species", plants(40), set={"backbone": backbone(VIT_S)}, **ON_DEVICE)
    side, boxes = model.tiler.size, model.tiler.layout((640, 640), None).boxes
    zoom = side / (boxes[0][2] - boxes[0][0])
    starts = sorted({int(box[0] * zoom) for box in boxes})
    return predicting(model, plots(), Tiles(plots(), (round(640 * zoom),) * 2, side, starts, starts), 32)


def covering(model: quadrat.Model, photos: list[Path]) -> tuple[float, float]:
    recipe = model.record.recipe
    axis = Axis.covering(640, recipe.size, recipe.overlap, largest_window(recipe))
    return predicting(model, photos, Tiles(photos, (640, 640), axis.side, axis.starts, axis.starts), 16)


def probe() -> tuple[float, float]:
    brief = {"backbone": backbone(VIT_S), "epochs": 1, "final_epochs": 0, "views": 16, "economise": False}
    return covering(cover_model("probe", brief, **ON_DEVICE), plots()[: PHOTOS // 3])


def green_cover() -> tuple[float, float]:
    return covering(quadrat.load("green-cover", **ON_DEVICE), plots())


def plain_training(photos: list[str]) -> None:
    """A network for each fold and one on all the photos, as Quadrat trains."""
    for used in [*(photos[fold::FOLDS] for fold in range(FOLDS)), photos]:
        vit = timm.create_model(f"local-dir:{backbone(VIT_B)}", pretrained=True, img_size=SIZE)
        vit.to(DEVICE).eval().requires_grad_(False)
        tiles = Tiles(used, (STRIPS * SIZE, SIZE), SIZE, range(0, STRIPS * SIZE, SIZE), augmented=True)
        batches = loader(tiles, BATCH, True)
        heads = torch.nn.ModuleList(SwiGlu(STRIPS * vit.embed_dim, 0.1) for _ in range(3)).to(DEVICE)
        optimiser = torch.optim.AdamW([*heads.parameters(), *vit.blocks[-TUNED_BLOCKS:].parameters()], 1e-5)
        for epoch in range(EPOCHS + 1):
            vit.blocks[-TUNED_BLOCKS:].requires_grad_(epoch > 0)
            for batch in batches:
                pixels = batch.to(DEVICE, non_blocking=True).flatten(0, 1).permute(0, 3, 1, 2) / 255
                with autocast():
                    features = vit.forward_features(pixels).mean(1).reshape(len(batch), -1)
                    loss = sum(head(features).abs().mean() for head in heads)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        loss.item()


def fine_tuning() -> tuple[float, float]:
    """The rate counts each photo once for each epoch of each network."""
    table = cuts(max(12, min(240, PHOTOS // 8)), scratch("many cuts"))
    others = cuts(12, scratch("other cuts"))  # to warm up on: the cache would know the same ones
    settings = {"backbone": backbone(VIT_B), "size": SIZE, "columns": STRIPS, "batch_size": BATCH}
    settings |= {"frozen_epochs": 1, "epochs": EPOCHS, "folds": FOLDS, "unfreeze": TUNED_BLOCKS}

    def ours(rows) -> None:
        quadrat.train("biomass", rows, recipe="strips", set=settings, cropped=True, **ON_DEVICE)

    def plain(rows) -> None:
        plain_training(list(rows["photo"]))

    passes = len(table) * FOLDS * (EPOCHS + 1)
    return tuple(rate(partial(job, table), partial(job, others), passes) for job in (ours, plain))


JOBS = [pasture_with_frames, pasture, decoding_on_card, dense, probe, green_cover, fine_tuning]

if __name__ == "__main__":
    card = torch.cuda.get_device_name(DEVICE) if DEVICE.startswith("cuda") else DEVICE
    rows = []
    for job in (job for job in JOBS if job.__name__ in sys.argv[3:] or not sys.argv[3:]):
        ours, plain = job()
        rows.append([job.__name__, ours and round(ours), round(plain), ours and round(ours / plain, 1)])
        print(*rows[-1], file=sys.stderr)
    print_table([card, "Quadrat, photos a second", "plain", "ratio"], rows)
