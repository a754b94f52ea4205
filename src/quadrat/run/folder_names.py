"""What the names of a photo's folders say: a place, a day, or a visit without a day."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from pathlib import PureWindowsPath

from quadrat.io.dates import parse_moment, possible_orders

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
    distinct = dict.fromkeys(paths)
    spelt = {folder: match[0] for path in distinct for folder in path if (match := _DATE.search(folder))}
    orders = possible_orders(map(_dashed, spelt.values()))
    places, filings = {}, {}
    for path in distinct:
        undated = (folder.replace(spelt.get(folder, ""), "").strip("-_., ") for folder in path)
        places[path] = [
            folder
            for folder in undated
            if folder and not _PERIOD.fullmatch(folder) and not _CAMERA_FOLDER.fullmatch(folder)
        ]
    levels = zip(*places.values(), strict=False)
    shared = len(list(takewhile(lambda level: len(set(map(str.casefold, level))) == 1, levels)))
    for path in distinct:
        day, problem = None, ""
        if dated := [spelt[folder] for folder in path if folder in spelt]:
            try:
                moment = parse_moment(_dashed(dated[-1]), orders)
                day = moment.date() if moment else None
            except ValueError as error:
                problem = str(error)
        periods = [
            folder
            for folder in path
            if _PERIOD.fullmatch(folder) and not all(folder in other for other in distinct)
        ]
        filings[path] = Filing("/".join(places[path][shared:]), day, "/".join(periods), problem)
    return [filings[path] for path in paths]


def _dashed(text: str) -> str:
    return re.sub(r"[_ ]", "-", text) if text[0].isdigit() else text
