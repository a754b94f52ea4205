"""Synthetic plants and cover, simple enough for a backbone with random weights to tell apart."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

SOIL = (120, 85, 60)
PLANTS = {
    "Poa annua L.": (40, 170, 40),
    "Salvia × sylvestris L.": (30, 150, 140),
    "Viola odorata": (130, 40, 200),
}
COVER = {"soil": SOIL, "plant": (40, 170, 40), "water": (40, 80, 200)}


def grainy(pixels, rng):
    return Image.fromarray(
        (np.asarray(pixels) + rng.normal(0, 6, np.shape(pixels))).clip(0, 255).astype(np.uint8)
    )


def draw_plot(plants, rng, size=(112, 112), radius=22):
    """`plants` are (name, x, y)."""
    image = Image.new("RGB", size, SOIL)
    for name, x, y in plants:
        ImageDraw.Draw(image).circle((x, y), radius, PLANTS[name])
    return grainy(image, rng)


def write_plants(folder, background=True, photos=8):
    rng = np.random.default_rng(0)
    for name in [*PLANTS, *["background"] * background]:
        (folder / name).mkdir(parents=True)
        for number in range(photos):
            draw_plot([(name, 28, 28)] * (name in PLANTS), rng, (56, 56)).save(
                folder / name / f"{number}.png"
            )
    return folder


def write_plots(folder):
    """Every combination of the species, each in its own corner, in two years. Returns the truth's table."""
    rng, rows = np.random.default_rng(1), []
    folder.mkdir(exist_ok=True)
    for number in range(8):
        corners = [(28, 28), (84, 28), (28, 84)]
        plants = [(name, *corners[place]) for place, name in enumerate(PLANTS) if number >> place & 1]
        for year in (2021, 2022):
            draw_plot(plants, rng).save(folder / (photo := f"Alp-{number}-{year}0701.png"))
            rows.append({"photo": photo, "species": ";".join(name for name, *_ in plants)})
    pd.DataFrame(rows).to_csv(folder / "truth.csv", index=False)
    return folder / "truth.csv"


def draw_cover(seed, size=(96, 80)):
    """A picture of discs, and its mask."""
    rng, mask = np.random.default_rng(seed), Image.new("L", size)
    for number in range(max(4, size[0] * size[1] // 1500)):
        ImageDraw.Draw(mask).circle(tuple(rng.uniform(0, size)), rng.uniform(8, 16), 1 + number % 2)
    return grainy(np.array(list(COVER.values()))[np.asarray(mask)], rng), mask


def write_cover(folder, photos=10, seed=0):
    rows = []
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number in range(photos):
        rows.append({"photo": f"images/{number}.png", "mask": f"masks/{number}.png", "group": number // 2})
        for image, key in zip(draw_cover(seed + number), ("photo", "mask"), strict=True):
            image.save(folder / rows[-1][key])
    pd.DataFrame({"id": range(3), "name": list(COVER)}).to_csv(folder / "classes.csv", index=False)
    pd.DataFrame(rows).to_csv(folder / "masks.csv", index=False)
    return folder / "masks.csv"


def write_mosaic(path, pixels, pixel=(0.02, 0.02), crs="EPSG:32755", origin=(500_000, 6_000_000), **options):
    import rasterio

    bands = np.moveaxis(np.asarray(pixels), -1, 0)
    grid = rasterio.Affine(pixel[0], 0, origin[0], 0, -pixel[1], origin[1])
    shape = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    with rasterio.open(path, "w", "GTiff", crs=crs, transform=grid, **shape, **options) as dataset:
        dataset.write(bands)
    return path


def write_points(masks, each=15):
    """Random points on the photos of `write_cover`, labelled from their masks, as points.csv beside them."""
    rng, rows = np.random.default_rng(0), []
    for photo, name in pd.read_csv(masks)[["photo", "mask"]].to_numpy():
        mask = np.asarray(Image.open(masks.parent / name))
        for y, x in zip(*np.divmod(rng.choice(mask.size, each, replace=False), mask.shape[1]), strict=True):
            rows.append((photo, x, y, list(COVER)[mask[y, x]]))
    pd.DataFrame(rows, columns=["photo", "x", "y", "class"]).to_csv(masks.parent / "points.csv", index=False)
    return masks.parent / "points.csv"
