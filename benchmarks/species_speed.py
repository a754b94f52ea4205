"""The species recipes beside plain float32 PyTorch.

python benchmarks species_speed FOLDER

The first run trains its models into FOLDER and prepares their networks. Later runs time them.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
import timm
import torch
from common import DATA, VIT_S, print_machine, print_table, python

import quadrat
from quadrat.io.photos.photo import read_photo

FRAMES = sorted((DATA / "soy/images").glob("20230110*.jpg"))[::6]
LARGE = sorted((DATA / "plantclef/quadrats").glob("*.jpg"))
MODELS = {
    "dense": ("dense", {}),
    "multiscale": ("multiscale", {"backbone": VIT_S, "scales": [1, 2, 3, 4]}),  # every tile costs the same
}


def prepare(folder: Path) -> None:
    photos = sorted((DATA / "soy/plants").glob("*/*.jpg"))[::16]  # speed does not depend on how many
    plants = pd.DataFrame({"photo": photos, "species": [photo.parent.name for photo in photos]})
    for name, (recipe, settings) in MODELS.items():
        model = quadrat.train("species", plants, recipe=recipe, set=settings)
        model.save(folder / name)
        model.predict(FRAMES[0])


def timed(model: quadrat.SpeciesModel, photos: list[Path], **options) -> tuple[float, pd.DataFrame]:
    started = time.perf_counter()
    results = model.predict(photos, **options)
    return (time.perf_counter() - started) / len(photos), results


def plain_passes(model: quadrat.SpeciesModel, photos: list[Path]) -> float:
    """Seconds a photo for the backbone alone, on as many tiles as `dense` cuts."""
    tiler, backbone = model.tiler, timm.create_model(VIT_S, img_size=model.recipe.size).eval()
    cut = [tiler.tiles(photo.pixels(tiler.reduction(photo.size))) for photo in map(read_photo, photos)]
    batches = [torch.tensor(tiles).permute(0, 3, 1, 2) / 255 for tiles in cut]
    with torch.inference_mode():
        backbone.forward_features(batches[0])
        started = time.perf_counter()
        for batch in batches:
            backbone.forward_features(batch)
    return (time.perf_counter() - started) / len(photos)


def main(folder: Path) -> None:
    models = {name: quadrat.load(folder / name, device="cpu", cache=False) for name in MODELS}
    rows = []
    for model in models.values():  # starts the engines
        model.predict(FRAMES[0])
    for name, photos in {"640 px": FRAMES, "4 to 7 megapixels": LARGE * 3}.items():
        quick, slow = timed(models["dense"], photos)[0], plain_passes(models["dense"], photos[:6])
        rows.append([f"`dense`, {models['dense'].record.precision}, {name}", quick, slow])

    seconds, results = timed(models["multiscale"], FRAMES[:1], cropped=True)
    script = Path(__file__).with_name("plain_species.py")
    plain = json.loads(python(script, folder / "multiscale", FRAMES[0]).output.splitlines()[-1])
    rows.append([f"`multiscale`, {models['multiscale'].record.precision}", seconds, plain["seconds"]])
    table = [[name, f"{ours:.2f}", f"{other:.2f}", f"{other / ours:.1f}"] for name, ours, other in rows]
    print_table(["recipe", "seconds a photo", "plain PyTorch", "times faster"], table)
    print("multiscale:", dict(results[["species", "score"]].to_numpy()), "plain:", plain["lists"][0])


if __name__ == "__main__":
    print_machine()
    if (models := Path(sys.argv[1])).exists():
        main(models)
    else:
        prepare(models)
