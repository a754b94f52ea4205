"""COCO's JSON, with polygons or run-length masks, as CVAT, Roboflow and Label Studio write it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.data.annotations.export import Export, Labelled, naming
from quadrat.cover.data.annotations.shapes import Bitmap, polygon, rectangle


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


def read_coco(contents: Mapping[Path, Any]) -> Export:
    classes: list[str] = []
    photos: list[Labelled] = []
    for file, content in contents.items():
        with naming(file):
            names = {category["id"]: str(category["name"]) for category in content["categories"]}
            by_id = {image["id"]: _photo(file, image) for image in content["images"]}
            if len(by_id) < len(content["images"]):
                raise ValueError("two images have the same id")
        for number, annotation in enumerate(content["annotations"], start=1):
            with naming(file, f"annotation {number}"):
                if annotation["image_id"] not in by_id or annotation["category_id"] not in names:
                    raise ValueError("its image or its category is not listed")
                _add(by_id[annotation["image_id"]], names[annotation["category_id"]], annotation)
        classes += names.values()
        photos += by_id.values()
    return Export("COCO", classes, photos)


def _photo(file: Path, image: dict[str, Any]) -> Labelled:
    size = int(image.get("width") or 0), int(image.get("height") or 0)
    return Labelled(file, str(image["file_name"]), size, subset=file.stem.rpartition("_")[2])


def _add(photo: Labelled, label: str, annotation: dict[str, Any]) -> None:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        counts, (height, width) = outline["counts"], outline["size"]
        if photo.size not in (None, (width, height)):
            raise ValueError(f"its mask is {width}×{height} px, which is not the size of {photo.name}")
        runs = _unpacked(counts) if isinstance(counts, str) else np.array(counts, np.int64)
        photo.size = width, height
        photo.shapes.append(Bitmap(label, runs, photo.size, by_columns=True))
    elif outline and any(outline):
        rings = outline if isinstance(outline[0], list) else [outline]
        photo.shapes += [polygon(label, ring) for ring in rings if ring]
    elif annotation.get("bbox"):
        left, top, width, height = map(float, annotation["bbox"])
        photo.boxes.append(rectangle(label, (left, top, left + width, top + height)))
    else:
        photo.marks += 1


def _unpacked(text: str) -> NDArray[np.int64]:
    """Runs are signed, with five bits to a character. From the fourth on, each adds to the last but one."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - ord("0") for character in text):
        value |= (code & 0b11111) << bits
        bits += 5
        if code & 0b100000:  # more follows
            continue
        if code & 0b10000:
            value -= 1 << bits
        runs.append(value + runs[-2] if len(runs) > 2 else value)
        value = bits = 0
    return np.array(runs, np.int64)
