"""The day of each photo, from the best evidence that there is for it."""

from collections.abc import Iterable, Sequence
from datetime import date

import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.photos.photo import Photo
from quadrat.io.tables.dates import local_days
from quadrat.io.tables.roles import Fit, current_options
from quadrat.io.tables.shared_roles import DATE, TAKEN
from quadrat.io.tables.table import Table
from quadrat.messages import count
from quadrat.run.folder_names import Filing
from quadrat.run.sources import Entry
from quadrat.run.visits import Visit, column_of, read_days

_LONGEST_VISIT = 3  # days. A dated folder whose photos span more is named after its export or its backup.


def days_of(
    entries: Sequence[Entry],
    photos: Sequence[Photo | None],
    typed: Sequence[Visit],
    filings: Sequence[Filing],
) -> list[date | None]:
    """From the date column, else the folder, else EXIF, else a stamp such as a form's submission."""

    def taken_in(table: Table) -> Iterable[object] | None:
        return table.moments(column.key) if (column := table.get(TAKEN)) else None

    def is_stamp(table: Table) -> list[bool]:
        return [any(table.fit(column) == Fit.WEAK for column in table.all(DATE))] * len(table.rows)

    moments = [
        moment or (photo.taken if photo else None)
        for moment, photo in zip(column_of(entries, taken_in), photos, strict=True)
    ]
    taken = local_days(moments, [float("nan")] * len(moments))
    own_days = days_of_files(filings, taken)

    found: list[date | None] = []
    is_weak = column_of(entries, is_stamp)
    for place in wrongly_filled(entries, photos):
        is_weak[place] = True
    for entry, visit, filing, own, weak in zip(entries, typed, filings, own_days, is_weak, strict=True):
        day = (own or visit.day) if weak else (visit.day or own)
        if not day and filing.problem and len({one.problem for one in filings}) > 1:
            raise QuadratError(f"The folder of {entry.name}: {filing.problem}.")
        found.append(day)
    return found


def days_of_files(filings: Sequence[Filing], taken: Sequence[date | None]) -> list[date | None]:
    """The folder's date, as someone chose it and a camera's clock may be wrong; or else the camera's."""
    in_folder: dict[date | None, list[int]] = {}
    for filing, day in zip(filings, taken, strict=True):
        in_folder.setdefault(filing.day, []).extend([day.toordinal()] if day else [])
    exports = {key for key, days in in_folder.items() if days and max(days) - min(days) > _LONGEST_VISIT}
    filed = [None if filing.day in exports else filing.day for filing in filings]
    return [day or shot for day, shot in zip(filed, taken, strict=True)]


def wrongly_filled(entries: Sequence[Entry], photos: Sequence[Photo | None]) -> list[int]:
    """The entries whose blank date was taken from the row above, though their photo is of another time."""
    filled = column_of(entries, _filled_dates)
    if not any(filled) or not any(photo and photo.taken for photo in photos):
        return []
    wrong, reference = [], None
    days = column_of(entries, read_days)
    for place, (photo, day) in enumerate(zip(photos, days, strict=True)):
        shot = photo.taken.date() if photo and photo.taken else None
        if not filled[place]:
            reference = shot or day  # one camera's clock, however wrong, is the best to compare with
        elif shot and reference and abs((shot - reference).days) > _LONGEST_VISIT:
            wrong.append(place)
    return wrong


def _filled_dates(table: Table) -> list[bool]:
    rows = {row for column in table.settled(DATE) for row in table.filled.get(column.key, ())}
    return [row in rows for row in table.rows]


def date_the_undated(facts: pd.DataFrame) -> None:
    """A photo that lost its EXIF belongs with its neighbours, if they are all of one day."""
    undated = facts["day"].isna()
    if undated.all() or not undated.any():
        return
    directory = facts["photo"].map(lambda name: name.replace("\\", "/").rpartition("/")[0])
    dated = facts["day"].copy()
    for neighbours in ([directory, "group", "period"], ["group", "period"], [directory, "period"]):
        for _, rows in facts.groupby(neighbours):
            if len(days := set(dated[rows.index].dropna())) == 1:
                facts.loc[rows.index[rows["day"].isna()], "day"] = days.pop()
    say = current_options().say
    if joined := facts["photo"][undated & facts["day"].notna()].nunique():
        say(f"{count(joined, 'undated photo')}: taken to be of the same day as the others beside them.")
    if left := facts["photo"][facts["day"].isna()].nunique():
        say(f"{count(left, 'undated photo')}: kept apart from the dated visits. Give a date column.")
