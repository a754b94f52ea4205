"""LabelMe, and the tools that share its format: a JSON file for each photo."""

import base64
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from quadrat.cover.data.annotations.export import Export, Labelled, naming
from quadrat.cover.data.annotations.shapes import Bitmap, Shape, ellipse, polygon, rectangle
from quadrat.io.photos.photo import SUFFIXES


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()


def read_labelme(contents: Mapping[Path, Any]) -> Export:
    photos = []
    for file, content in contents.items():
        with naming(file):
            size = int(content.get("imageWidth") or 0), int(content.get("imageHeight") or 0)
            photos.append(photo := Labelled(file, _photo_name(file, str(content["imagePath"])), size))
            drawn = list(content["shapes"])
        for number, fields in enumerate(drawn, start=1):
            with naming(file, f"shape {number}"):
                if shape := _shape(fields):
                    photo.shapes.append(shape)
                else:
                    photo.marks += 1
    return Export("LabelMe", sorted({shape.label for photo in photos for shape in photo.shapes}), photos)


def _photo_name(file: Path, stated: str) -> str:
    """People rename a photo together with its JSON file, and the name inside then goes stale."""
    suffix = Path(stated).suffix
    return file.stem + suffix if suffix.lower() in SUFFIXES and file.with_suffix(suffix).exists() else stated


def _shape(fields: dict[str, Any]) -> Shape | None:
    label, points = str(fields["label"]), np.array(fields["points"], np.float64).reshape(-1, 2)
    match fields.get("shape_type") or "polygon":
        case "polygon" | "rotation" | "oriented_rectangle" if len(points):
            return polygon(label, points)
        case "rectangle":
            return rectangle(label, [*points.min(axis=0), *points.max(axis=0)])
        case "circle":
            return ellipse(label, points[0].tolist(), [math.dist(points[0], points[1])] * 2)
        case "mask":
            with Image.open(io.BytesIO(base64.b64decode(fields["mask"])), formats=["PNG"]) as image:
                inside = np.asarray(image.convert("L")) > 0
            changes = np.flatnonzero(np.diff(inside.ravel(), prepend=False, append=False))
            left, top = points.min(axis=0).astype(int).tolist()
            size = inside.shape[1], inside.shape[0]
            return Bitmap(label, np.diff(changes, prepend=0), size, left=left, top=top)
    return None
