"""Biomass in the field. Its parts: readings, unfamiliar, intervals, calibration and scale."""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import CSIRO, DATA, print_machine, print_table
from PIL import Image, ImageDraw, ImageFilter

import quadrat
from quadrat.biomass.corrections.rough import PLAIN_SCALE_ERROR, zoomed
from quadrat.biomass.methods.ridge import fit_head
from quadrat.biomass.metrics import weighted_r2
from quadrat.biomass.validation import folds_in_turn
from quadrat.io.photos.photo import read_photo
from quadrat.run.pipeline import Pipeline

NAMES = {"Dry_Green_g": "green_g", "Dry_Dead_g": "dead_g", "Dry_Clover_g": "clover_g"}
KG_HA = 100_000 / (70 * 30)
DRAWS = 30


def read_cuts() -> pd.DataFrame:
    rows = pd.read_csv(CSIRO / "train.csv")
    wide = rows.pivot(index="image_path", columns="target_name", values="target")[list(NAMES)]
    about = rows.drop_duplicates("image_path").set_index("image_path")
    cuts = wide.rename(columns=NAMES).assign(date=about["Sampling_Date"], state=about["State"], frame="70x30")
    folds = pd.read_csv(CSIRO / "folds.csv")
    folds.index = folds.iloc[:, 0]
    cuts = cuts.assign(
        total_g=cuts[list(NAMES.values())].sum(axis=1), photo=[str(CSIRO / n) for n in cuts.index]
    )
    return cuts.join(folds.filter(like="split")).reset_index(drop=True)


def train(cuts: pd.DataFrame):
    # In bf16 throughout, so that each photo passes the backbone once for all the models.
    return quadrat.train("biomass", cuts, stratify="state", precision="bf16", set={"zoomed_views": 0})


def train_on_all():
    folds, settings = CSIRO / "folds.csv", {"zoomed_views": 0, "precision": "bf16"}
    return quadrat.train("biomass", CSIRO / "train.csv", folds=folds, set=settings)


def intervals(cuts: pd.DataFrame) -> None:
    """Each fold is predicted by a model, and so by an interval, fitted on the other folds alone."""
    results = []
    for split in cuts.filter(like="split"):
        for _, held_out in cuts.groupby(split):
            model = train(cuts.drop(held_out.index))
            results.append(model.predict(held_out, keep_unfamiliar=True))
    results, rows = pd.concat(results), []
    results["input_gdm_g"] = results["input_green_g"] + results["input_clover_g"]
    for name in ("green", "dead", "clover", "gdm", "total"):
        truth = results[f"input_{name}_g"].to_numpy(float) * KG_HA
        mean, low, high = (results[f"{name}_kg_ha{end}"].to_numpy() for end in ("", "_low", "_high"))
        coverage = np.mean((low <= truth) & (truth <= high))
        reach = np.quantile(abs(truth - mean), coverage)
        widths = [np.mean(high - low), 2 * reach, np.mean(mean + reach - (mean - reach).clip(0))]
        rows.append([name, f"{coverage:.1%}", *(f"{width:.0f}" for width in widths)])
    print_table(["target", "covered", "mean width, kg/ha", "a constant width", "that, cut off at 0"], rows)
    print(
        f"Held-out pasture photos called unfamiliar: {results['status'].str.startswith('unf').mean():.1%}\n"
    )


def readings(_: pd.DataFrame) -> None:
    scores = train_on_all().record
    rows = [["photo alone", f"{scores.validation.weighted_r2:.3f}"]]
    rows += [[f"with {' and '.join(score.readings)}", f"{score.weighted_r2:.3f}"] for score in scores.meters]
    print_table(["", "weighted R²"], rows)


def _drawn_map(rng: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (1400, 600), (235, 232, 220))
    draw = ImageDraw.Draw(image)
    for _ in range(25):
        x, y = rng.uniform(0, image.size)
        draw.rectangle((x, y, x + rng.uniform(40, 300), y + rng.uniform(40, 200)), (170, 210, 160))
        draw.line(rng.uniform(0, image.size, (2, 2)).ravel().tolist(), "white", 8)
        draw.text((x, y), "Mill Road", "black", font_size=20)
    return image


def unfamiliar(cuts: pd.DataFrame) -> None:
    rng, photos = np.random.default_rng(0), [Image.open(name) for name in cuts["photo"][::5]]

    def dimmed(image, share):
        return Image.fromarray((np.asarray(image) * share).astype(np.uint8))

    def infrared(image):
        red, green, _ = image.split()
        return Image.merge("RGB", [green.point(lambda level: 1.5 * level), red, green])

    def shaken(image):
        return image.resize((image.width // 24, image.height), Image.Resampling.BOX).resize(image.size)

    kinds = {
        "satellite pictures of a city": [Image.open(path) for path in sorted(DATA.glob("dubai/images/*"))],
        "everyday photos": [Image.open(path) for path in sorted(DATA.glob("formats/**/*.[jJ][pP][gG]"))],
        "drawn maps (synthetic)": [_drawn_map(rng) for _ in range(10)],
        "one colour (synthetic)": [
            Image.new("RGB", (1400, 600), colour) for colour in ("black", "white", "green", "grey", "brown")
        ],
        "pasture, at 8% of its light": [dimmed(photo, 0.08) for photo in photos],
        "pasture, blurred by 8 px of 2,000": [photo.filter(ImageFilter.GaussianBlur(8)) for photo in photos],
        "pasture, shaken by 24 px": [shaken(photo) for photo in photos],
        "pasture, in grey": [photo.convert("L") for photo in photos],
        "pasture, as if in colour infrared": [infrared(photo) for photo in photos],
        "usable: pasture, blurred by 2 px": [photo.filter(ImageFilter.GaussianBlur(2)) for photo in photos],
        "usable: pasture, at 60% of its light": [dimmed(photo, 0.6) for photo in photos],
        "usable: pasture, 600 px wide": [photo.resize((600, 300)) for photo in photos],
        "pasture, 300 px wide": [photo.resize((300, 150)) for photo in photos],
    }
    model, rows = quadrat.load("pasture"), []
    for kind, images in kinds.items():
        with tempfile.TemporaryDirectory() as folder:
            for number, image in enumerate(images):
                image.convert("RGB").save(Path(folder) / f"{number}.jpg", quality=92)
            rows.append([kind, len(images), model.predict(folder)["total_g"].isna().sum()])
    print_table(["pictures", "given", "refused"], rows)


def calibration(cuts: pd.DataFrame) -> None:
    """Ten of a state's cuts, totals only, calibrate a model that never saw it. Its other cuts are scored."""

    def rmse(model, scored):
        predicted = model.predict(scored, keep_unfamiliar=True)["total_g"].to_numpy()
        return KG_HA * np.sqrt(np.mean((predicted - scored["total_g"].to_numpy()) ** 2))

    rng, rows = np.random.default_rng(0), []
    for state in ("NSW", "Tas", "Vic"):
        model, local, errors = train(cuts[cuts["state"] != state]), cuts[cuts["state"] == state], []
        for _ in range(DRAWS):
            given = local.sample(10, random_state=rng)
            adapted = quadrat.adapt(given[["photo", "date", "frame", "total_g"]], model)
            errors.append([rmse(one, local.drop(given.index)) for one in (model, adapted)])
        before, after = np.mean(errors, axis=0)
        rows.append([state, f"{before:.0f}", f"{after:.0f}", f"{1 - after / before:.0%}"])
    print_table(["left out", "RMSE of total before, kg/ha", "after", "lower by"], rows)


def scale(_: pd.DataFrame) -> None:
    """Zoomed views of held-out photos, by the plain ridge and by one like the rough one of `pasture`."""
    model, pasture = train_on_all(), quadrat.load("pasture")
    held_out, member = model.held_out, model.members[0]
    recipe, tiling = pasture.record.members[0].recipe, member.record.preprocessing[0]
    photos = [read_photo(CSIRO / name) for name in held_out.photos]
    images = [photo.pixels(tiling.reduction(photo.size)) for photo in photos]
    pipeline, features = Pipeline(member.requests(), model.runtime), {}
    for zoom in sorted([1.0, *recipe.zooms]):
        results = pipeline.run_tiles(tiling.tiles(zoomed(image, zoom)) for image in images)
        features[zoom] = np.array([result.outputs[0].ravel() for result in results], float)
    dates = pd.read_csv(CSIRO / "train.csv").groupby("image_path")["Sampling_Date"].first()
    groups, measured = pd.factorize(dates[held_out.photos])[0], held_out.measured

    def estimates(zooms):
        predicted = {zoom: np.empty_like(held_out.predicted) for zoom in features}
        for split, scored in folds_in_turn(held_out.splits):
            rows = np.tile(np.flatnonzero(~scored), len(zooms))
            learned = np.concatenate([features[zoom][~scored] for zoom in zooms])
            head = fit_head(learned, measured[rows], groups[rows], "sqrt", recipe.alphas)
            for zoom, values in features.items():
                predicted[zoom][split, scored] = member.reconcile(head(values[scored]).clip(0) ** 2)
        return predicted

    def figures(predicted, scale_error):
        flat, totals = predicted.reshape(-1, measured.shape[1]), np.tile(measured[:, -1], len(predicted))
        low, high, _ = model.corrections.intervals.spread(flat, np.full(len(flat), scale_error))
        covered = np.mean((low[:, -1] <= totals) & (totals <= high[:, -1]))
        score = weighted_r2(measured, predicted, member.targets.r2_weights)
        return [f"{score:.2f}", f"{flat[:, -1].mean() / totals.mean() - 1:+.0%}", f"{covered:.0%}"]

    plain, rough = estimates([1.0]), estimates(list(features))
    error = float(pasture.corrections.rough.scale_error)
    rows = [
        [zoom, *figures(plain[zoom], PLAIN_SCALE_ERROR), *figures(rough[zoom], error)] for zoom in features
    ]
    print_table(["zoom", "plain R²", "bias", "covered", "rough R²", "bias", "covered"], rows)
    print(f"The rough ridge's scale error is {error:.2f}.")


if __name__ == "__main__":
    print_machine()
    logging.getLogger("quadrat").setLevel(logging.ERROR)
    for part in (readings, unfamiliar, intervals, calibration, scale):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part(read_cuts())
