"""Labelling species: corrected lists and boxed plants."""

from pathlib import Path
from typing import Any

import flask
from pydantic import BaseModel

from quadrat.app.pictures import Box
from quadrat.app.routes.common import Name, bench, body, check_inside
from quadrat.app.workflows import WORKFLOWS
from quadrat.species.model import SpeciesModel

routes = flask.Blueprint("species", __name__)


class Correction(BaseModel):
    start: list[Name]
    add: list[Name] = []
    remove: list[Name] = []


class Plant(BaseModel):
    species: Name
    box: Box


@routes.get("/species/names")
def names() -> Any:
    """The user's own, and the model's if it needs no download."""
    snapshot = bench.snapshot(WORKFLOWS["species"])
    contents, offer = snapshot.contents, snapshot.offer
    known = {plant.species for plant in contents.plants}.union(*contents.species_lists.values())
    is_here = offer and (isinstance(offer.source, Path) or snapshot.current)
    if offer and is_here and isinstance(model := bench.catalogue.open(offer), SpeciesModel):
        known.update(model.species_names)
    return {"names": sorted(known)}


@routes.put("/photos/<int:photo>/species")
def correct(photo: int) -> Any:
    change = body(Correction)
    bench.project.species.correct(bench.project.photos.get(photo).id, change.start, change.add, change.remove)
    return {}


@routes.delete("/photos/<int:photo>/species")
def forget_list(photo: int) -> Any:
    bench.project.species.forget_list(photo)
    return {}


@routes.post("/photos/<int:photo>/plants")
def add_plant(photo: int) -> Any:
    plant = body(Plant)
    check_inside(plant.box, bench.project.photos.get(photo).size)
    bench.project.species.add_plant(photo, plant.species, plant.box)
    return {}


@routes.delete("/plants/<int:plant>")
def remove_plant(plant: int) -> Any:
    bench.project.species.remove_plant(plant)
    return {}
