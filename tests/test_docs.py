"""The docs' examples, on synthetic photos, with small models and recipes in place of the built-in ones."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from importlib import import_module
from pathlib import Path

import geopandas
import pandas as pd
import pytest
from drawing import draw_cover, write_mosaic, write_points
from shapely import box

import quadrat
from quadrat.biomass.data.synthetic import write_swards
from quadrat.io.models import model_folder, recipes

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ALL_PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def examples(page):
    blocks = re.findall(r"(<!-- not run.*\n)?```(\w+)\n((?s:.*?))```", page.read_text(encoding="utf-8"))
    return [(language, text) for skipped, language, text in blocks if not skipped and language != "csv"]


@pytest.fixture(scope="module")
def project(
    tmp_path_factory, cuts, plants, plots, masks, model, cover_model, small, small_dense, small_probe
):
    """The files that the examples name, the built-in models, and the recipes."""
    root = tmp_path_factory.mktemp("docs")
    work = shutil.copytree(masks.parent, root / "work")
    shutil.copytree(cuts.parent, work, dirs_exist_ok=True)
    shutil.copytree(plants, work / "plants")
    shutil.copytree(plots.parent, work / "plots")
    truth = pd.read_csv(plots)
    truth.assign(photo="plots/" + truth["photo"]).to_csv(work / "truth.csv", index=False)
    write_swards(work / "local-cuts.csv", visits=3, photos_per_visit=2, seed=5)
    shutil.copytree(work / "local-cuts", work / "photos")
    pd.read_csv(cuts)[["photo", "date"]].assign(paddock="North", area_ha=4).to_csv(
        work / "visits.csv", index=False
    )
    write_mosaic(work / "ortho.tif", draw_cover(1, (200, 200))[0])
    paddock = box(500_000, 5_999_998, 500_002, 6_000_000)
    geopandas.GeoDataFrame({"name": ["Top"]}, geometry=[paddock], crs=32755).to_file(
        work / "paddocks.geojson"
    )
    write_points(work / "masks.csv")
    revisited = {"plot": list("AABB"), "date": ["2023-06-01", "2024-06-01"] * 2}
    pd.read_csv(masks)[["photo"]][:4].assign(**revisited).to_csv(work / "cover-visits.csv", index=False)
    model.save(root / "models/pasture")
    cover_model.save(root / "models/green-cover")
    shutil.copytree(recipes.FOLDER, root / "recipes")
    shrunk = {"ridge": small, "dense": small_dense, "probe": small_probe}
    shrunk["points"] = {
        key: small_probe[key] for key in ("backbone", "size", "pixels_per_patch", "precision")
    }
    for name, settings in shrunk.items():
        lines = (root / f"recipes/{name}.toml").read_text(encoding="utf-8").splitlines()
        lines = [line for line in lines if line.partition(" ")[0] not in settings]
        lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        (root / f"recipes/{name}.toml").write_text("\n".join(lines), encoding="utf-8")
    return root


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(run, project, page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project / "work", tmp_path / "work"))
    monkeypatch.setattr(model_folder, "BUILT_IN", project / "models")
    monkeypatch.setattr(recipes, "FOLDER", project / "recipes")
    names = {"quadrat": quadrat}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        elif language == "toml":
            Path("mine.toml").write_text(text)
            task = recipes.read_settings(tomllib.loads(text)["base"])["task"]
            assert import_module(f"quadrat.{task}.recipe").load_recipe("mine.toml", {})
        for line in text.splitlines() if language == "sh" else ():
            if line.startswith("quadrat "):
                done = run(*shlex.split(line, comments=True)[1:])
                assert done.status == 0, (line, done.err)


@pytest.mark.parametrize("page", sorted(ALL_PAGES), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_reference_is_as_the_code_would_write_it():
    for path, text in runpy.run_path(ROOT / "scripts/write_reference.py")["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/write_reference.py"
