"""The roles that columns have in every task: the photo, where and when it was taken, and its frame."""

import re
from collections.abc import Callable, Sequence

from quadrat.io.photos import photo
from quadrat.io.tables.cells import Cell, as_text
from quadrat.io.tables.columns import Column
from quadrat.io.tables.roles import Fit, Role

Rule = Callable[[Column, Sequence[Column]], Fit]

_ENDINGS = ("", "_name", "_id", "_no", "_number", "_code")
_FILLERS = {"name", "id", "no", "nr", "num", "number", "code", "label", "ref", "of", "the", "or"}


def _label(name: str, *nouns: str, many: bool = False, is_time: bool = False) -> Role:
    """A role for the names of things, headed by one of these nouns: 'Field no.', 'Name of plot'."""

    def rule(column: Column, _: Sequence[Column]) -> Fit:
        words = set(column.leaf.words) - _FILLERS
        is_dates = is_time and column.holds_dates  # a 'Day' or a 'Visit' of whole dates is the date
        if not words or not words <= set(nouns) or column.unit or is_dates:
            return Fit.NO
        return Fit.SURE if column.leaf == column.name else Fit.LIKELY

    names = tuple(noun + ending for noun in nouns for ending in _ENDINGS)
    return Role(name, rule=rule, prefers=names, many=many, fills_down=True)


# Photo

_PHOTO_HEADERS = ("photo", "image_path", "image", "filename", "file_name", "file")
_PHOTO_NOUNS = {"photo", "photos", "photograph", "image", "images", "img", "picture", "pic", "foto", "file"}
_PHOTO_NOUNS |= {"filename", "filepath", "photoid", "imageid"}
_OTHER_PICTURES = ("mask", "masks", "map", "label", "labels", "annotation", "segmentation", "gt", "url")


def is_photo_file(cell: Cell) -> bool:
    return isinstance(cell, str) and cell[cell.rfind(".") :].lower() in photo.SUFFIXES


def _photo(column: Column, table: Sequence[Column]) -> Fit:
    if column.has_word(*_OTHER_PICTURES) or column.unit:
        return Fit.NO
    words = set(column.leaf.words) - _FILLERS - {"path"}
    is_named = bool(words) and words <= _PHOTO_NOUNS
    if column.mostly(is_photo_file):
        return Fit.SURE if is_named else Fit.LIKELY
    if is_named and column.holds_numbers:  # the camera's counter, or a count of photos
        return Fit.WEAK
    if is_named:
        return Fit.LIKELY
    if column.key != "quadrat_id":
        return Fit.NO
    # PlantCLEF lists ids, whose photos are <id>.jpg. Beside a column of photos, it names a subplot.
    return Fit.NO if any(_photo(other, ()) for other in table if other.key != column.key) else Fit.SURE


PHOTO = Role("photo", rule=_photo, prefers=_PHOTO_HEADERS)

# When

_VISITS = ("sampling", "sample", "cut", "harvest", "survey", "event", "visit", "photo", "walk")
_DATE_HEADERS = (
    "date",
    "eventdate",
    *(f"{word}_date" for word in _VISITS),
    *(f"date_{word}" for word in ("sampled", "taken", "cut", "measured", "surveyed", "of_sampling")),
)
_OTHER_EVENTS = r"sow|plant|drill|seed|spray|fert|irrigat|graz|last|prev|next|due|since|identified"
_PAPERWORK = r"submi|upload|sync|creat|modif|edit|updat|enter|export|receiv|end$"
_LAB_WORK = r"weigh|dried|dry|oven|sort|lab$|analy"


def _date(column: Column, _: Sequence[Column]) -> Fit:
    def mentions(stems: str) -> bool:
        return any(re.match(stems, word) for word in column.leaf.words)

    # Day numbers and 20250131 are dates only if the header says so.
    says_date = column.leaf.words[-1:] == ("date",) or column.has_word("date", "datetime", "timestamp")
    is_whole_stamp = column.mostly(lambda cell: re.fullmatch(r"20\d\d(0\d|1[0-2])[0-3]\d", as_text(cell)))
    has_digits = not column.values or column.mostly(lambda cell: re.search(r"\d", as_text(cell)))
    if not (column.holds_dates or is_whole_stamp or (says_date and has_digits)) or mentions(_OTHER_EVENTS):
        return Fit.NO
    if mentions(_LAB_WORK):
        return Fit.DOUBTFUL
    return Fit.WEAK if mentions(_PAPERWORK) else Fit.LIKELY


DATE = Role("date", _DATE_HEADERS, _date, prefers=("today", "start"), fills_down=True)
TAKEN = Role("taken", ("taken",))  # in results: from the photo's EXIF
YEAR = _label("year", "year", "yr", is_time=True)
MONTH = _label("month", "month", is_time=True)
DAY = _label("day", "day", is_time=True)
VISIT = _label(
    "visit", "visit", "round", "week", "season", "survey", "walk", "campaign", many=True, is_time=True
)

# Where, from the outside in

FARM = _label("farm", "farm", "property", "station", "ranch", "site", "locality", "location", many=True)
PADDOCK = _label("paddock", "paddock", "pdk", "field")
BLOCK = _label("block", "block", "transect", "rep", "replicate", many=True)
PLOT = _label("plot", "plot")
SUBPLOT = _label("subplot", "subplot", "quadrat", many=True)

_LATITUDE_HEADERS = ("latitude", "lat", "decimallatitude", "decimal_latitude")
_LONGITUDE_HEADERS = ("longitude", "lon", "long", "lng", "decimallongitude", "decimal_longitude")
GEOPOINT = re.compile(r"([-+]?\d{1,2}\.\d{3,})[,; ]+([-+]?\d{1,3}\.\d{3,})( [-\d.]+){0,2}")


def _angle(*words: str) -> Rule:
    def rule(column: Column, _: Sequence[Column]) -> Fit:
        is_about_it = column.has_word("ref", "error", "accuracy", "precision") or column.unit
        return Fit.LIKELY if column.has_word(*words) and not is_about_it else Fit.NO

    return rule


def _long(column: Column, table: Sequence[Column]) -> Fit:
    """'Long' is also an ordinary word, so it needs a 'Lat' with the same company: 'GPS lat', 'GPS long'."""
    partner = tuple("lat" if word == "long" else word for word in column.words)
    if partner != column.words and any(other.words == partner for other in table):
        return Fit.LIKELY
    return _angle("longitude", "lon", "lng", "gpslongitude")(column, table)


def _position(column: Column, _: Sequence[Column]) -> Fit:
    """Both angles in one cell, as survey forms and phones give them."""
    return Fit.SURE if column.mostly(lambda cell: GEOPOINT.fullmatch(as_text(cell))) else Fit.NO


LATITUDE = Role("latitude", _LATITUDE_HEADERS, _angle("latitude", "lat", "gpslatitude"))
LONGITUDE = Role("longitude", _LONGITUDE_HEADERS, _long)
POSITION = Role("position", rule=_position)

# The frame

_CORNER_NAMES = (("tl", "top_left"), ("tr", "top_right"), ("br", "bottom_right"), ("bl", "bottom_left"))


def _corner(number: int, axis: str) -> Role:
    layouts = ("{axis}{n}", "{axis}_{n}", "corner{n}_{axis}", "corner_{n}_{axis}", "corner_{axis}{n}")
    numbered = (layout.format(axis=axis, n=number) for layout in layouts)
    return Role(f"{axis}{number}", (*numbered, *(f"{name}_{axis}" for name in _CORNER_NAMES[number - 1])))


def _camera_height(column: Column, _: Sequence[Column]) -> Fit:
    is_camera = column.has_word("camera", "cam", "phone", "lens")
    return Fit.LIKELY if is_camera and column.has_word("height", "ht", "distance") else Fit.NO


CORNERS = tuple(_corner(number, axis) for number in range(1, 5) for axis in "xy")  # x1, y1 to x4, y4
ALL_CORNERS = Role("corners", ("corners",))  # the eight numbers in one cell
FRAMING = Role("framing", ("framing",))
CAMERA_HEIGHT = Role("camera_height", ("camera_height",), _camera_height, fills_down=True)

# The paddock


def _area(column: Column, _: Sequence[Column]) -> Fit:
    about = {"area", "size", "paddock", "field", "effective", "grazeable", "grazable", "total"}
    if column.unit in ("ha", "ac") and set(column.leaf.words) <= about:
        return Fit.SURE
    is_paddocks = column.has_word("paddock", "field") and column.has_word("area", "size")
    is_bare = column.leaf.words == ("area",) and not column.unit and column.holds_numbers
    return Fit.LIKELY if is_paddocks or is_bare else Fit.NO


HARVESTS = {"grazed", "grazing", "cut", "mown", "silage", "hay", "topped"}
_YES_OR_NO = {"yes", "y", "true", "x", "no", "n", "false"}


def _grazed(column: Column, _: Sequence[Column]) -> Fit:
    """Yes or no, the day on which it was, or a word for what happened."""
    said = {as_text(value).lower() for value in column.values}
    is_count = bool(said - {"0", "1"}) and all(re.fullmatch(r"\d{1,3}( days?)?", text) for text in said)
    is_named = column.has_word("grazed", "mown", "mowed") and not (is_count or column.has_word("by"))
    is_day = column.has_word("grazing") and column.holds_dates
    is_answer = bool(said) and said <= _YES_OR_NO and column.leaf.text in HARVESTS
    is_event = bool(said & HARVESTS) and said <= HARVESTS | {"no", "ungrazed"}
    return Fit.LIKELY if (is_named or is_day or is_answer or is_event) and not column.unit else Fit.NO


AREA = Role("area", ("paddock_area",), _area, fills_down=True)
GRAZED = Role("grazed", ("grazed",), _grazed)

PLACES = (FARM, PADDOCK, BLOCK, PLOT, SUBPLOT)
SHARED_ROLES = (
    *(PHOTO, POSITION, TAKEN, GRAZED, DATE, YEAR, MONTH, DAY),
    *(*PLACES, VISIT, LATITUDE, LONGITUDE, AREA),
    *(*CORNERS, ALL_CORNERS, FRAMING, CAMERA_HEIGHT),
)
