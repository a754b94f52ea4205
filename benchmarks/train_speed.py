"""One network trained by Quadrat and by a plain PyTorch loop.

Both start from the same weights and see the same augmented photos in the same order.
"""

import time
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
from common import CSIRO, print_machine, print_table
from PIL import Image, ImageEnhance
from torch.nn import functional

from quadrat.biomass.data.cuts import Cuts, read_cuts
from quadrat.biomass.data.masses import read_masses
from quadrat.biomass.methods.networks.learner import MassLearner, Truth
from quadrat.biomass.methods.networks.views import View, Views, draw_view
from quadrat.biomass.recipe import NetworkRecipe, load_recipe
from quadrat.learn.trainer import Plan, fit
from quadrat.task.options import Options
from quadrat.vision.backbone import Backbone
from quadrat.vision.backbone_spec import resolve_backbone
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.pytorch import device_precisions
from quadrat.vision.tiling import Tiling

PHOTOS = 16
SHORTENED = {
    "strips": {"frozen_epochs": 2, "epochs": 4, "views": 2},
    "strips, fresh views": {"frozen_epochs": 1, "epochs": 3, "views": 0},
    "tile-sum": {"frozen_epochs": 3, "epochs": 4},
}


def with_quadrat(cuts: Cuts, recipe: NetworkRecipe) -> tuple[float, float, torch.nn.Module]:
    """Seconds, the last epoch's loss, and the heads as they started."""
    backbone = Backbone(resolve_backbone(recipe.backbone), recipe.size)
    started = time.perf_counter()
    tiling = Tiling(rows=recipe.rows, columns=recipe.columns, size=recipe.size, shape=cuts.shape)
    tiles = [tiling.tiles(photo.pixels(tiling.reduction(photo.size))) for photo in cuts.photos[:PHOTOS]]
    views = Views(tiles, tiling, backbone, recipe.pooling, budget=2**33)
    torch.manual_seed(0)
    learner = MassLearner(views, Truth(cuts.targets, cuts.masses, cuts.masses[:, 0]), range(PHOTOS), recipe)
    heads = deepcopy(learner.tuned.heads)
    bf16 = "bf16" in device_precisions("cpu")
    plan = Plan(learner.schedule, recipe.batch_size, 1, recipe.weight_decay, 0, recipe.seed, "cpu", bf16)
    with TemporaryDirectory() as folder:
        history = fit(learner, range(PHOTOS), [], plan, Path(folder), "Quadrat")
    return time.perf_counter() - started, history["loss"].iloc[-1], heads


def plain_tiles(path: Path, view: View, recipe: NetworkRecipe) -> torch.Tensor:
    size = recipe.size
    photo = Image.open(path).resize((recipe.columns * size, recipe.rows * size), Image.Resampling.BICUBIC)
    if view.flip in ("horizontal", "both"):
        photo = photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if view.flip in ("vertical", "both"):
        photo = photo.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    if view.offset is not None:
        photo = photo.crop((view.offset, 0, view.offset + photo.width - size, photo.height))
    enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
    for enhancer, factor in zip(enhancers, view.colour, strict=True):
        photo = enhancer(photo).enhance(factor)
    pixels = torch.tensor((np.asarray(photo) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    return pixels.unfold(0, size, size).unfold(1, size, size).flatten(0, 1)


def with_plain_loop(
    cuts: Cuts, recipe: NetworkRecipe, heads: torch.nn.Module, bf16: bool
) -> tuple[float, float]:
    vit = timm.create_model(recipe.backbone, pretrained=True, img_size=recipe.size).requires_grad_(False)
    tuned = (
        vit if recipe.unfreeze == "all" else torch.nn.ModuleList([*vit.blocks[-recipe.unfreeze :], vit.norm])
    )
    groups = [
        {"params": heads.parameters(), "name": "head"},
        {"params": tuned.parameters(), "name": "backbone"},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay)
    schedule, weights = recipe.schedule_for(13), torch.tensor(recipe.loss_weights(cuts.targets))
    started = time.perf_counter()
    for epoch in range(schedule.total_epochs):
        tuned.requires_grad_(epoch >= recipe.frozen_epochs)
        batches = (
            np.random.default_rng([recipe.seed, epoch]).permutation(PHOTOS).reshape(-1, recipe.batch_size)
        )
        losses = []
        for step, batch in enumerate(batches.tolist()):
            for group in optimiser.param_groups:
                group["lr"] = schedule.rates(epoch + step / len(batches))[group["name"]]
            views = [draw_view(recipe, photo, epoch, recipe.size) for photo in batch]
            tiles = [plain_tiles(cuts.photos[view.photo].path, view, recipe) for view in views]
            with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
                features = vit.forward_features(torch.cat(tiles))[:, vit.num_prefix_tokens :].mean(1)
                if recipe.fusion == "concat":
                    masses = heads(features.unflatten(0, (len(batch), -1)))[0]
                else:
                    masses = torch.cat(
                        [heads(own[None])[0] for own in features.split([len(t) for t in tiles])]
                    )
            slid = torch.tensor([[view.offset is not None] for view in views])
            truth = torch.tensor(cuts.masses[batch]).float() * torch.where(slid, 6 / 8, 1)
            errors = functional.smooth_l1_loss(
                masses / recipe.loss_scale, truth / recipe.loss_scale, reduction="none"
            )
            loss = (errors * weights * torch.where(slid, recipe.slide_weight, 1)).sum(1).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
    return time.perf_counter() - started, float(np.mean(losses))


if __name__ == "__main__":
    print_machine()
    cuts, rows = read_cuts(read_masses(CSIRO / "train.csv"), Options(), Runtime.choose("cpu")), []
    precisions = device_precisions("cpu")
    for name, settings in SHORTENED.items():
        recipe = load_recipe(Path(__file__).with_name("recipes") / f"{name.partition(',')[0]}.toml", settings)
        seconds, loss, heads = with_quadrat(cuts, recipe)
        row = [name, f"{PHOTOS * (recipe.frozen_epochs + recipe.epochs) / seconds:.1f} (loss {loss:.3f})"]
        for precision in precisions:
            plain_seconds, plain_loss = with_plain_loop(cuts, recipe, deepcopy(heads), precision == "bf16")
            row.append(f"{plain_seconds / seconds:.1f}× (loss {plain_loss:.3f})")
        rows.append(row)
    print_table(["", "Quadrat, photos per second", *(f"plain {name} takes" for name in precisions)], rows)
