"""Refit the built-in `green-cover` model: python scripts/fit_green_cover.py WORK

A probe that learned wheat and soy labels photos of pasture, rangeland and seedlings. The small network
learns from those and from the masks: first without peanut and maize, so that they can score it, and then
with them. Each step's result stays in the folder WORK, and is not made again.
"""

import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from green_cover_data import (
    DATA,
    checked_by_colour,
    digests,
    maize,
    masked,
    pixels_of,
    taught,
    write_set,
)
from green_cover_polish import polished
from green_cover_views import VIEW, VIEWS_OF_A_SET, crop_rows, views_of

import quadrat
from quadrat.cover.methods.small.variety import mixed, relit, view_at
from quadrat.cover.record import Validation
from quadrat.io.models.model_folder import BUILT_IN
from quadrat.run.familiar import Familiar, unit_length

SETTINGS = {
    "scales": [0.04, 2.0],
    "light": 1.0,
    "mix_chance": 0.4,
    "class_weight_power": 0.0,
    "overlap_weight": 0.5,
    "views": 3200,
    "validation_share": 0.0,
}
# No set records its resolution. The soy's is about 0.25 cm, by its rows, and it is shrunk up to 25 times.
RESOLUTION_CM = [0.02, 5.0]
LONGEST_SIDE = 1500  # two windows. A phone at waist height then has pixels of under a millimetre.
FURTHEST = 0.9  # while peanut and maize are left out, their photos are within 0.85
LEAST_CLARITY = [45, 0.057, 2, 0.85]  # see quadrat.vision.clarity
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
    "Straw and dead plants count as soil. Algae, moss and yellow or green objects may count as plant.",
    "Its coarse pixel sizes were learned from shrunken photos. Plants under two pixels wide are missed.",
    f"A photo of unknown resolution is read at {LONGEST_SIDE} px at most.",
    "It knows towns from satellite images of Dubai (Humans in the Loop and the Mohammed Bin Rashid Space "
    "Centre; open data).",
    "It holds MobileNetV4's ImageNet weights from timm (Apache-2.0).",
]


def fitted(folder: Path, tables: list[Path], **settings) -> Path:
    if not folder.exists():
        quadrat.train("cover", tables, recipe="small", set=SETTINGS | settings).save(folder)
    return folder


def familiar_with(model, tables: list[Path]) -> Familiar:
    rng = np.random.default_rng(0)
    views = [view for table in tables for view in views_of(table, rng)]
    fields = [pixels for pixels, _ in views]
    for number in range(0, len(views), 3):  # rows and patches of one field on another, in another light
        fields[number] = relit(mixed(views[number], views[rng.integers(len(views))], rng)[0], 1, rng)
    fields += [relit(pixels, 0.6, rng) for _, pixels, _ in crop_rows(tables, 2 * VIEWS_OF_A_SET, rng)]

    def remembered(pictures) -> np.ndarray:
        embeddings = [window.outputs[1] for window in model.infer(pixels[None] for pixels in pictures)]
        return unit_length(np.concatenate(embeddings)).astype(np.float16)

    return Familiar(remembered(fields), np.array([FURTHEST, *LEAST_CLARITY]), remembered(town_views(rng)))


def town_views(rng: np.random.Generator):
    """Only those that are mostly buildings and roads: the desert is much like soil."""
    for row in pd.read_csv(DATA / "dubai/train.csv").itertuples():
        picture = pixels_of(DATA / "dubai" / row.photo), pixels_of(DATA / "dubai" / row.mask)[..., 0]
        for _ in range(12):
            spot = tuple(int(rng.uniform(0.2, 0.8) * side) for side in picture[1].shape)
            pixels, classes = view_at(picture, spot, VIEW, np.exp(rng.uniform(-0.7, 1.4)), rng)
            if np.isin(classes, [0, 2]).mean() > 0.3:
                yield relit(pixels, 0.7, rng)


def finished(folder: Path, tables: list[Path], tests: Path):
    model = quadrat.load(folder).with_settings({"longest_side": LONGEST_SIDE})
    model = replace(model, weights=polished(model.weights, tables), training_log=None)
    model = replace(model, familiar=familiar_with(model, tables))

    scores = quadrat.evaluate(tests, model)
    known = {key: scores[key] for key in Validation.model_fields.keys() & scores.keys()}
    method = "the test photos of wheat, soy and peanut, which are of other dates or runs"
    validation = Validation(
        **known | {"method": method, "optimistic": True, "dice_without_rules": scores["dice"]}
    )
    data = model.data.model_copy(
        update={"description": DESCRIPTION, "licence": LICENCE, "digests": digests()}
    )
    update = {
        "recipe": model.record.recipe.model_copy(update={"start_from": ""}),
        "resolution_cm": RESOLUTION_CM,
        "validation": validation,
        "data": data,
        "notes": NOTES,
    }
    return replace(model, record=model.record.model_copy(update=update))


def main(work: Path) -> None:
    tables = [write_set(work / name, masked(name)) for name in ("wheat", "soy")]
    tables.append(write_set(work / "taught", checked_by_colour(taught(work / "teacher", tables[:2]))))
    left_out = [write_set(work / "peanut", masked("peanut")), write_set(work / "maize", maize())]
    tests = [masked("wheat", "test"), masked("soy", "test", every=4), masked("peanut", "test")]
    tests = write_set(work / "tests", chain(*tests))

    first = fitted(work / "without-peanut-and-maize", tables, epochs=10)
    finished(first, tables, tests).save(work / "green-cover-without-peanut-and-maize", overwrite=True)
    rows = write_set(work / "rows", crop_rows(tables, 30, np.random.default_rng(1)))
    everything = [*tables, *left_out, rows]
    second = fitted(work / "with-all", everything, epochs=16, start_from=first, learning_rate=0.004, seed=1)
    final = fitted(work / "longer", everything, epochs=30, start_from=second, learning_rate=0.003, seed=2)
    finished(final, tables + left_out, tests).save(BUILT_IN / "green-cover", overwrite=True)
    print(quadrat.load("green-cover").card)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
