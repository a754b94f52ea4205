"""Which place and visit each photo belongs to, what a folder holds, and how copies count."""

from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest

from quadrat import QuadratError
from quadrat.errors import PhotoError
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.io.tables.roles import table_options
from quadrat.io.tables.table import read_table
from quadrat.run.groups import group_photos, group_rows, polygon_names
from quadrat.run.rows import is_measured, is_trusted, result_table
from quadrat.run.sources import list_photos

NAMES = [f"{n}.jpg" for n in range(4)]
MAY, JUNE = datetime(2025, 5, 1, 9), datetime(2025, 6, 1, 9)


def photos_of(taken=(None,) * 4, digests="abcd", position=None):
    return [
        Photo(Path(), digest, (2, 1), when, position) for digest, when in zip(digests, taken, strict=True)
    ]


def results_of(entries, photos):
    numbers = pd.DataFrame({"total_g": [1.5] * len(entries)})
    return result_table(entries, photos, ["ok"] * len(entries), numbers, lambda _: False).assign(model="m")


def filed(*folders):
    return [f"{folder}/{name}" for folder, name in zip(folders, NAMES, strict=True)]


def visits(columns, taken=(None,) * 4, by="group"):
    """The same from the photos as from their results."""
    entries, photos = list_photos(pd.DataFrame({"photo": NAMES} | columns)), photos_of(taken)
    found = group_photos(entries, photos, by)
    assert group_rows(read_table(results_of(entries, photos)), by) == found
    return found


@pytest.mark.parametrize(
    ("columns", "groups"),
    [
        ({}, ["all photos"] * 4),
        ({"paddock": ["North 1", "north-01", "11", "1 1"]}, ["North 1", "North 1", "11", "1 1"]),
        ({"site": list("XXYY"), "paddock": 1}, ["X/1", "X/1", "Y/1", "Y/1"]),
        ({"Farm name": list("XYXY"), "paddock": [1, 1, 2, 2]}, ["X/1", "Y/1", "X/2", "Y/2"]),
        ({"farm": "X", "paddock": list("AABB"), "plot": [1, 2, 1, 2]}, list("AABB")),
        ({"photo": filed("North", "Spring", "2001", "1_2_3")}, ["North", "Spring", "2001", "1_2_3"]),
        ({"plot": ["N", "N-", "-N", "n"]}, ["N", "N-", "-N", "N"]),
        ({"paddock": ["1", "1.0", "1.1", "1.10"]}, ["1", "1", "1.1", "1.10"]),
        ({"site": list("XXYY")}, list("XXYY")),
        ({"block": [1, 1, 2, 2], "plot": [1, 2, 1, 2]}, ["1/1", "1/2", "2/1", "2/2"]),
        ({"photo": filed(*"AABB"), "plot": [1, 2, 1, 2]}, list("AABB")),
        ({"photo": filed("p1", "p1", "p2", "p2"), "plot": [1, 1, 2, 2]}, list("1122")),
        ({"photo": filed("f/A/100APPLE", "f/A/101APPLE", "f/B 2025-05-01", "f/May/B")}, list("AABB")),
        ({"paddock": list("AAAA"), "observer": list("JJKK"), "lux": [1, 2, 1, 2]}, list("AAAA")),
        ({"paddock": "A", "treatment": list("XXYY"), "sky": ["sun", "dull"] * 2}, list("AAAA")),
        ({"paddock": "A", "readings_used": ["height", "height, ndvi"] * 2}, list("AAAA")),
    ],
)
def test_places(columns, groups):
    assert [visit.group for visit in visits(columns)] == groups


@pytest.mark.parametrize(
    ("columns", "choice", "groups"),
    [
        ({"Betrieb": list("XXYY"), "paddock": 1}, {"farm": "Betrieb"}, ["X/1", "X/1", "Y/1", "Y/1"]),
        (
            {"Grower": list("XXYY"), "paddock": 1, "date": [MAY, MAY, JUNE, JUNE]},
            {"farm": "Grower"},
            ["X/1", "X/1", "Y/1", "Y/1"],
        ),
        (
            {"paddock": 1, "date": MAY, "Timing": ["pre", "pre", "post", "post"]},
            {"visit": "Timing"},
            ["1/pre", "1/pre", "1/post", "1/post"],
        ),
        ({"paddock": 1, "When": ["4 Sep", "4 Sep", "9 Oct", "9 Oct"]}, {"visit": "When"}, list("1111")),
        ({"paddock": 1, "Grower": list("XYXX")}, {"farm": "Grower"}, ["X/1", "Y/1", "X/1", "X/1"]),
        ({"Reserve": list("WXYZ"), "paddock": 1}, {"farm": "Reserve"}, ["W/1", "X/1", "Y/1", "Z/1"]),
        ({"plot": [1, 1, 2, 2], "Jahr": [2024, 2025] * 2}, {"visit": "Jahr"}, list("1122")),
        ({"Lot": ["A", None, "B", None]}, {"paddock": "Lot"}, list("AABB")),
        ({"Koppel": [7, 7, 8, 8]}, {"paddock": "Koppel"}, list("7788")),
        ({"Block": list("XXYY"), "paddock": 1}, {"farm": "Block"}, ["X/1", "X/1", "Y/1", "Y/1"]),
        ({"plot": 1, "treatment": list("XXYY")}, {"farm": "treatment"}, ["X/1", "X/1", "Y/1", "Y/1"]),
        ({"paddock": "A", "location": ["gate", "top"] * 2}, {"subplot": "location"}, list("AAAA")),
        ({"paddock": list("AABB"), "survey_id": [5, 6, 7, 8]}, {"ignore": "survey_id"}, list("AABB")),
        ({"paddock": list("AABB"), "site": [1, 2, 1, 2]}, {"subplot": "site"}, list("AABB")),
        ({"photo": filed(*"XXYY"), "paddock": 1}, {"farm": "folder"}, ["X/1", "X/1", "Y/1", "Y/1"]),
        (
            {
                "photo": filed("wet", "wet", "dry", "dry"),
                "plot": [1, 2, 1, 2],
                "date": [MAY, MAY, JUNE, JUNE],
            },
            {"visit": "folder"},
            list("1212"),
        ),
    ],
)
def test_what_might_divide_a_place_stops_the_run(columns, choice, groups):
    ((role, header),) = choice.items()
    with pytest.raises(QuadratError, match=f"--column {role}={header}"):
        visits(columns)
    with table_options(choice):
        assert [visit.group for visit in visits(columns)] == groups


def test_labelled_spots_do_not_divide_their_paddocks():
    table = {
        "photo": [f"{n}.jpg" for n in range(6)],
        "paddock": list("AAABBB"),
        "peg": ["P1", "P2", "P3"] * 2,
    }
    assert [visit.group for visit in group_photos(list_photos(pd.DataFrame(table)))] == list("AAABBB")


def test_a_blank_farm_does_not_split_a_paddock():
    with pytest.raises(QuadratError, match=r"1\.jpg has no farm"):
        visits({"farm": ["X", None, "X", "X"], "paddock": list("AABB")})
    assert len(visits({"farm": [None, None, "X", "X"], "paddock": list("AABB")})) == 4


def test_days_without_a_month_are_visits():
    assert [visit.when for visit in visits({"paddock": "A", "day": [0, 0, 7, 7]})] == list("0077")


def test_plots_of_two_farms_or_years_stay_apart():
    found = visits({"farm": list("XYXY"), "year": [2024, 2024, 2025, 2025], "plot": 1}, by="plot_name")
    assert [(visit.plot_name, visit.when) for visit in found] == [
        ("X/1", "2024"),
        ("Y/1", "2024"),
        ("X/1", "2025"),
        ("Y/1", "2025"),
    ]


UTC_MORNING = ["2025-04-30T22:30:00Z", "2025-05-01T00:00:00Z", "2025-05-31T23:10:00Z", "2025-06-01T01:00:00Z"]


@pytest.mark.parametrize(
    ("columns", "taken"),
    [
        ({"Date/Time": UTC_MORNING}, [None] * 4),
        ({"start": UTC_MORNING[:1] * 2 + UTC_MORNING[2:3] * 2, "lat": -38, "lon": 145}, [None] * 4),
        (
            {"date": ["2025-05-01T23:30-07:00", "2025-05-01T16:00-07:00", "1 June 2025", ""]},
            [None] * 3 + [JUNE],
        ),
        ({"year": 2025, "month": ["May", 5, 6, "Jun"], "day": 1}, [None] * 4),
        ({"photo": filed("2025-05-01", "2025_05_01", "1 June 2025", "walk 20250601")}, [None] * 4),
        ({"photo": filed(*["backup 2025-08-20"] * 4)}, [MAY, MAY, JUNE, JUNE]),
        ({"SubmissionDate": "2025-06-09T01:00:00Z"}, [MAY, MAY, JUNE, JUNE]),
        ({"date": ["2025-05-01", "", "", ""]}, [None, MAY, JUNE, JUNE]),
        ({"date": ["2025-05-01", "", "2025-06-01", ""]}, [datetime(2001, 1, 1)] * 4),
        ({"paddock": list("AABB")}, [MAY, None, None, JUNE]),
    ],
)
def test_days(columns, taken):
    assert [visit.day for visit in visits(columns, taken)] == [date(2025, 5, 1)] * 2 + [date(2025, 6, 1)] * 2


def test_an_undated_photo_between_two_visits_joins_neither():
    assert [visit.when for visit in visits({}, [MAY, None, JUNE, JUNE])][:2] == ["2025-05-01", ""]


def test_folders_whose_dates_could_be_two_days_are_refused():
    with pytest.raises(QuadratError, match="day/month or month/day"):
        visits({"photo": filed("03-04-2025", "03-04-2025", "05-04-2025", "05-04-2025")})


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"id": [0, 0], "PDK_NAME": ["North", "South"]}, ["North", "South"]),
        ({"OBJECTID": [5, 6], "use": "grass", "NOM": ["North", "South"]}, ["North", "South"]),
        ({"farm": ["X", "Y"], "paddock": 1}, ["X/1", "Y/1"]),
        ({"id": [None, None], "area": [1.5, 2.5]}, ["1", "2"]),
        ({"Name": ["North", None, "Untitled Polygon"]}, ["North", "polygon 2", "polygon 3"]),
        ({"id": [None, None]}, ["1", "2"]),
        ({"Name": ["Grazing", "Grazing"]}, ["1", "2"]),
        ({"fid": [1, 2], "paddock": "North"}, ["North", "North"]),
    ],
)
def test_polygons_are_named_by_what_tells_them_apart(fields, names):
    assert polygon_names(pd.DataFrame(fields)) == names


def test_polygons_of_one_name_and_two_growers_stop_the_run():
    with pytest.raises(QuadratError, match="--column farm=Grower"):
        polygon_names(pd.DataFrame({"Grower": ["X", "Y"], "paddock": 1}))


def test_a_copy_counts_once_in_each_mean():
    names = ["A/1 - Copy.jpg", "A/1.jpg", "A/2.jpg", "B/1.jpg"]
    results = results_of(list_photos(pd.DataFrame({"photo": names})), photos_of(digests="aaba"))
    assert results["status"].tolist() == ["copy: the same photo as A/1.jpg", "ok", "ok", "ok"]
    assert is_measured(results["status"][0])
    assert not is_trusted(results["status"][0])


def test_a_typed_position_outranks_exif_and_a_blank_one_does_not():
    entries = list_photos(pd.DataFrame({"photo": NAMES, "lat": [-41.5, None] * 2, "lon": [147, None] * 2}))
    results = read_table(results_of(entries, photos_of(position=(1.0, 2.0))))
    assert [visit.position for visit in group_rows(results)] == [(-41.5, 147), (1, 2)] * 2


def test_linked_folders_are_followed_thumbnails_are_not_and_placeholders_are_reported(tmp_path):
    names = ["A/1.jpg", "A/@eaDir/1.jpg/THUMB.jpg", "#recycle/2.jpg", "A/.7.HEIC.icloud", "../away/3.jpg"]
    for name in names:
        (tmp_path / "farm" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "farm" / name).touch()
    try:
        for link, target in {"B": "away", "0 again": "farm/A", "A/loop": "."}.items():
            (tmp_path / "farm" / link).symlink_to(tmp_path / target, target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make links")
    entries = list_photos(tmp_path / "farm")
    assert [Path(entry.name).relative_to(tmp_path / "farm").as_posix() for entry in entries] == [
        "A/1.jpg",
        "A/7.HEIC",
        "B/3.jpg",
    ]
    with pytest.raises(PhotoError, match="cloud drive"):
        read_photo(entries[1].path)
