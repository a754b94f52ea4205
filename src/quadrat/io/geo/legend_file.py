"""The side file from which GDAL, and so QGIS, takes the names of a map's classes."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from quadrat.io.files import atomic, key_of

_DIGEST = "QUADRAT_LEGEND"


def legend_file_of(class_map: Path) -> Path:
    return class_map.with_name(f"{class_map.name}.aux.xml")


def write_legend_file(class_map: Path, names: Mapping[int, str]) -> None:
    root = ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    categories = ElementTree.SubElement(band, "CategoryNames")
    for value in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(value, "")
    metadata = ElementTree.SubElement(band, "Metadata")
    ElementTree.SubElement(metadata, "MDI", key=_DIGEST).text = _digest(root)
    with atomic(legend_file_of(class_map)) as scratch:
        ElementTree.ElementTree(root).write(scratch, "utf-8")


def is_own_legend_file(path: Path) -> bool:
    """Whether its names are as Quadrat wrote them. QGIS adds statistics to it, and that is no edit."""
    try:
        root = ElementTree.parse(path).getroot()
    except OSError, ElementTree.ParseError:
        return False
    if root.find(".//GDALRasterAttributeTable") is not None:
        return False
    only_statistics = root.tag == "PAMDataset" and root.find(".//Category") is None
    return only_statistics or root.findtext(f".//MDI[@key='{_DIGEST}']") == _digest(root)


def _digest(root: ElementTree.Element) -> str:
    return key_of([(category.text or "").strip() for category in root.iter("Category")])
