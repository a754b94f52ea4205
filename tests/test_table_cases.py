"""Tables as people keep them give the paddock means of the plain table, through the command line."""

import io
import re
import shlex

import pandas as pd
import pytest
from openpyxl import Workbook

DAYS = ["2025-09-04"] * 3 + ["2025-10-04"] * 3


@pytest.fixture(scope="module")
def walk(cuts, model):
    """Six photos, and the means of the first three and of the last three."""
    photos = [cuts.parent / name for name in pd.read_csv(cuts)["photo"][[0, 1, 2, 21, 22, 23]]]
    totals = model.predict(photos)["total_g"].to_numpy().reshape(2, 3).mean(axis=1)
    return photos, totals


def summary(run, model_folder, *arguments):
    finished = run("predict", *arguments, "-m", model_folder, "--format", "paddocks")
    assert finished.status == 0, finished.err
    return pd.read_csv(io.StringIO(finished.out), dtype={"paddock": str})


def check_means(table, walk):
    assert table["photos"].tolist() == [3, 3]
    means = table.filter(regex="^total_(g|kg_ha)$").iloc[:, 0].to_numpy()
    assert means / means.sum() == pytest.approx(walk[1] / walk[1].sum(), abs=0.005)


@pytest.mark.parametrize(
    ("columns", "paddocks", "days"),
    [
        ({"paddock": "A", "Date/Time": [f"{day} 10:00" for day in DAYS]}, "AA", DAYS[2:4]),
        ({"v-site": list("XXXYYY"), "v-paddock": 1, "today": DAYS[0]}, ["X/1", "Y/1"], DAYS[:2]),
        ({"Paddock": ["A", "", "", "B", "", ""], "When": [DAYS[0], *[""] * 5]}, "AB", DAYS[:2]),
    ],
)
def test_visits_and_paddocks_stay_apart(run, model_folder, walk, tmp_path, columns, paddocks, days):
    pd.DataFrame({"Photo ID": walk[0], **columns}).to_csv(tmp_path / "t.csv", index=False)
    table = summary(run, model_folder, tmp_path / "t.csv")
    assert (table["paddock"].tolist(), table["date"].tolist()) == (list(paddocks), days)
    check_means(table, walk)


def test_a_workbook_with_merged_cells_bare_names_a_copy_and_a_footer(run, model_folder, walk, tmp_path):
    book = Workbook()
    book.active.append(["Paddock", "Picture"])
    for paddock, photo in zip(["A", None, None, "B", None, None, None], [*walk[0], walk[0][-1]], strict=True):
        book.active.append([paddock, photo.stem])
    book.active.append([None, "Total"])
    book.active.merge_cells("A2:A4")
    book.active.merge_cells("A5:A8")
    book.save(tmp_path / "t.xlsx")
    table = summary(run, model_folder, tmp_path / "t.xlsx", "--photos", walk[0][0].parent)
    assert table["left_out"].tolist() == [0, 1]
    check_means(table, walk)


def test_the_option_in_a_refusal_can_be_pasted(run, model_folder, walk, tmp_path):
    pd.DataFrame({"photo": walk[0], "Lot name": list("AAABBB")}).to_csv(tmp_path / "t.csv", index=False)
    refusal = run("predict", tmp_path / "t.csv", "-m", model_folder, "--format", "paddocks")
    assert refusal.status == 2
    option = shlex.split(re.search(r'--column "[^"]*"', refusal.err)[0])
    check_means(summary(run, model_folder, tmp_path / "t.csv", *option), walk)
