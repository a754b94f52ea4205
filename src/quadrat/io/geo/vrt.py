"""GDAL's virtual rasters. One can name servers and run code, so GDAL gets only a copy that was checked."""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from quadrat.errors import PhotoError

# What gdalbuildvrt, gdal_translate and QGIS write, with the attributes that each may have.
_RECTANGLE = {"xOff", "yOff", "xSize", "ySize"}
_SOURCES = ("SimpleSource", "ComplexSource", "AveragedSource", "NoDataFromMaskSource")
_PLAIN = (
    "GeoTransform ColorInterp Description NoDataValue HideNoDataValue Offset Scale UnitType MaskBand "
    "SourceBand NODATA UseMaskBand ScaleOffset ScaleRatio LUT Exponent SrcMin SrcMax DstMin DstMax "
    "ColorTableComponent MaskValueThreshold RemappedValue"
)
_ALLOWED: dict[str, set[str]] = {
    "VRTDataset": {"rasterXSize", "rasterYSize"},
    "SRS": {"dataAxisToSRSAxisMapping", "coordinateEpoch"},
    "VRTRasterBand": {"dataType", "band", "blockXSize", "blockYSize"},
    "SourceFilename": {"relativeToVRT", "shared"},
    "SrcRect": _RECTANGLE,
    "DstRect": _RECTANGLE,
    **{source: {"resampling"} for source in _SOURCES},
    **{tag: set() for tag in _PLAIN.split()},
}
_LEFT_OUT = {"Metadata", "Histograms", "OverviewList", "Overview", "SourceProperties", "OpenOptions"}
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RASTER_STARTS = (*TIFF_STARTS, b"\x89PNG", b"\xff\xd8\xff")
_WRITTEN_OUT = re.compile(r"\s*([A-Z_]+\[|EPSG:\d+\s*$|\+proj=|$)")  # a coordinate system
_UNSUPPORTED = "a VRT with {} is not read: save it as a GeoTIFF"
_DEEPEST = 4  # VRTs inside VRTs
_LARGEST = 50 * 2**20


@dataclass(frozen=True)
class Vrt:
    text: str  # for GDAL to open
    sources: list[Path]


def read_vrt(path: Path, depth: int = 0) -> Vrt:
    try:
        if depth > _DEEPEST or path.stat().st_size > _LARGEST:
            raise PhotoError("cannot be read: this VRT is too large, or contains itself")
        root = ElementTree.parse(path).getroot()
    except FileNotFoundError:
        raise PhotoError("file not found") from None
    except (OSError, ElementTree.ParseError) as error:
        raise PhotoError(f"cannot be read: {error}") from None
    if root.tag != "VRTDataset":
        raise PhotoError("not a virtual raster")
    _keep_plain_parts(root)
    sources: dict[Path, str] = {}
    inner_sources = []
    for element in root.iter("SourceFilename"):
        source = _local_file(element, path)
        if source not in sources and source.suffix.lower() == ".vrt":
            inner = read_vrt(source, depth + 1)
            sources[source] = inner.text
            inner_sources += inner.sources
        elif source not in sources:
            check_is_raster(source)
            sources[source] = str(source)
        element.text, element.attrib = sources[source], {"relativeToVRT": "0"}
    return Vrt(ElementTree.tostring(root, "unicode"), [*sources, *inner_sources])


def check_is_raster(path: Path) -> None:
    """GDAL goes by content, and would follow a description of a server in a tile or in its side files."""
    for file in (path, *(path.with_name(path.name + ending) for ending in (".ovr", ".msk", ".OVR", ".MSK"))):
        if file == path or file.exists():
            with file.open("rb") as stream:
                start = stream.read(12)
            if not (start.startswith(_RASTER_STARTS) and b"\0" in start):
                raise PhotoError(f"cannot be read: {file.name} is not a TIFF, PNG or JPEG")


def _keep_plain_parts(parent: ElementTree.Element) -> None:
    if parent.get("subClass") == "VRTSourcedRasterBand":
        del parent.attrib["subClass"]
    if parent.tag not in _ALLOWED:
        raise PhotoError(_UNSUPPORTED.format(parent.tag))
    for name in parent.attrib.keys() - _ALLOWED[parent.tag]:
        raise PhotoError(_UNSUPPORTED.format(f"{name}={parent.get(name)}"))
    if parent.tag == "SRS" and not _WRITTEN_OUT.match(parent.text or ""):
        raise PhotoError(_UNSUPPORTED.format("a link for its coordinate system"))
    for child in list(parent):
        if child.tag in _LEFT_OUT:
            parent.remove(child)
        else:
            _keep_plain_parts(child)


def _local_file(element: ElementTree.Element, vrt: Path) -> Path:
    name = (element.text or "").strip().replace("\\", "/")
    folder = vrt.resolve().parent
    is_other_share = name.startswith("//") and PureWindowsPath(name).drive != folder.drive
    if is_other_share or name.lower().startswith("/vsi") or "://" in name or "<" in name:
        raise PhotoError(f"a VRT may name only files on this computer, and this one names {name[:80]}")
    # A path from another computer still works if the tile lies beside the VRT.
    places = [folder / name, Path(name), folder / PureWindowsPath(name).name]
    if not (found := next((place for place in places if place.is_file()), None)):
        raise PhotoError(f"cannot be read: its tile {name} is missing")
    return found.resolve()
