"""Train `green-cover`: python scripts/fit_green_cover.py OUTPUT [--start MODEL] [--leave-out peanut maize]

A first network, with the pixels' colours, labels the photos of pasture, rangeland and seedlings. It then
learns from those and from the masks. It is the model START, or else learns the masks briefly.
"""

import argparse
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from green_cover_data import (
    DATA,
    MASKED,
    PLANT,
    SOIL,
    UNLABELLED,
    digests,
    labelled,
    masked,
    pixels_of,
    unlabelled,
    write_set,
)
from green_cover_training import BRIEF, LONG, WIDE, first_network, plant_shares, train
from green_cover_views import RGB, Fields

import quadrat
from quadrat import CoverModel
from quadrat.cover.data.classes import Legend
from quadrat.cover.methods.small.gallery import Gallery
from quadrat.cover.methods.small.variety import relit, rephotographed
from quadrat.cover.recipe import load_recipe
from quadrat.cover.record import ModelRecord, Validation
from quadrat.io.models.card import TrainingData
from quadrat.run.familiar import Familiar, unit_length
from quadrat.vision.engines import Runtime

# No set records its resolution. The soy's is about 0.25 cm, by its rows, and it is shrunk up to 20 times.
RESOLUTION_CM = [0.02, 5.0]
LONGEST_SIDE = 1500  # two windows. A phone at waist height then has pixels of under a millimetre.
FURTHEST = 0.9  # while peanut and maize are left out, their photos are within 0.85
LEAST_CLARITY = [45, 0.057, 2, 0.5, 0.99]  # see quadrat.vision.clarity
REMEMBERED_SIDE, REMEMBERED_VIEWS = 384, 64  # of each set
DESCRIPTION = (
    "masks of winter wheat (Zenkl et al. 2022, Front. Plant Sci. 12:774068), "
    "soy (GrowingSoy; Steinmetz et al., arXiv 2406.00313), "
    "peanut (Tran and Phan 2023, IEEE Access 11:82640) "
    "and maize from a drone (WeedsGalore; Celikkan et al., arXiv 2502.13103); "
    "and model-labelled photos of pasture (Image2Biomass; Liao et al., arXiv 2510.22916, "
    "CSIRO and Meat and Livestock Australia), grassland (Güldenring et al., IROS 2021), "
    "rangeland (DeepWeeds; Olsen et al. 2019, Sci. Rep. 9:2058) "
    "and seedlings (Giselsson et al., arXiv 1711.05458); and synthetic crop rows made from those"
)
LICENCE = (
    "CC BY-SA 4.0 (wheat, peanut, pasture and seedlings; maize and rangeland are CC BY 4.0, "
    "grassland is BSD-3, and soy is MIT, © 2023 Raul Steinmetz)"
)
NOTES = [
    "Straw and dead plants count as soil. Algae, moss, green water and green objects may count as plant.",
    "Its coarse pixel sizes were learned from shrunken photos. A pixel has the class of most of its ground.",
    f"A photo of unknown resolution is read at {LONGEST_SIDE} px at most.",
    "It knows towns from satellite images of Dubai (Humans in the Loop and the Mohammed Bin Rashid Space "
    "Centre; open data).",
    "It holds MobileNetV4's ImageNet weights from timm (Apache-2.0).",
]


def trained(sets: dict[str, list], photos: dict[str, np.ndarray], start: str | None) -> dict:
    """The weights, in half precision."""
    network = first_network(start)
    if not start:
        train(network, sets, BRIEF)
    taught = {name: [(pixels, plant_shares(network, pixels)) for pixels in photos[name]] for name in photos}
    for phase in (LONG, WIDE):
        train(network, sets | taught, phase)
    return {
        name: (value.half() if value.ndim > 1 else value).contiguous().numpy(force=True)
        for name, value in network.state_dict().items()
    }


def views_of(pictures: list, count: int, sides: tuple[float, float]) -> tuple[torch.Tensor, torch.Tensor]:
    """Each spans between so many of its picture's shorter sides."""
    which = torch.linspace(0, len(pictures) - 1, count).round().long()
    shorter = torch.tensor([min(labels.shape) for _, labels in pictures])[which]
    spans = shorter * sides[0] * (sides[1] / sides[0]) ** torch.rand(count)
    gallery = Gallery(pictures, torch.device("cpu"))
    return gallery.views(which, 0.25 + 0.5 * torch.rand(count, 2), REMEMBERED_SIDE / spans, REMEMBERED_SIDE)


def field_views(sets: dict[str, list], photos: dict[str, np.ndarray]):
    """Batches of the photos, and of synthetic fields from higher up."""
    unmasked = [[(pixels, np.zeros_like(pixels[..., 0])) for pixels in each] for each in photos.values()]
    for pictures in [*sets.values(), *unmasked]:
        yield relit(views_of(pictures, REMEMBERED_VIEWS, (0.5, 1.5))[0], 0.3)
    fields = Fields(sets, torch.device("cpu"), side=256)
    for _ in range(3):
        yield relit(fields.scenes(REMEMBERED_VIEWS, oddity=1)[:, RGB], 0.6)
        yield relit(fields.rows(REMEMBERED_VIEWS)[:, RGB], 0.6)


def town_views():
    """Only those that are mostly buildings and roads: the desert is much like soil."""
    for row in pd.read_csv(DATA / "dubai/train.csv").itertuples():
        picture = pixels_of(DATA / "dubai" / row.photo), pixels_of(DATA / "dubai" / row.mask)[..., 0]
        pixels, classes = views_of([picture], 12, (0.13, 1))
        if (is_town := ((classes == 0) | (classes == 2)).float().mean((1, 2)) > 0.3).any():
            yield relit(pixels[is_town], 0.7)


def remembered(model: CoverModel, batches) -> np.ndarray:
    windows = (pixels[None] for batch in batches for pixels in rephotographed(batch).byte().numpy())
    embeddings = [window.outputs[1] for window in model.infer(windows)]
    return unit_length(np.concatenate(embeddings)).astype(np.float16)


def model_of(weights: dict, names: list[str]) -> CoverModel:
    settings = {"longest_side": LONGEST_SIDE, "validation_share": 0.0}
    record = ModelRecord(
        labels=Legend(classes=[{"id": SOIL, "name": "soil"}, {"id": PLANT, "name": "plant"}]),
        recipe=load_recipe("small", settings),
        backbone=None,
        resolution_cm=RESOLUTION_CM,
        channels=None,
        photo_side=350,  # of wheat's
        precision="bf16",
        validation=None,
        data=TrainingData(description=DESCRIPTION, licence=LICENCE, unreadable={}, digests=digests(names)),
        notes=NOTES,
    )
    return CoverModel(record=record, weights=weights, int8_ranges={}, runtime=Runtime.choose())


def validated(model: CoverModel, folder: Path) -> CoverModel:
    tests = chain(masked("wheat", "test"), masked("soy", "test", every=4), masked("peanut", "test"))
    scores = quadrat.evaluate(write_set(folder, tests), model)
    known = {key: scores[key] for key in Validation.model_fields.keys() & scores.keys()}
    method = "the test photos of wheat, soy and peanut, which are of other dates or runs"
    validation = Validation(
        **known | {"method": method, "optimistic": True, "dice_without_rules": scores["dice"]}
    )
    return replace(model, record=model.record.model_copy(update={"validation": validation}))


def familiar_of(model: CoverModel, sets: dict, photos: dict, start: str | None) -> Familiar:
    """The part of the network that tells fields from towns never learns, so the start's memory holds."""
    limits = np.array([FURTHEST, *LEAST_CLARITY])
    if start:
        return replace(quadrat.load(start).familiar, limits=limits)
    return Familiar(remembered(model, field_views(sets, photos)), limits, remembered(model, town_views()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--start", help="an earlier green-cover")
    parser.add_argument("--leave-out", nargs="+", choices=["peanut", "maize"], default=[])
    options = parser.parse_args()
    sets = {name: labelled(name) for name in [*MASKED, "maize"] if name not in options.leave_out}
    photos = {name: unlabelled(name) for name in UNLABELLED}
    torch.manual_seed(0)
    model = model_of(trained(sets, photos, options.start), list(sets))
    model = replace(model, familiar=familiar_of(model, sets, photos, options.start))
    with TemporaryDirectory() as folder:
        model = validated(model, Path(folder))
    model.save(options.output)
    print(model.card)


if __name__ == "__main__":
    main()
