"""YOLO segmentation: a list of classes, and for each photo a text file with an outline on each line."""

from pathlib import Path

from quadrat.cover.data.annotations.export import Export, Labelled, naming
from quadrat.cover.data.annotations.shapes import polygon, rectangle
from quadrat.errors import QuadratError
from quadrat.io.photos.folders import files_in
from quadrat.io.photos.photo import SUFFIXES
from quadrat.io.tables.sheets import read_text

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "obj.names")
_OVERHANG = 0.5  # how far outside the photo a corner may lie, as a share of it


def class_names(path: Path) -> dict[int, str]:
    """Empty if the file is not a YOLO data set's description."""
    if path.name.lower() in _NAME_LISTS:
        return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines()))))
    if path.suffix.lower() not in YAML_SUFFIXES:
        return {}
    import yaml

    with naming(path):
        try:
            content = yaml.load(read_text(path), yaml.BaseLoader)  # all as text: a class may be called "no"
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        names = content.get("names", {}) if isinstance(content, dict) else {}
        numbered = enumerate(names) if isinstance(names, list) else names.items()
        return {int(number): str(name) for number, name in numbered}


def read_yolo(description: Path) -> Export:
    """The paths in the description are passed over: they are seldom those of this computer."""
    names, root = class_names(description), description.parent
    root = root.parent if root.name.lower() == "labels" else root
    files = sorted(files_in(root))
    stems = {path.with_suffix("") for path in files if path.suffix.lower() in SUFFIXES}
    photos = []
    for file in files:
        folders = file.relative_to(root).parts[:-1]
        is_beside_photo = file.with_suffix("") in stems
        if file.suffix != ".txt" or file.name in _NAME_LISTS or not (is_beside_photo or "labels" in folders):
            continue
        place = root.joinpath(*("images" if folder == "labels" else folder for folder in folders))
        photo = Labelled(file, str(((file.parent if is_beside_photo else place) / file.stem).absolute()))
        for number, line in enumerate(read_text(file).splitlines(), start=1):
            with naming(file, f"line {number}"):
                _add(photo, line.split(), names)
        photos.append(photo)
    if not photos:
        raise QuadratError(f"There is no folder of labels beside {description}.")
    return Export("YOLO", [names[number] for number in sorted(names)], photos)


def _add(photo: Labelled, words: list[str], names: dict[int, str]) -> None:
    if not words:
        return
    number, *values = map(float, words)
    if number not in names:
        raise ValueError(f"there is no class {words[0]}")
    if len(values) < 4 or len(values) % 2:
        raise ValueError("a class and pairs of x and y are needed")
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise ValueError("x and y must be shares of the photo, from 0 to 1")
    label = names[int(number)]
    if len(values) > 4:
        photo.shapes.append(polygon(label, values, is_relative=True))
    else:
        x, y, width, height = values
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        photo.boxes.append(rectangle(label, box, is_relative=True))
