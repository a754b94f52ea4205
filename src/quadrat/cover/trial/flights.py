"""The date of each flight over a trial."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

from quadrat.errors import PhotoError, QuadratError
from quadrat.io.scene import is_mosaic
from quadrat.io.tables.shared_roles import DATE
from quadrat.messages import log
from quadrat.run.folder_names import read_filings
from quadrat.run.sources import Entry


def dated(entries: Sequence[Entry]) -> list[Entry]:
    """With a `date` column, unless a table gives one: from the mosaics' names, or else their tags."""
    if any(entry.listing and entry.listing.get(DATE) for entry in entries):
        return list(entries)
    # A file's name is read as one more folder.
    filings = read_filings([f"{entry.name.rpartition('.')[0]}/mosaic" for entry in entries])
    days = [filing.day for filing in filings]
    if len(entries) > 1:
        for entry, filing in zip(entries, filings, strict=True):
            if filing.problem:
                raise QuadratError(f"The date in the name of {entry.name}: {filing.problem}.")
        days = days if any(days) else _tagged_days(entries)
        if undated := [entry.name for entry, day in zip(entries, days, strict=True) if not day]:
            log.warning(
                "%s has no date. Put one in its name (2025-06-14), or give a table of photo,date.",
                undated[0],
            )
    if not any(days):
        return list(entries)
    return [
        replace(entry, columns={"date": day.isoformat() if day else ""} | entry.columns)
        for entry, day in zip(entries, days, strict=True)
    ]


def _tagged_days(entries: Sequence[Entry]) -> list[date | None]:
    """Some programs tag a mosaic with the day of its export, so flights that share a day are not believed."""
    days = [_tagged_day(entry.path) for entry in entries]
    if not all(days) or len(set(days)) < len(days):
        return [None] * len(days)
    log.warning("The flights' dates are from the mosaics' tags, which may be the days they were exported.")
    return days


def _tagged_day(path: Path) -> date | None:
    from quadrat.io.geo.raster import tags_of

    with suppress(PhotoError, KeyError, ValueError):
        if is_mosaic(path):
            return datetime.strptime(tags_of(path)["TIFFTAG_DATETIME"][:10], "%Y:%m:%d").date()
    return None
