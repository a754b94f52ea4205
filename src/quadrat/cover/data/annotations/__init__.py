"""Outlines from labelling tools: CVAT, COCO, YOLO and LabelMe. Roboflow writes COCO and YOLO."""

import json
from pathlib import Path
from typing import Any

from quadrat.cover.data.annotations import coco, cvat, labelme, yolo
from quadrat.cover.data.annotations.export import Export, naming
from quadrat.io.photos.folders import files_in

SUFFIXES = frozenset({".xml", ".json", *yolo.YAML_SUFFIXES})


def find_export(source: Path) -> Export | None:
    """The export that this file is, or that this folder holds."""
    files = sorted(files_in(source)) if source.is_dir() else [source]
    if found := [path for path in files if path.suffix.lower() == ".xml" and cvat.is_cvat(path)]:
        return cvat.read_cvat(found)
    contents = {path: _read_json(path) for path in files if path.suffix.lower() == ".json"}
    if in_coco := {path: content for path, content in contents.items() if coco.is_coco(content)}:
        return coco.read_coco(in_coco)
    if in_labelme := {path: content for path, content in contents.items() if labelme.is_labelme(content)}:
        return labelme.read_labelme(in_labelme)
    nearest_first = sorted(files, key=lambda path: (len(path.parts), path.suffix not in yolo.YAML_SUFFIXES))
    description = next(filter(yolo.class_names, nearest_first), None)
    return yolo.read_yolo(description) if description else None


def _read_json(path: Path) -> Any:
    with naming(path):
        content = json.loads(path.read_bytes())
    if isinstance(content, dict):
        content.pop("imageData", None)  # LabelMe's copy of the photo
    return content
