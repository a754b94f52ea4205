"""Finding photos and their labels: in a table, in image and mask folders, or as polygons on a mosaic."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from quadrat.cover.data.classes import IGNORE, Legend, folded, is_ignored, read_legend
from quadrat.cover.data.masks import Drawn, MaskFile
from quadrat.cover.recipe import Labelling
from quadrat.errors import PhotoError, QuadratError, suggest
from quadrat.io import polygons
from quadrat.io.photo import SUFFIXES
from quadrat.io.scene import is_mosaic, open_scene
from quadrat.io.table import PHOTO_COLUMNS, Table, TableSource, column_key, read_table
from quadrat.messages import count, log
from quadrat.run.sources import Entry, photos_in

MASK_COLUMNS = ("mask", "mask_path", "label", "labels", "map")
CLASSES_FILE = "classes.csv"
_IMAGE_FOLDERS = {"img", "imgs", "image", "images", "photos"}
_MASK_FOLDERS = {"gt", "mask", "masks", "labels", "annotations"}
_CLASS_FIELDS = ("class", "class_name", "classname", "cover", "label", "name")


@dataclass(frozen=True)
class Example:
    entry: Entry
    labels: MaskFile | Drawn
    group: str = ""  # from its folder; a table's groups are read with its folds
    resolution_cm: float | None = None

    def problem(self, path: Path, text: str) -> str:
        where = f"{self.entry.listing.name}, row {self.entry.row}: " if self.entry.listing else ""
        return f"{where}{path} {text}"


def read_examples(source: TableSource, settings: Labelling, fallback: Legend | None = None) -> list[Example]:
    """`fallback` is the classes to assume where the data names none."""
    if isinstance(source, pd.DataFrame):
        return _from_table(read_table(source), settings, fallback)
    path = Path(source)
    if path.is_dir():
        return _from_folders(path, settings, fallback)
    if path.suffix.lower() in SUFFIXES:
        if not settings.polygons:
            raise QuadratError(f"{path} has no labels. Give its class polygons with --set polygons=FILE.")
        return [Example(Entry(path.as_posix(), path), _drawn(path, Path(settings.polygons), settings))]
    return _from_table(read_table(path), settings, fallback)


def _legend(folder: Path, settings: Labelling, fallback: Legend | None) -> Legend:
    beside = next(
        (path for path in sorted(folder.glob("*.*")) if path.name.lower() in (CLASSES_FILE, "classes.xlsx")),
        None,
    )
    if source := settings.classes or beside:
        return read_legend(source)
    if fallback:
        log.info(
            "There is no %s, so the masks' classes are taken to be %s.",
            folder / CLASSES_FILE,
            ", ".join(fallback.names),
        )
        return fallback
    raise QuadratError(
        f"There is no {folder / CLASSES_FILE}. It needs the columns id and name, "
        "and colour if the masks are in colour."
    )


def _from_table(table: Table, settings: Labelling, fallback: Legend | None) -> list[Example]:
    own, key = str(table.find(*PHOTO_COLUMNS)), table.find(*MASK_COLUMNS) or table.column("mask")
    sizes = (
        table.numbers("resolution_cm", "cm")
        if table.find("resolution_cm")
        else np.full(len(table.text), np.nan)
    )
    rows = [
        (*cells, size)
        for cells, size in zip(table.text[[own, key]].itertuples(), sizes, strict=True)
        if cells[2]
    ]
    if unlabelled := len(table.text) - len(rows):
        log.info("Leaving out %s with no mask.", count(unlabelled, "photo"))
    for row, photo, mask, size in rows:
        for column, name in ((own, photo), (key, mask)):
            if not table.path(name).is_file():
                table.complain(row, column, f"there is no file {table.path(name)}")
        if size <= 0:
            table.complain(row, "resolution_cm", "it must be above 0")
    table.check()
    if not rows:
        raise QuadratError(f"{table.name} names no mask.")
    examples, legend = [], None
    for row, photo, mask, size in rows:
        entry, path = Entry(photo, table.path(photo), listing=table, row=row), table.path(mask)
        labels: MaskFile | Drawn
        if path.suffix.lower() in polygons.SUFFIXES:
            labels = _drawn(entry.path, path, settings)
        else:
            legend = legend or _legend(table.folder, settings, fallback)
            labels = MaskFile(path, legend, settings.ignore)
        examples.append(Example(entry, labels, resolution_cm=float(size) if size > 0 else None))
    return examples


def _folder_pairs(root: Path) -> Iterator[tuple[Path, Path]]:
    inside = sorted(path for path in root.iterdir() if path.is_dir() and not path.name.startswith("."))
    images, masks = (
        [path for path in inside if path.name.lower() in names] for names in (_IMAGE_FOLDERS, _MASK_FOLDERS)
    )
    masks = [folder for folder in masks if any(photos_in(folder))]
    if images and masks:
        yield images[0], max(masks, key=lambda folder: folder.name.lower().startswith("mask"))
    else:
        yield from (pair for path in inside for pair in _folder_pairs(path))


def _published(images: Path, masks: Path) -> Legend | None:
    """The challenge and UAVid come without a class list, and are known by their folders' names."""
    if images.name == "Images" and masks.name == "Labels" and images.parent.name.startswith("seq"):
        return read_legend("uavid")
    return read_legend("challenge") if (images.name, masks.name) == ("IMG", "GT") else None


def _from_folders(root: Path, settings: Labelling, fallback: Legend | None) -> list[Example]:
    if not (pairs := list(_folder_pairs(root))):
        raise QuadratError(
            f"{root} needs the folders images and masks (or IMG and GT), or give a table of photo,mask."
        )
    log.info("Reading masks from %s.", ", ".join(str(masks) for _, masks in pairs))
    legend = _legend(root, settings, _published(*pairs[0]) or fallback)
    examples, unlabelled = [], 0
    for images, masks in pairs:
        found = defaultdict(list)
        for mask in photos_in(masks):
            found[mask.relative_to(masks).with_suffix("")].append(mask)
        for photo in sorted(photos_in(images)):
            name = photo.relative_to(images).with_suffix("")
            own = found.pop(name, None) or found.pop(name.with_name(f"{name.name}_mask"), [])
            if len(own) > 1:
                raise QuadratError(f"{photo} has two masks: {own[0]} and {own[1]}.")
            unlabelled += not own
            examples += [
                Example(
                    Entry(photo.as_posix(), photo), MaskFile(m, legend, settings.ignore), str(photo.parent)
                )
                for m in own
            ]
        if found:
            raise QuadratError(f"{min(found.values())[0]} has no photo of the same name in {images}.")
    if not examples:
        raise QuadratError(f"{pairs[0][1]} holds no masks.")
    if unlabelled:
        log.info("Leaving out %s with no mask.", count(unlabelled, "photo"))
    return examples


def _drawn(mosaic: Path, path: Path, settings: Labelling) -> Drawn:
    layer = polygons.read_polygons(path)
    try:
        if not is_mosaic(mosaic):
            raise PhotoError("not a GeoTIFF, which polygons need" if mosaic.exists() else "file not found")
        with closing(open_scene(mosaic, settings.channels)) as scene:
            shapes = layer.in_pixels(scene.crs, scene.transform)
    except PhotoError as error:
        raise QuadratError(f"{mosaic}: {error}") from None
    fields = {column_key(str(name)): name for name in layer.columns}
    wanted = (
        [column_key(settings.class_field)]
        if settings.class_field
        else [*_CLASS_FIELDS, *(fields if len(fields) == 1 else [])]
    )
    if not (field := next((fields[key] for key in wanted if key in fields), None)):
        raise QuadratError(
            f"{path} has no field '{wanted[0]}'. Name the classes' field with --set class_field=NAME. "
            + suggest(wanted[0], map(str, fields.values()))
        )
    names = [
        "" if pd.isna(value) else str(value).strip().removesuffix(".0") for value in layer.columns[field]
    ]
    if "" in names:
        raise QuadratError(f"{path}, feature {names.index('') + 1}: '{field}' is blank.")
    spellings = {folded(name): name for name in reversed(names) if not is_ignored(name)}
    legend = (
        read_legend(settings.classes)
        if settings.classes
        else Legend.of([spellings[key] for key in sorted(spellings)])
    )
    places = [IGNORE if is_ignored(name) else legend.place(name) for name in names]
    if None in places:
        first = places.index(None)
        raise QuadratError(
            f"{path}, feature {first + 1}: there is no class '{names[first]}'. "
            + suggest(names[first], legend.names)
        )
    return Drawn(path, legend, shapes, np.array(places, np.uint8))
