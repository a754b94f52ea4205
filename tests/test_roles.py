"""Which role each column gets, and how the user settles it."""

import re
import shlex

import pandas as pd
import pytest

from quadrat import QuadratError
from quadrat.io.tables import shared_roles as shared
from quadrat.io.tables.roles import Fit, Role, check_table_options, table_options
from quadrat.io.tables.table import read_table
from quadrat.run.sources import list_photos

DAYS = ["2025-09-04", "2025-10-04"]


def _mass(column, _):
    if column.unit != "g":
        return Fit.NO
    return Fit.SURE if column.has_word("total", "clover") else Fit.DOUBTFUL


MASS = Role("mass", rule=_mass, many=True, offers=lambda _: ["total_g"])


def table_of(columns):
    return read_table(pd.DataFrame({"photo": ["a.jpg", "b.jpg"], **columns}), roles=[MASS])


def pasted(refusal):
    """The first option in a message, as a shell would pass it on."""
    option = re.search(r'--column ("[^"]*"|\S+)', str(refusal.value))[0]
    return dict([shlex.split(option)[1].split("=", 1)])


@pytest.mark.parametrize(
    ("header", "cells", "role"),
    [
        ("Date/Time", ["2025-09-04 10:00", "2025-09-04 10:05"], "date"),
        ("Fecha", ["25/09/2025", "26/09/2025"], "date"),
        ("Visit", pd.to_datetime(DAYS), "date"),
        ("Day", DAYS, "date"),
        ("stamp", [20250904, 20251004], "date"),
        ("Date of walk", [45904, 45934], "date"),
        ("Sowing date", DAYS, ""),
        ("Last grazed", DAYS, "grazed"),
        ("Silage", ["yes", "no"], "grazed"),
        ("Event", [None, "Topped"], "grazed"),
        ("Cut", [1, 2], ""),
        ("tag", [45904, 45934], ""),
        ("Paddock #", [1, 2], "paddock"),
        ("grp-paddock", ["A", "B"], "paddock"),
        ("visit/site_name", ["A", "B"], "farm"),
        ("Name of field", ["A", "B"], "paddock"),
        ("PlotID", [1, 2], "plot"),
        ("Paddock (ha)", [1.5, 20], "area"),
        ("Plot (kg/ha)", [1500, 2000], ""),
        ("Camera height (m)", [1.1, 1.2], "camera_height"),
        ("top_left_x", [10, 12], "x1"),
        ("Leaf long", [10, 12], ""),
    ],
)
def test_roles_come_from_headers_and_values(header, cells, role):
    assert table_of({header: cells}).roles[header] == role


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("Photo ID\na.png\n", "Photo ID"),
        ("SubmissionDate,grp-photo\n2025-09-04T01:00:00.000Z,a.jpg\n", "grp-photo"),
        ("Farm;Hof;Nord\nNr;Bild;Koppel\n1;a.JPG;Nord\n2;b.JPG;Süd\n", "Bild"),
        ("photo,filename,mask\n1,a.jpg,a.png\n", "filename"),
        ("Photos\n\nimage,total_g\na,3\n", "image"),
        ("quadrat_id,species_ids\nCBN-1,[3]\n", "quadrat_id"),
        ("quadrat_id,Picture\nCBN-1,a\n", "Picture"),
        ("Name,Row,Column,Label\na.jpg,1,2,moss\n", "Name"),
    ],
)
def test_the_photo_column_is_found(tmp_path, text, header):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    assert read_table(tmp_path / "t.csv").need(shared.PHOTO).header == header


@pytest.mark.parametrize(
    ("header", "cells", "unit"),
    [
        ("Yield (Mg ha-1)", [1.5, 2], "t_ha"),
        ("Yield g m⁻²", [150, 200], "g_m2"),
        ("DM (g/kg)", [180, 200], "g_kg"),
        ("cut-weight", ["12.5 g", "3g"], "g"),
        ("DM", ["18%", "20.5 %"], "percent"),
        ("Strip", ["1f", "1g"], ""),
    ],
)
def test_units_come_from_the_header_or_from_every_cell(header, cells, unit):
    assert list(table_of({header: cells}).columns.values())[1].unit == unit


def test_an_empty_column_gives_way():
    assert table_of({"date": None, "When": DAYS}).need(shared.DATE).header == "When"


def test_roles_are_announced_once(caplog):
    with table_options():
        table_of({"When": DAYS, "Total (g)": 3, "Notes": "x"})
        table_of({"When": DAYS, "Total (g)": 3, "Notes": "x"})
    assert caplog.messages == [
        "the table: photo = 'photo'; date = 'When'; mass = 'Total (g)'. Other columns: 'Notes'."
    ]


@pytest.mark.parametrize(
    ("columns", "role", "header"),
    [
        ({"Day in": DAYS, "Day out": DAYS[::-1]}, shared.DATE, "Day in"),
        ({"Date weighed": DAYS}, shared.DATE, "Date weighed"),
        ({"Bag & tray (g)": [3, 4]}, MASS, "Bag & tray (g)"),
    ],
)
def test_a_doubt_stops_only_who_asks_and_its_option_settles_it(columns, role, header):
    table = table_of(columns)
    assert table.get(shared.PADDOCK) is None
    assert header in table.doubts
    with pytest.raises(QuadratError) as refusal:
        table.all(role)
    with table_options(pasted(refusal)):
        assert table_of(columns).need(role).header == header
    with table_options({"ignore": list(columns)}):
        assert table_of(columns).all(role) == []


def test_a_column_can_be_read_under_another_header():
    with table_options({"clover_g": "Sub", "total": "Cut (g)"}):
        columns = table_of({"Sub": 1, "Cut (g)": 2, "clover_g": 3}).all(MASS)
    assert [(column.header, column.words, column.unit) for column in columns] == [
        ("Sub", ("clover",), "g"),
        ("Cut (g)", ("total",), "g"),
    ]


def test_options_nest_and_find_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("Title\nShot,Lot,Strip\na,1,2\n")
    with table_options({"photo": "shot", "paddock": "Lot"}):
        with table_options({"paddock": "Strip"}):
            assert read_table(tmp_path / "t.csv").roles == {"Shot": "photo", "Lot": "", "Strip": "paddock"}
        assert read_table(tmp_path / "t.csv").need(shared.PADDOCK).header == "Lot"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"date": "Wen"}, "no column 'Wen'. Did you mean 'When'"),
        ({"dait": "When"}, "no column can be 'dait' here"),
        ({"date": "When", "plot": "when"}, "two roles"),
    ],
)
def test_a_choice_that_fits_nothing_is_refused(columns, message):
    with pytest.raises(QuadratError, match=message), table_options(columns):
        table_of({"When": DAYS})


def test_options_without_a_table_are_refused_before_the_work(tmp_path):
    with (
        pytest.raises(QuadratError, match=r"(?s)no effect.*--photos"),
        table_options({"date": "x"}, tmp_path),
    ):
        check_table_options()
        pytest.fail("the work began")


@pytest.fixture
def disk(tmp_path):
    for name in ("a.JPG", "walk/North/1.jpg", "walk/South/1.jpg", "walk/South/IMG.2.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    def found(text, photos=None):
        (tmp_path / "t.csv").write_text(text)
        with table_options(photos=photos and tmp_path / photos):
            return [entry.path.relative_to(tmp_path).as_posix() for entry in list_photos(tmp_path / "t.csv")]

    return found


def test_photos_are_found_without_extension_or_folder(disk):
    assert disk("photo\nA\n") == ["a.JPG"]
    assert disk("photo\nimg.2\n") == ["walk/South/IMG.2.jpg"]
    assert disk("photo,paddock\n1,south\n1,north\n") == ["walk/South/1.jpg", "walk/North/1.jpg"]
    assert disk("photo\n1.jpg\n", photos="walk/North") == ["walk/North/1.jpg"]
    assert disk("photo\nC:\\Jo\\South\\1.jpg\n", photos="walk") == ["walk/South/1.jpg"]


def test_a_photo_is_never_taken_from_another_folder(disk):
    assert disk("photo\nNorth/IMG.2.jpg\n") == ["North/IMG.2.jpg"]  # which is then not found
    assert disk("photo\na.JPG\nIMG.2.jpg\n") == ["a.JPG", "IMG.2.jpg"]
    with pytest.raises(QuadratError, match=r"row 2.*could be.*North.*South.*--photos"):
        disk("photo\n1.jpg\n")
