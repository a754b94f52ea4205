"""The sections of a training report that compare held-out predictions with their labels."""

import pandas as pd

from quadrat.reports.page import Section
from quadrat.reports.pictures import Finder, about_gallery, gallery, short_names, small

_WORST = 12


def comparison_sections(chart: str, cases: pd.DataFrame, find: Finder) -> list[Section]:
    """`cases` has the columns `photo`, `error`, and `title` and `text` for a caption."""
    sections = [Section("Predicted against measured", "Each photo by a model that never saw it.", chart)]
    worst = cases.nlargest(_WORST, "error").query("error > 0").to_dict("records")
    names = short_names(list(cases["photo"]))
    pictures = gallery(
        worst,
        lambda row: small(find(row["photo"])),
        lambda row: (row["title"], f"{row['text']} · {names[row['photo']]}", ""),
    )
    if pictures:
        advice = "Check their labels first. " + about_gallery(pictures, len(worst))
        sections.append(Section("Worst cases", advice, pictures=pictures))
    return sections
