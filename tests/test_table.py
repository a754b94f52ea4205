import json
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

import quadrat
from quadrat import QuadratError, write
from quadrat.io.tables.joining import join_tables
from quadrat.io.tables.positions import read_positions
from quadrat.io.tables.shared_roles import PADDOCK
from quadrat.io.tables.table import read_table
from quadrat.run.sources import list_photos, match_photos

SAVED_AS = {
    "plain": "photo,total_g\nprés.jpg,12.5\nb.jpg,1300\n".encode(),
    "excel": "photo,total_g\r\nprés.jpg,12.5\r\nb.jpg,1300\r\n".encode("utf-8-sig"),
    "european": "photo;total_g\nprés.jpg;12,5\nb.jpg;1.300\n".encode(),
    "tabs": "photo\ttotal_g\nprés.jpg\t12.5\nb.jpg\t1,300.0\n".encode(),
    "typed": "Spring cuts, 2024\n\n Photo , Total (g),\nprés.jpg , 12.5 g,\n,,\nb.jpg,1 300,\n\n".encode(),
}


def table_of(tmp_path, text):
    path = tmp_path / "cuts.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path)


@pytest.mark.parametrize("form", SAVED_AS)
def test_forms_of_one_table(tmp_path, form):
    table = table_of(tmp_path, SAVED_AS[form])
    assert table.text["photo"].tolist() == ["prés.jpg", "b.jpg"]
    assert table.numbers("total_g", "g").tolist() == [12.5, 1300]
    table.check()


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Cuts"], ["photo", "date", "DM"], ["a.jpg", date(2024, 3, 4), 0.185]):
        sheet.append(row)
    sheet["C3"].number_format = "0.0%"
    book.save(tmp_path / "cuts.xlsx")
    table = read_table(tmp_path / "cuts.xlsx")
    assert (table.dates("date"), table.numbers("dm", "%")[0]) == ([date(2024, 3, 4)], 18.5)


def test_all_problems_come_at_once_with_row_and_column(tmp_path):
    table = table_of(
        tmp_path, 'Title\nphoto,Total g,date\na,"1,234",2024-01-02\n\nb,lots,3/4/2024\nc,,May 2024\n'
    )
    assert np.isnan(table.numbers("total_g")).all()
    table.dates("date")
    with pytest.raises(QuadratError) as refusal:
        table.check()
    assert [line.split("cuts.csv, ")[1].partition(":")[0] for line in str(refusal.value).splitlines()] == [
        "row 3, column 'Total g'",
        "row 5, column 'Total g'",
        "row 5, column 'date'",
        "row 6, column 'date'",
    ]


@pytest.mark.parametrize(
    "spelt",
    [
        ["2024/3/4", "2024-03-25 10:00"],
        ["4/3/2024", "25/3/2024"],
        ["3/4/24", "3/25/24"],
        ["04.03.2024", "20240325"],
        ["4/3/24", "25/03/24"],
        ["1709553600", "Mon, 25 Mar 2024 09:00 AEST"],
        ["4-Mar-24", "25 March 2024"],
        ["45355", "2024:03:25 08:00:00"],
    ],
)
def test_spellings_of_dates(spelt):
    table = read_table(pd.DataFrame({"photo": ["a", "b"], "date": spelt}))
    assert table.dates("date") == [date(2024, 3, 4), date(2024, 3, 25)]


@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=6), st.booleans())
def test_numbers_survive_either_convention(hundredths, european):
    cells = [f"{number / 100:,.2f}" for number in hundredths]
    if european:
        cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells]
    table = read_table(pd.DataFrame({"photo": "a", "mass": cells}))
    assert table.numbers("mass").tolist() == [number / 100 for number in hundredths]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,total_g\na,1\n", "no header row with a 'photo' column"),
        ("photo,total_g\n", "no rows"),
        ("photo,total_g\na,12,5\n", "row 2: more cells"),
        ("photo,total_g,Total (g)\na,1,2\n", "two columns"),
        ('photo,total_g,note\na,1,"tall\nb,2,ok\n', "quote"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(QuadratError, match=message):
        table_of(tmp_path, text)


def test_text_stays_text_in_spreadsheets(tmp_path):
    results = pd.DataFrame({"photo": ["=1+1", "@a", "-3"], "=x": [-1.5, 2, 3]})
    write(results, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "photo,'=x\n'=1+1,-1.5\n'@a,2.0\n-3,3.0\n"
    write(results, tmp_path / "out.xlsx")
    sheet = load_workbook(tmp_path / "out.xlsx").active
    assert [(sheet[at].value, sheet[at].data_type) for at in ("A2", "B1")] == [("=1+1", "s"), ("=x", "s")]


def test_geojson_is_longitude_first(tmp_path):
    write(pd.DataFrame({"latitude": [-41.0, None], "longitude": [147.0, None]}), tmp_path / "out.geojson")
    geometries = [
        feature["geometry"] for feature in json.loads((tmp_path / "out.geojson").read_text())["features"]
    ]
    assert geometries == [{"type": "Point", "coordinates": [147, -41]}, None]


def test_geojson_results_can_be_fed_back(model, cuts, tmp_path):
    walk = pd.read_csv(cuts)[["photo", "date"]][:4].assign(paddock="007", latitude=-41.5, longitude=147.25)
    walk["photo"] = [str(cuts.parent / photo) for photo in walk["photo"]]
    results = model.predict(walk, output=(layer := tmp_path / "walk.geojson"))
    pd.testing.assert_frame_equal(
        quadrat.summarise(layer, "paddocks"), quadrat.summarise(results, "paddocks")
    )
    again = model.predict(layer)
    assert again[["paddock", "total_g"]].equals(results[["paddock", "total_g"]])


@pytest.mark.parametrize("text", ["{", "[]", '{"type": "Point"}', '{"features": [1]}'])
def test_a_file_that_is_no_geojson_collection_is_named(tmp_path, text):
    (path := tmp_path / "walk.geojson").write_text(text)
    with pytest.raises(QuadratError, match=r"walk\.geojson cannot be read: it is not a GeoJSON"):
        read_table(path)


def test_folders_are_walked_past_clutter(tmp_path):
    for name in ("b.JPG", "sub/a.png", "._b.JPG", "Thumbs.db", ".trash/c.jpg", "notes.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [entry.path for entry in list_photos(tmp_path)] == [tmp_path / "b.JPG", tmp_path / "sub/a.png"]


def test_photos_match_by_the_ends_of_their_paths_and_never_by_guess():
    listed = ["farm/north/1.jpg", "farm/south/1.jpg", "ID7", "x/2.jpg"]
    wanted = ["south\\1.jpg", "1.jpg", "test/ID7.jpg", "y/2.jpg"]
    assert match_photos(wanted, listed) == [1, None, 2, None]
    assert match_photos(["north/1.jpg", "south/1.jpg"], ["1"]) == [None, None]


def test_two_sheets_that_could_be_the_table_are_never_half_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("May", "June"):
            pd.DataFrame({"photo": [f"{name}.jpg"]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(QuadratError, match="'May' and 'June'"):
        read_table(tmp_path / "t.xlsx")


def test_coordinates_do_not_settle_a_weights_decimal_mark(tmp_path):
    (tmp_path / "t.csv").write_text("File:;survey\nphoto;lat;total_kg_ha\na.jpg;52.1234;2.500\n")
    table = read_table(tmp_path / "t.csv")
    table.numbers("total_kg_ha")
    with pytest.raises(QuadratError, match=r"row 3.*2\.5 or 2500"):
        table.check()


@pytest.mark.parametrize(
    "cells", [["24-03-05"], ["24.03.05"], ["240305"], ["25-09-15", "25-10-20"], ["15/09/25 10:00"]]
)
def test_a_short_year_at_either_end_is_not_guessed(cells):
    table = read_table(pd.DataFrame({"photo": "a", "date": cells}))
    table.dates("date")
    with pytest.raises(QuadratError, match="start or end with its year"):
        table.check()


def test_text_that_was_escaped_reads_back_as_it_was(tmp_path):
    quadrat.write(pd.DataFrame({"photo": ["-x.png"], "note": ["=1+1"]}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").text.to_numpy().tolist() == [["-x.png", "=1+1"]]


def test_two_tables_keep_their_own_photos_of_one_name(tmp_path):
    for site in "ab":
        (tmp_path / site).mkdir()
        (tmp_path / site / "t.csv").write_text("photo\nIMG_1.jpg\n")
    names = [entry.name for entry in list_photos([tmp_path / "*/t.csv"])]
    assert names == [(tmp_path / site / "IMG_1.jpg").as_posix() for site in "ab"]


def test_photos_match_in_any_case_unless_case_tells_them_apart():
    assert match_photos(["img_1.jpg", "a.jpg", "A.jpg"], ["A.jpg", "x/IMG_1.JPG", "a.jpg"]) == [1, 2, 0]


@pytest.mark.parametrize("name", ["Луг", "Île", "牧场", "Ñ", "é"])
def test_valid_utf8_is_utf8(tmp_path, name):
    assert table_of(tmp_path, f"photo,paddock\na.png,{name}\nb.png,South\n").text["paddock"][2] == name


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_told_how_to_save(tmp_path, encoding):
    with pytest.raises(QuadratError, match="save it as 'CSV UTF-8'"):
        table_of(tmp_path, "photo\npré.jpg\n".encode(encoding))


@pytest.mark.parametrize("suffix", [None, ".parquet", ".xlsx", ".csv"])
def test_numbers_stay_numbers_beside_any_text(tmp_path, suffix):
    source = pd.DataFrame({"photo": ["a", "b"], "plot": ["3,2", "3,3"], "plant_percent": [91.281, 1.5e-7]})
    if suffix:
        write(source, source := tmp_path / f"t{suffix}")
    table = read_table(source)
    assert table.numbers("plant_percent").tolist() == [91.281, 1.5e-7]
    assert table.text["plot"].tolist() == ["3,2", "3,3"]
    table.check()


@pytest.mark.parametrize("header", ["total_kg_ha", "Total (kg ha-1)", "Total kg DM ha⁻¹", "total kgDM/ha"])
def test_a_comma_in_kg_per_hectare_marks_thousands(tmp_path, header):
    table = table_of(tmp_path, f'photo,{header}\na.jpg,"2,450"\nb.jpg,980\n')
    column = list(table.columns.values())[1]
    assert (column.words, column.unit) == (("total",), "kg_ha")
    assert table.numbers(column.key).tolist() == [2450, 980]


def workbook(path, rows, merged=()):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_merged_cells_a_header_of_two_rows_and_footers(tmp_path):
    rows = [
        ["Spring cuts"],
        ["Paddock", "Photo", "Dry weight (g)", None, "DM"],
        [None, None, "Clover", "Grass", "%"],
        ["A", "1.jpg", 1, 10, 20],
        [None, "2.jpg", 2, 20, None],
        ["A total", None, 3, 30],
        ["B", "3.jpg", 4, 40, 25],
        [None, "Average", 2.3, 23],
        [None, "Weighed by Jo"],
    ]
    merged = ["A1:E1", "A2:A3", "B2:B3", "C2:D2", "A4:A5", "E4:E5"]
    table = read_table(workbook(tmp_path / "t.xlsx", rows, merged))
    assert list(table.headers.values())[2:] == ["Dry weight (g) Clover", "Dry weight (g) Grass", "DM %"]
    assert table.cells.to_numpy().tolist() == [
        ["A", "1.jpg", 1, 10, 20],
        ["A", "2.jpg", 2, 20, 20],
        ["B", "3.jpg", 4, 40, 25],
    ]
    assert table.rows == [4, 5, 7]


def test_a_row_of_units_belongs_to_the_header(tmp_path):
    table = table_of(tmp_path, "photo,Total,Height\n,(kg/ha),cm\na.jpg,2000,8\n")
    assert list(table.columns) == ["photo", "total_kg_ha", "height_cm"]


@pytest.mark.parametrize("footer", ["Total,,9", ",,9", ",Mean,4.5", "Mittelwert,,4.5", "Std dev (n=2),,1"])
def test_footers_are_no_photos(tmp_path, footer):
    table = table_of(tmp_path, f"photo,paddock,total_g\nmean.jpg,A,4\nb.jpg,A,5\n\n{footer}\n")
    assert table.text["photo"].tolist() == ["mean.jpg", "b.jpg"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("A__B__", "AAABBB"),
        ("A_____", "AAAAAA"),
        ("A〃〃BB〃", "AAABBB"),
        ("AA_BB_", "AA_BB_"),
        ("AB_CDE", "AB_CDE"),
    ],
)
def test_a_blank_means_the_same_only_where_values_are_typed_once(typed, meant):
    cells = [cell.strip("_") for cell in typed]
    table = read_table(
        pd.DataFrame({"photo": [f"{n}.jpg" for n in range(6)], "paddock": cells, "note": cells})
    )
    assert table.text["paddock"].tolist() == [cell.strip("_") for cell in meant]
    assert table.text["note"].tolist() == cells


def test_names_that_hold_the_words_of_footers_are_kept(tmp_path):
    names = ["CBN-SE-1-20190101", "plot-total-2", "Max 3", "SD_4"]
    assert table_of(tmp_path, "\n".join(["quadrat_id", *names])).text["quadrat_id"].tolist() == names


def test_a_photo_that_is_named_once_for_its_species(tmp_path):
    table = table_of(tmp_path, "photo,species\na.jpg,Poa annua\n,Bellis\nb.jpg,Poa annua\n,Rumex\n")
    assert table.text["photo"].tolist() == ["a.jpg", "a.jpg", "b.jpg", "b.jpg"]


def test_formulas_that_no_spreadsheet_has_run(tmp_path):
    rows = [
        ["photo", "a_g", "b_g", "total_g", "other_g"],
        ["1.jpg", 3, "=B2*2", "=SUM(B2:C2)", "=VLOOKUP(A2,X1:Y9,2)"],
        ["2.jpg", 5, None, "=ROUND(($B$3+C3)/3,1)"],
    ]
    table = read_table(workbook(tmp_path / "t.xlsx", rows))
    assert table.numbers("total_g").tolist() == [9, 1.7]
    table.numbers("other_g")
    with pytest.raises(QuadratError, match=r"row 2.*no saved value"):
        table.check()


def test_formulas_give_what_a_spreadsheet_would(tmp_path):
    answers = {"=ROUND(B2,0)": 3, "=ROUND(-B2,0)": -3, "=ROUND(C2,2)": 1.01, "=ROUND(B2*50,-1)": 130}
    answers["=SUM(C2:B2)"] = 3.505
    rows = [[f"{row}.jpg", 2.5, 1.005, formula] for row, formula in enumerate(answers)]
    table = read_table(workbook(tmp_path / "t.xlsx", [["photo", "a_g", "b_g", "total_g"], *rows]))
    assert table.numbers("total_g").tolist() == pytest.approx(list(answers.values()))


def test_an_open_document_spreadsheet(tmp_path):
    def text(value):
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'

    day = '<table:table-cell office:value-type="date" office:date-value="2025-03-04"/>'
    mass = '<table:table-cell office:value-type="float" office:value="1.234"/>'
    rows = [
        text("photo") + text("When") + text("total_g"),
        text("a.jpg") + day + mass,
        text("b.jpg") + "<table:covered-table-cell/>" + mass,
    ]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        archive.writestr(
            "content.xml", f'<office:x><table:table table:name="S">{body}</table:table></office:x>'
        )
    table = read_table(tmp_path / "t.ods")
    assert table.dates("when") == [date(2025, 3, 4)] * 2
    assert table.numbers("total_g").tolist() == [1.234] * 2


def test_a_damaged_workbook_and_a_stray_far_cell_are_refused(tmp_path):
    (tmp_path / "a.xls").write_bytes(b"\xd0\xcf\x11\xe0 and no more")
    with pytest.raises(QuadratError, match="damaged"):
        read_table(tmp_path / "a.xls")
    book = Workbook()
    book.active["A1"], book.active["XFD200000"] = "photo", 1
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(QuadratError, match="too large"):
        read_table(tmp_path / "b.xlsx")


@pytest.mark.parametrize(
    "columns",
    [
        {"latitude": "-41.50", "longitude": "147.250"},
        {"lat": "-4.15E+01", "lng": "1.4725E+02"},
        {"lat": -41.5, "lon": 147.25},
        {"GPS Lat": "41,5 S", "GPS Long": "147,25 E"},
        {"gps-Latitude": "41°30'00\"S", "gps-Longitude": "147° 15' E"},
        {"location": "-41.500 147.250 210.0 4.8"},
    ],
)
def test_spellings_of_a_position(tmp_path, columns):
    frame = pd.DataFrame({"photo": ["a.jpg"], **columns})
    assert read_positions(read_table(frame)).tolist() == [[-41.5, 147.25]]
    write(frame, tmp_path / "t.geojson")
    (feature,) = json.loads((tmp_path / "t.geojson").read_text())["features"]
    assert feature["geometry"]["coordinates"] == [147.25, -41.5]


def test_a_workbook_is_made_without_temporary_files(tmp_path, monkeypatch):
    """A library that meets a full disk half way through leaves tracebacks behind."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "no such folder"))
    write(pd.DataFrame({"photo": ["{=1}", "http://a\x01"], "n": [1, None]}), tmp_path / "t.xlsx")
    cells = load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.data_type, cell.hyperlink) for cell in cells] == [("s", None)] * 3


def test_joined_tables_keep_their_own_dates_and_headers():
    one = pd.DataFrame({"photo": ["a", "b"], "Paddock": "A", "date": ["3/4/2025", "25/4/2025"]})
    other = pd.DataFrame({"photo": ["c", "d"], "field_name": "B", "When": ["5/6/2025", "5/25/2025"]})
    table = join_tables([read_table(one), read_table(other)])
    assert table.need(PADDOCK).cells == tuple("AABB")
    assert table.moments("date")[::2] == [datetime(2025, 4, 3), datetime(2025, 5, 6)]
