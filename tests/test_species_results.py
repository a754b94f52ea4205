"""Species results as people use them: plots and visits, frames, change, and Darwin Core."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest
from drawing import PLANTS, SOIL, draw_plot
from PIL import Image

import quadrat
from quadrat import QuadratError
from quadrat.species.outputs.captions import caption

POA, SALVIA, VIOLA = PLANTS


@pytest.fixture
def filed(plots, tmp_path):
    """Copies the photo with only Poa, or only Salvia, or both, to a path."""

    def filed(name, holds):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        number = (POA in holds) + 2 * (SALVIA in holds)
        return str(shutil.copy(plots.parent / f"Alp-{number}-20210701.png", path))

    return filed


@pytest.mark.parametrize(
    "apart", [{"Farm": ["Hill", "Vale"]}, {"Year": [2021, 2022]}, {"Paddock": [1, 2]}, {"Round": [1, 2]}]
)
def test_plot_1_of_two_places_or_times_is_two_rows(species_model, filed, apart):
    table = pd.DataFrame({"photo": [filed("a.png", [POA]), filed("b.png", [SALVIA])], "Plot": 1} | apart)
    matrix = species_model.predict(table, "matrix")
    assert matrix[[POA, SALVIA]].to_numpy().tolist() == [[1, 0], [0, 1]]
    assert set(matrix["model"]) == {species_model.label}
    assert species_model.predict(table[["photo", "Plot"]], "matrix")[[POA, SALVIA]].to_numpy().tolist() == [
        [1, 1]
    ]


def test_plots_beside_paddock_folders_and_a_footer(species_model, filed, tmp_path):
    filed("north/1.png", [POA]), filed("south/1.png", [SALVIA])
    text = f"Photo,Plot,Species seen\nnorth/1.png,1,{POA}\nsouth/1.png,1,{SALVIA}\nTotal,,2\n"
    (table := tmp_path / "plots.csv").write_text(text, encoding="utf-8")
    assert species_model.predict(table, "matrix")["paddock"].tolist() == ["north", "south"]
    scores = quadrat.evaluate(table, species_model)
    assert (scores["f1"], scores["photos"]) == (1, 2)


@pytest.mark.parametrize(
    "columns",
    [
        {"Species": ["Poa annua"], "Other species": ["Viola alba"]},
        {"Species 1": ["Poa annua"], "Species 2": ["Viola alba"], "Species 3": [None]},
        {"Genus": ["Poa", "Viola"], "Species": ["annua", "alba"]},
        {"Taxon": ["Poa annua", "Viola alba", "Taxus"], "Braun-Blanquet": ["+", "2", "0"]},
        {"Taxon": ["Poa annua", "Viola alba", "Taxus"], "P/A": ["P", "P", "A"]},
    ],
)
def test_lists_as_botanists_keep_them(columns):
    given = pd.DataFrame({"photo": "a.jpg", "species": ["Poa annua", "Viola alba"], "score": 0.9})
    assert quadrat.evaluate(pd.DataFrame({"photo": "a.jpg"} | columns), predictions=given)["f1"] == 1


def test_a_column_that_may_record_absences_stops_the_run():
    truth = pd.DataFrame({"photo": "a.jpg", "species": ["Poa annua", "Taxus"], "Hits": [3, 0]})
    given = pd.DataFrame({"photo": ["a.jpg"], "species": "Poa annua", "score": 0.9})
    with pytest.raises(QuadratError, match="--column presence=Hits"):
        quadrat.evaluate(truth, predictions=given)
    assert quadrat.evaluate(truth, predictions=given, columns={"presence": "Hits"})["f1"] == 1


def test_an_identical_photo_counts_once_in_a_score(species_model, filed):
    photos = [filed("a.png", [POA]), filed("b.png", [POA]), filed("c.png", [SALVIA])]
    truth = pd.DataFrame({"photo": photos, "species": POA})
    assert quadrat.evaluate(truth, species_model)["f1"] == 0.5
    assert quadrat.evaluate(truth, predictions=species_model.predict(photos))["f1"] == 0.5


def test_change_in_predict_and_from_two_tables(species_model, filed, tmp_path):
    photos = [filed("b/x.png", [SALVIA]), filed("a/x.png", [POA])]
    table = pd.DataFrame(
        {"photo": photos, "plot": "3,2", "paddock": "p", "date": ["2024-06-11", "2024-06-01"]}
    )
    change = species_model.predict(table, "change")
    expected = {"plot": "p/3,2", "from": "2024-06-01", "days": 10, "gained": SALVIA, "lost": POA}
    assert change[list(expected)].to_dict("records") == [expected]
    for row in range(2):
        species_model.predict(table[row : row + 1], output=tmp_path / f"{row}.csv")
    assert quadrat.summarise([tmp_path / "0.csv", tmp_path / "1.csv"], "change").equals(change)


def test_diversity_by_hand(tmp_path):
    results = pd.DataFrame(
        {
            "photo": ["a.jpg", "a.jpg", "b.jpg", "c.jpg", "d.jpg"],
            "status": ["ok", "ok", "ok", "ok", "unfamiliar: too dark"],
            "plot": "1",
            "year": [2021, 2021, 2021, 2022, 2022],
            "species": [POA, VIOLA, POA, None, SALVIA],
            "score": 0.9,
            "tiles_percent": [10, 10, 20, None, 50],
        }
    )
    (row,) = quadrat.summarise(results, "change").to_dict("records")
    assert (row["richness_before"], row["richness_after"], row["losses"], row["photos_after"]) == (2, 0, 2, 1)
    shannon = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    assert (row["shannon_before"], row["shannon_after"]) == (round(shannon, 3), 0)
    quadrat.report(results, tmp_path / "r.html")
    assert f">{shannon:.2f}<" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_darwin_core_for_gbif(species_model, filed, tmp_path):
    def publish(photo, **columns):
        return species_model.predict(pd.DataFrame({"photo": [photo], "plot": 1, **columns}), "darwin-core")

    photo = filed("private/a.png", [POA])
    first, other = (publish(path, date="2024-06-01") for path in (photo, filed("b/a.png", [POA, SALVIA])))
    assert first.loc[0, ["eventDate", "kingdom", "taxonRank"]].tolist() == [
        "2024-06-01",
        "Plantae",
        "species",
    ]
    assert pd.concat([first, other])["occurrenceID"].is_unique
    assert first.equals(publish(photo, date="2024-06-01"))
    assert "private" not in first.to_csv() and species_model.label in first["identifiedBy"][0]
    with pytest.raises(QuadratError, match="needs the date"):
        publish(photo)


def test_only_the_inside_of_a_frame_is_listed_and_boxes_lie_over_the_original(species_model, tmp_path):
    plants = [(VIOLA, 30, 30), (POA, 128, 68)]
    draw_plot(plants, np.random.default_rng(0), (240, 180)).save(photo := tmp_path / "a.png")
    corners = dict(
        zip(
            ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"],
            [100, 40, 212, 40, 212, 152, 100, 152],
            strict=True,
        )
    )
    table = pd.DataFrame([{"photo": photo} | corners])
    (row,) = species_model.predict(table, maps=tmp_path / "maps", report=tmp_path / "r.html").to_dict(
        "records"
    )
    assert (row["species"], row["framing"], row["x3"]) == (POA, "corners", 212)
    left, top, right, bottom = map(int, row["best_box"].split())
    assert math.dist(((left + right) / 2, (top + bottom) / 2), (128, 68)) < 30
    assert quadrat.evaluate(table.assign(species=POA), species_model)["f1"] == 1
    seen = np.asarray(species_model.overlay(table, POA).resize((240, 180)))[..., 3]
    assert seen[68, 128] == 255 and not seen[:, :98].any() and not seen[120:].any()
    panel = np.asarray(Image.open(tmp_path / "maps/a.jpg"), float)[-540:, -720:]
    assert panel[400:440, 500:540].mean() < 0.4 * np.mean(SOIL)


def test_a_frame_s_size_gives_the_area_that_was_sampled(species_model, tmp_path):
    draw_plot([(POA, 60, 60)], np.random.default_rng(0), (120, 120)).save(photo := tmp_path / "a.png")
    table = pd.DataFrame([{"photo": photo, "date": "2024-06-01"}])

    def event(frame):
        return species_model.predict(table, "darwin-core-event", frame=frame, cropped=True).iloc[0]

    assert event("50x50")[["sampleSizeValue", "sampleSizeUnit"]].tolist() == [0.25, "square metre"]
    assert pd.isna(event(None)["sampleSizeValue"])
    assert pd.isna(event("100x50")["sampleSizeValue"])  # which is not the frame in the photo
    assert quadrat.evaluate(table.assign(species=POA), species_model, frame="50x50")["f1"] == 1


def test_captions_draw_other_scripts():
    assert caption("Мятлик", 200).tobytes() != caption("Овсюги", 200).tobytes()  # boxes would be alike
