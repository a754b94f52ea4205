"""Finding photos and their labels: in a table, in folders, in a tool's export, or as polygons on a mosaic."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from quadrat.cover.data import annotations
from quadrat.cover.data.alignment import aligned
from quadrat.cover.data.annotations.examples import examples_of
from quadrat.cover.data.class_lists import ClassLists
from quadrat.cover.data.classes import IGNORE, Legend, is_ignored, legend_for
from quadrat.cover.data.examples import Example, Labels, groups_of
from quadrat.cover.data.mask_checks import checked_masks
from quadrat.cover.data.mask_folders import find_masks, published_legend
from quadrat.cover.data.masks import Drawn, MaskFile
from quadrat.cover.data.resolution import RESOLUTION, read_resolutions
from quadrat.cover.recipe import Labelling
from quadrat.errors import QuadratError, suggest
from quadrat.io.geo import polygons
from quadrat.io.geo.ground import ground_of
from quadrat.io.photos import photo
from quadrat.io.scene import MOSAIC_SUFFIXES
from quadrat.io.tables.columns import Column, column_key
from quadrat.io.tables.roles import Fit, Role
from quadrat.io.tables.shared_roles import PHOTO, is_photo_file
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.messages import count, log
from quadrat.run.sources import Entry

MASK_COLUMNS = ("mask", "mask_path", "label", "labels", "map")
_CLASS_FIELDS = ("class", "class_name", "classname", "cover", "label", "name")
_MASK_WORDS = ("mask", "masks", "annotation", "segmentation", "gt", "truth", "label")


def _names_masks(column: Column, _: Sequence[Column]) -> Fit:
    return Fit.LIKELY if column.has_word(*_MASK_WORDS) and column.mostly(is_photo_file) else Fit.NO


MASK = Role("mask", names=MASK_COLUMNS, rule=_names_masks)


def read_examples(source: TableSource, settings: Labelling, fallback: Legend | None = None) -> list[Example]:
    """`fallback` is the classes to assume where the data names none."""
    return aligned(checked_masks(_listed(source, settings, fallback)), settings.drawn_on)


def _listed(source: TableSource, settings: Labelling, fallback: Legend | None) -> list[Example]:
    if not isinstance(source, pd.DataFrame):
        path = Path(source)
        if path.is_dir() or (path.suffix.lower() in annotations.SUFFIXES and path.exists()):
            return _from_export(path, settings, fallback)
        if path.suffix.lower() == ".zip":
            raise QuadratError(f"Unpack {path}, and give its folder.")
        if path.suffix.lower() in photo.SUFFIXES | MOSAIC_SUFFIXES:
            if not settings.polygons:
                raise QuadratError(f"{path} has no labels. Give its class polygons with --set polygons=FILE.")
            return [Example(Entry(path.as_posix(), path), _drawn(path, Path(settings.polygons), settings))]
    return _from_table(read_table(source, roles=[MASK, RESOLUTION]), settings, fallback)


def _from_export(source: Path, settings: Labelling, fallback: Legend | None) -> list[Example]:
    if source.is_dir() and (pairs := find_masks(source)):
        groups = groups_of([path for path, _ in pairs])
        lists = ClassLists(source, settings, published_legend(pairs[0][1]) or fallback)
        return [
            Example(
                Entry(path.as_posix(), path),
                MaskFile(mask, lists.legend_of(mask), settings.ignore),
                groups[path],
            )
            for path, mask in pairs
        ]
    if export := annotations.find_export(source):
        lists = ClassLists(source if source.is_dir() else source.parent, settings, fallback)
        return examples_of(export, source, settings, lists)
    raise QuadratError(
        f"{source} holds no labels. Give a table of photo,mask, a folder with the folders images and masks, "
        "or a CVAT, COCO, YOLO, LabelMe or Roboflow export."
    )


def _from_table(table: Table, settings: Labelling, fallback: Legend | None) -> list[Example]:
    photo_key, mask_key = table.need(PHOTO).key, table.need(MASK).key
    sizes = read_resolutions(table)
    rows = []
    for row, size in zip(table.rows, sizes, strict=True):
        if not (cell := str(table.text.at[row, mask_key])):
            continue
        entry = Entry(str(table.text.at[row, photo_key]), table.photo_path(row), listing=table, row=row)
        for key, path in ((photo_key, entry.path), (mask_key, table.path(cell))):
            if not path.is_file():
                table.complain(row, key, f"there is no file {path}")
        rows.append((entry, table.path(cell), float(size) if size > 0 else None))
    table.check()
    if not rows:
        raise QuadratError(f"{table.name} names no mask.")
    if len(rows) < len(table.rows):
        log.info("Leaving out %s with no mask.", count(len(table.rows) - len(rows), "photo"))

    lists = ClassLists(table.folder, settings, fallback)

    def labels_of(entry: Entry, path: Path) -> Labels:
        if path.suffix.lower() in polygons.SUFFIXES:
            return _drawn(entry.path, path, settings)
        return MaskFile(path, lists.legend_of(path), settings.ignore)

    return [Example(entry, labels_of(entry, path), resolution_cm=size) for entry, path, size in rows]


def _drawn(mosaic: Path, path: Path, settings: Labelling) -> Drawn:
    layer, ground = polygons.read_polygons(path), ground_of(mosaic)
    shapes = layer.in_pixels(ground.crs, ground.transform)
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
        raise QuadratError(f"{path}, feature {layer.numbers[names.index('')]}: '{field}' is blank.")
    legend = legend_for(names, settings.classes)
    places = [IGNORE if is_ignored(name) else legend.place(name) for name in names]
    if None in places:
        first = places.index(None)
        raise QuadratError(
            f"{path}, feature {layer.numbers[first]}: there is no class '{names[first]}'. "
            + suggest(names[first], legend.names)
        )
    return Drawn(path, legend, shapes, np.array(places, np.uint8))
