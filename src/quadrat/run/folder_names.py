"""What the names of a photo's folders say: a place, a day, or a visit without a day."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from pathlib import PureWindowsPath

from quadrat.io.tables.dates import looks_like_date, parse_moment, possible_orders

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATE = re.compile(
    rf"(?i)(?<![^\W_])(20\d\d[01]\d[0-3]\d|(?:20\d\d|\d\d?)([-_. ])(?:\d\d?|{_MONTH})\2(?:20\d\d|\d\d?)"
    rf"|\d\d?{_MONTH}(?:20)?\d\d|{_MONTH} \d\d?,? 20\d\d)(?![^\W_])"
)
_YEAR = r"(?:19|20)\d\d"
_PERIOD = re.compile(
    rf"(?i){_YEAR}([-_. ]\d\d)?|(visit|round|week|wk|walk|survey|day|cut|harvest|flight)[-_ ]?\d+"
    rf"|({_YEAR}[-_ ]?)?(\d\d?[-_ ]?)?({_MONTH}|spring|summer|autumn|fall|winter)([-_ ]?\d{{1,4}})?"
)
_CAMERA_FOLDER = re.compile(r"DCIM|[1-9]\d\d(?=\w*[A-Z])[0-9A-Z_]{5}|Camera( Roll)?")  # as in 100APPLE


@dataclass(frozen=True)
class Filing:
    """How one photo is filed. Folders that all photos share tell none apart, and are left out of `place`."""

    place: str
    day: date | None
    period: str
    problem: str  # why a folder that is named by a date gives no day


def read_filings(names: Sequence[str]) -> list[Filing]:
    paths = [PureWindowsPath(name).parts[:-1] for name in names]
    distinct = list(dict.fromkeys(paths))
    folders = {folder for path in distinct for folder in path}
    dates = {folder: text for folder in folders if (text := _date_in(folder))}
    orders = possible_orders(map(_dashed, dates.values()))
    undated = {folder: folder.replace(dates.get(folder, ""), "").strip("_., ") for folder in folders}
    undated |= {folder: undated[folder].strip("- ") for folder in dates}
    periods = _periods(distinct, undated)
    everywhere = set(distinct[0]).intersection(*distinct) if distinct else set()

    def is_place(folder: str) -> bool:
        return bool(undated[folder]) and folder not in periods and not _CAMERA_FOLDER.fullmatch(folder)

    places = {path: [undated[folder] for folder in path if is_place(folder)] for path in distinct}
    levels = zip(*places.values(), strict=False)
    shared = len(list(takewhile(lambda level: len(set(map(str.casefold, level))) == 1, levels)))
    filings = {}
    for path in distinct:
        innermost = next((dates[folder] for folder in reversed(path) if folder in dates), "")
        try:
            moment, problem = parse_moment(_dashed(innermost), orders), ""
        except ValueError as error:
            moment, problem = None, str(error)
        period = "/".join(undated[folder] for folder in path if folder in periods - everywhere)
        filings[path] = Filing("/".join(places[path][shared:]), moment and moment.date(), period, problem)
    return [filings[path] for path in paths]


def _periods(paths: Sequence[tuple[str, ...]], undated: Mapping[str, str]) -> set[str]:
    """The folders that are visits. 'Spring' beside 'North' and 'Creek' is a paddock like them."""
    periods = {folder for folder, name in undated.items() if _PERIOD.fullmatch(name)}
    with_places = {path[:-1] for path in paths if path and undated[path[-1]] and path[-1] not in periods}
    return periods - {path[-1] for path in paths if path and path[:-1] in with_places}


def _date_in(folder: str) -> str:
    match = _DATE.search(folder)
    is_date = match and (
        match[0].isdigit() or re.search("[A-Za-z]", match[0]) or looks_like_date(_dashed(match[0]))
    )
    return match[0] if match and is_date else ""


def _dashed(text: str) -> str:
    return re.sub(r"[_ ]", "-", text) if text[:1].isdigit() else text
