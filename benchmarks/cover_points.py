"""Cover from points, with the labelling simulated from masks, beside a random forest: [SET...]

Then the intervals of shares that random points correct, and the time of a refit and a redraw.
"""

import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, print_machine, print_table
from PIL import Image
from points_forest import forest_scores

import quadrat
from quadrat import LabellingSession, Point
from quadrat.cover.points.correction import Corrector, Sample

SETS = ("wheat", "peanut", "dubai", "soy")
BUDGETS, FOREST_BUDGETS, RUNS = (100, 300), (100, 300, 900, 2700), 3
TRAINING_PHOTOS, TEST_PHOTOS = 20, 24
Z = 1.645


class Masks:
    """A data set's photos with their masks, which stand in for a person."""

    def __init__(self, name: str) -> None:
        self.folder = folder = DATA / name
        self.names = pd.read_csv(folder / "classes.csv").query("id < 255")["name"].tolist()
        test = pd.read_csv(folder / "test.csv")
        self.test = self._read(test.iloc[np.linspace(0, len(test) - 1, min(len(test), TEST_PHOTOS)).round()])
        self.training = self._with_every_class(self._read(pd.read_csv(folder / "train.csv")))

    def _read(self, table: pd.DataFrame) -> dict[Path, np.ndarray]:
        pairs = table[["photo", "mask"]].to_numpy()
        return {self.folder / photo: np.asarray(Image.open(self.folder / mask)) for photo, mask in pairs}

    def _with_every_class(self, masks: dict[Path, np.ndarray]) -> dict[Path, np.ndarray]:
        """The classes take turns to draw a photo that has at least their mean share."""
        photos, classes = list(masks), len(self.names)
        shares = np.array([np.bincount(mask.ravel(), minlength=256) / mask.size for mask in masks.values()])
        is_rich = shares >= shares.mean(axis=0)
        left, chosen = np.random.default_rng(0).permutation(len(photos)).tolist(), []
        for turn in range(TRAINING_PHOTOS):
            chosen.append(next((place for place in left if is_rich[place, turn % classes]), left[0]))
            left.remove(chosen[-1])
        return {photos[place]: masks[photos[place]] for place in chosen}

    def labelled(self, photo: Path, x: int, y: int) -> Point:
        value = self.training[photo][y, x]
        return Point(photo, x, y, "ignore" if value == 255 else self.names[value])

    def first_points(self, rng: np.random.Generator) -> Iterator[Point]:
        """Two clicks on each class, and a random point on each photo."""
        photos = list(self.training)
        for value in range(len(self.names)):
            areas = np.array([np.sum(mask == value) for mask in self.training.values()])
            for place in rng.choice(len(photos), 2, p=areas / areas.sum()):
                y, x = rng.choice(np.argwhere(self.training[photos[place]] == value)).tolist()
                yield self.labelled(photos[place], x, y)
        for photo, mask in self.training.items():
            yield self.labelled(photo, *rng.integers(mask.shape[::-1]).tolist())


def simulated(masks: Masks, session: LabellingSession, seed: int) -> Iterator[quadrat.CoverModel]:
    """A model at each budget. Each round labels a fifth more points, where the model asks."""
    session.remove(*session.points)
    session.add(*masks.first_points(np.random.default_rng(seed)))
    for budget in BUDGETS:
        while (spent := len(session.points)) < budget:
            asked = session.most_useful(min(budget - spent, max(10, spent // 5)))
            session.add(*(masks.labelled(point.photo, point.x, point.y) for point in asked))
        yield session.to_model()


def maps_of(model: quadrat.CoverModel, photos: dict[Path, np.ndarray], names: list[str]) -> list[np.ndarray]:
    """For each photo, its labelled pixels counted by mapped class and true class."""
    places = np.array([names.index(name) for name in model.classes.values()])
    counts = []
    for photo, mask in photos.items():
        pairs = places[model.segment(photo)] * len(names) + mask
        counts.append(np.bincount(pairs[mask < 255], minlength=len(names) ** 2).reshape(len(names), -1))
    return counts


def miou(counts: np.ndarray) -> float:
    union = counts.sum(axis=0) + counts.sum(axis=1) - counts.diagonal()
    return float(np.mean(counts.diagonal()[union > 0] / union[union > 0]))


def wilson_width(hits: np.ndarray, points: int) -> np.ndarray:
    return 2 * Z * np.sqrt(hits * (points - hits) / points + Z**2 / 4) / (points + Z**2)


def intervals(maps: list[np.ndarray], points: int, pooled: bool, trials: int = 300) -> list[str]:
    """Random points on each photo. It is corrected alone, or the photos' mean is."""
    rng, classes = np.random.default_rng(0), len(maps[0])
    chances = [counts / counts.sum() for counts in maps]
    errors, covered, widths, alone = [], [], [], []
    for _ in range(trials):
        for group in [chances] if pooled else [[each] for each in chances]:
            truth = np.mean([each.sum(axis=0) for each in group], axis=0)
            drawn = [np.divmod(rng.choice(classes**2, points, p=each.ravel()), classes) for each in group]
            samples = [Sample(each.sum(axis=1), *pair) for each, pair in zip(group, drawn, strict=True)]
            found = Corrector(samples, classes).estimate(samples)
            present, doubled = truth > 0, 2 * points * len(group)
            errors.append(found.shares - truth)
            covered += list(((found.low <= truth) & (truth <= found.high))[present])
            widths += list((found.high - found.low)[present])
            alone += list(wilson_width(rng.multinomial(doubled, truth), doubled)[present])
    bias = np.abs(np.mean(errors, axis=0)).max()
    return [
        f"{np.mean(covered):.0%}",
        *(f"{100 * value:.1f}" for value in (np.mean(widths), np.mean(alone), bias)),
    ]


def click_seconds(masks: Masks, session: LabellingSession) -> float:
    photo, seconds = next(iter(masks.training)), []
    session.prepare(photo)
    for step in range(5):
        session.add(masks.labelled(photo, 100 + step, 100))
        started = time.perf_counter()
        session.draw(photo)
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds))


def spread(scores: np.ndarray) -> list[str]:
    return [f"{column.mean():.3f} ± {column.std(ddof=1):.3f}" for column in scores.T]


def main(names: list[str]) -> None:
    logging.getLogger("quadrat").setLevel(logging.ERROR)
    learning, corrections = [], []
    for name in names:
        masks = Masks(name)
        session = LabellingSession(list(masks.training))
        for photo in masks.training:
            session.prepare(photo)
        maps = [
            [maps_of(model, masks.test, masks.names) for model in simulated(masks, session, seed)]
            for seed in range(RUNS)
        ]
        ours = np.array([[miou(np.sum(counts, axis=0)) for counts in run] for run in maps])
        forest = [miou(counts) for counts in forest_scores(masks, FOREST_BUDGETS, RUNS)]
        means = np.reshape(forest, (RUNS, -1)).mean(axis=0)
        click = f"{click_seconds(masks, session):.2f}"
        learning.append([name, *spread(ours), *(f"{mean:.3f}" for mean in means), click])
        for points, pooled in ((25, False), (50, False), (100, False), (5, True)):
            unit = f"{len(masks.test)} photos" if pooled else "a photo"
            corrections.append([name, unit, points, *intervals(maps[0][-1], points, pooled)])
        print(learning[-1], *corrections[-4:], sep="\n", file=sys.stderr)
    budgets = [f"{budget} points" for budget in BUDGETS] + [f"forest, {budget}" for budget in FOREST_BUDGETS]
    print_table(["set", *budgets, "a click, s"], learning)
    header = [
        "set",
        "share of",
        "points a photo",
        "covered",
        "width",
        "twice the points alone",
        "largest bias",
    ]
    print_table(header, corrections)


if __name__ == "__main__":
    print_machine()
    main(sys.argv[1:] or list(SETS))
