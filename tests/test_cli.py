import io
import shutil
import sys
from functools import partial
from importlib import import_module

import pandas as pd
import pytest
from helpers import GRAMS, as_options, fresh_python

from quadrat.cover.methods.points.recipe import load_points_recipe
from quadrat.io.models.recipes import built_in_recipes, read_settings

RUN_THEN = """
import sys
from quadrat.cli.main import main
{before}
try:
    main(sys.argv[1:])
except SystemExit as stop:
    assert not stop.code
{after}
"""


def test_help_and_a_warm_predict_import_no_torch(model, model_folder, cuts):
    code = RUN_THEN.format(before="", after="assert 'torch' not in sys.modules")
    assert "predict" in fresh_python(code, "--help")
    assert "total_kg_ha" in fresh_python(
        code, "predict", cuts, "-m", model_folder, "--no-cache", "--device", "cpu"
    )


def test_the_command_line_gives_pythons_numbers(run, model, cuts, small, tmp_path):
    trained = run("train", "biomass", cuts, "-o", tmp_path / "m", *as_options(small), "--device", "cpu")
    assert trained.status == 0
    assert f"Weighted R² {model.validation.weighted_r2:.3f}" in trained.out
    assert "grouped by 'date' (6 groups)" in trained.err
    piped = run("predict", cuts, "-m", tmp_path / "m", "--device", "cpu")
    assert pd.read_csv(io.StringIO(piped.out))[GRAMS].equals(model.predict(cuts)[GRAMS])


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pd.read_csv), ("xlsx", partial(pd.read_excel, engine="openpyxl")), ("parquet", pd.read_parquet)],
)
def test_a_bad_photo_keeps_its_row(run, model_folder, rows, tmp_path, suffix, read):
    (tmp_path / "a.jpg").write_text("broken")
    shutil.copy(rows["photo"][0], tmp_path / "b.jpg")
    done = run("predict", tmp_path, "-m", model_folder, "-o", tmp_path / f"out.{suffix}")
    results = read(tmp_path / f"out.{suffix}")
    assert (done.status, done.out) == (1, "")
    assert results["total_g"].isna().tolist() == [True, False]
    assert results["status"].str[:11].tolist() == ["not a photo", "ok"]


def test_a_terminal_gets_a_readable_table(run, model, model_folder, rows, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = run("predict", rows["photo"][0], "-m", model_folder).out
    assert "kg/ha" in shown
    assert f"{model.predict(rows['photo'][0])['total_kg_ha'][0]:.0f}" in shown


def test_a_run_names_its_report_and_says_nothing_needless(run, model_folder, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows[["photo", "date"]][:1].assign(Pdk="North").to_csv("walk.csv", index=False)
    done = run("predict", "walk.csv", "-m", model_folder, "-o", "out.csv", "--report", "out.html")
    assert "Wrote the report to out.html." in done.err
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    summary = run("summarise", "out.csv")
    assert summary.err.strip() == "out.csv: paddock = 'Pdk'."
    assert "North" in summary.out and "growth_left_out" not in summary.out


@pytest.mark.parametrize("command", [[], ["predict"], ["app"]])
def test_help_gives_flags_no_value(run, command):
    shown = run(*command, "--help").out
    assert "--help" in shown and "bool" not in shown


def test_test_list_in_submission_out_and_scored(run, model, model_folder, rows, tmp_path):
    names = {
        "Dry_Clover_g": "clover_g",
        "Dry_Dead_g": "dead_g",
        "Dry_Green_g": "green_g",
        "Dry_Total_g": "total_g",
        "GDM_g": "gdm_g",
    }
    listing = pd.DataFrame({"image_path": rows["photo"].repeat(5), "target_name": list(names) * 24})
    listing.to_csv(tmp_path / "test.csv", index=False)
    run(
        "predict",
        tmp_path / "test.csv",
        "-m",
        model_folder,
        "--format",
        "submission",
        "-o",
        tmp_path / "s.csv",
    )
    submission = pd.read_csv(tmp_path / "s.csv")
    assert submission["sample_id"][:5].tolist() == [f"synthetic_01__{name}" for name in names]
    assert submission["target"].to_numpy() == pytest.approx(
        model.predict(rows)[list(names.values())].to_numpy().ravel(), abs=0.01
    )
    rows.to_csv(tmp_path / "truth.csv", index=False)
    by_table = run("evaluate", tmp_path / "truth.csv", "--predictions", tmp_path / "s.csv", "--json").json
    by_model = run("evaluate", tmp_path / "truth.csv", "-m", model_folder, "--json").json
    assert by_table["weighted_r2"] == pytest.approx(by_model["weighted_r2"], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict nowhere", "no file or folder 'nowhere'"),
        ("predict CUTS -m nothing", "no model folder 'nothing'"),
        ("predict CUTS -o out.doc", "must end in"),
        ("predict CUTS -o CUTS", "is an input"),
        ("predict CUTS --format matrix", "no format 'matrix'"),
        ("predict CUTS --device abacus", "cannot be used"),
        ("train biomass CUTS -o m --set alpha=1", "Did you mean 'alphas'"),
        ("train biomass CUTS -o m --set folds=many", "folds = 'many'"),
        ("train biomass CUTS -o m --frame big", "not a frame size"),
        ("train biomass CUTS -o m --recipe rigde", "Did you mean 'ridge'"),
        ("evaluate CUTS", "either a model"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(run, cuts, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    done = run(*(cuts if word == "CUTS" else word for word in arguments.split()))
    assert (done.status, done.out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in done.err


@pytest.mark.parametrize("name", built_in_recipes())
def test_a_shown_recipe_is_a_recipe_file(run, name, tmp_path):
    load_recipe = import_module(f"quadrat.{read_settings(name)['task']}.recipe").load_recipe
    if name == "points":
        load_recipe = load_points_recipe
    assert name in run("list").out
    (tmp_path / "mine.toml").write_text(run("show", name).out, encoding="utf-8")
    assert load_recipe(tmp_path / "mine.toml", {}) == load_recipe(name, {})
    (tmp_path / "mine.toml").write_text(f'base = "{name}"\nseed = 3')
    assert load_recipe(tmp_path / "mine.toml", {}) == load_recipe(name, {"seed": "3"})


def test_the_list_says_what_each_model_is_for(run):
    listed = run("list").out
    assert "Maps soil, plant in overhead photos" in listed and "Estimates dry matter" in listed


def test_doctor_clears_only_its_own_caches(run, tmp_path, monkeypatch):
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path))
    (tmp_path / "quadrat-cache/features/ab").mkdir(parents=True)
    (tmp_path / "quadrat-cache/features/ab/x").write_bytes(bytes(2_000_000))
    (tmp_path / "mine").touch()
    assert "2.0 MB" in run("doctor").out
    assert "2.0 MB" not in run("doctor", "--clear-cache").out
    assert (tmp_path / "mine").exists()


def test_demo(run, small, tmp_path):
    done = run("demo", "-o", tmp_path / "demo", *as_options(small))
    assert done.status == 0
    assert "Weighted R² 0." in done.out
    assert (tmp_path / "demo/model/model.json").is_file()
    assert done.out.count(" found ") == 12
