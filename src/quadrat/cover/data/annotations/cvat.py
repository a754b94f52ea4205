"""CVAT for images 1.1: one XML file for a task or a project."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from quadrat.cover.data.annotations.export import Export, Labelled, naming
from quadrat.cover.data.annotations.shapes import Bitmap, Shape, ellipse, polygon, rectangle
from quadrat.errors import QuadratError

_MARKS = ("points", "polyline", "skeleton", "cuboid")


def is_cvat(path: Path) -> bool:
    with naming(path), path.open("rb") as file:
        return b"<annotations" in file.read(4096)


def read_cvat(files: list[Path]) -> Export:
    classes, photos = [], []
    for file in files:
        with naming(file):
            root = ElementTree.parse(file).getroot()
        if root.find("track") is not None:
            raise QuadratError(f"{file} is in CVAT's format for video. Export it as 'CVAT for images'.")
        classes += [name.text or "" for name in root.iterfind("meta//labels/label/name")]
        for image in root.iterfind("image"):
            with naming(file, image.get("name")):
                photos.append(_photo(file, image))
    return Export("CVAT", classes, photos)


def _photo(file: Path, image: ElementTree.Element) -> Labelled:
    size = int(image.get("width", 0)), int(image.get("height", 0))
    photo = Labelled(file, image.attrib["name"], size, subset=image.get("subset", ""))
    for element in sorted(image, key=lambda element: int(element.get("z_order", 0))):
        if element.tag in _MARKS:
            photo.marks += 1
        elif shape := _shape(element.tag, element.attrib):
            photo.shapes.append(shape)
    return photo


def _shape(kind: str, fields: dict[str, str]) -> Shape | None:
    def numbers(*keys: str) -> list[float]:
        return [float(fields[key]) for key in keys]

    degrees = float(fields.get("rotation", 0))
    match kind:
        case "polygon":
            return polygon(fields["label"], fields["points"].replace(";", ",").split(","))
        case "box":
            return rectangle(fields["label"], numbers("xtl", "ytl", "xbr", "ybr"), degrees)
        case "ellipse":
            return ellipse(fields["label"], numbers("cx", "cy"), numbers("rx", "ry"), degrees)
        case "mask":
            left, top, width, height = map(int, numbers("left", "top", "width", "height"))
            runs = np.array(fields["rle"].split(","), np.int64)
            return Bitmap(fields["label"], runs, (width, height), left=left, top=top)
    return None  # such as a tag on the whole photo
