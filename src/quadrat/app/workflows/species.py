"""Species: a list for each photo, which the user corrects, or adds to by boxing a plant."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

import quadrat
from quadrat.app.catalogue import Catalogue, Offer
from quadrat.app.contents import Contents
from quadrat.app.fields import CORNERS, DATE, FRAMING, PLOT, SITE, read_fields
from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.results import Result
from quadrat.app.wording import PageError
from quadrat.app.workflows.base import Headline, Overlay, Share, Trained, TrainingSet, Workflow
from quadrat.app.workflows.orders import Order, table_of
from quadrat.errors import QuadratError
from quadrat.messages import count
from quadrat.run.rows import is_measured
from quadrat.species.adaptation.corrections import FEWEST_LISTS
from quadrat.species.model import SpeciesModel
from quadrat.species.outputs.maps import MARK

_EDGES = ("left", "top", "right", "bottom")
_CHECKED = "checked"


class Species(Workflow[SpeciesModel]):
    task = "species"
    title = "Species"
    default_model = "plantclef"
    tools = ("species", "frame")
    teaching = "Teach"
    fields = (SITE, PLOT, DATE, FRAMING, CORNERS)
    attachments = ("checklist",)
    summaries: ClassVar = {_CHECKED: "Checked lists", "matrix": "Matrix", "change": "Change"}

    def order(self, photo: StoredPhoto, inputs: dict[str, str], contents: Contents) -> Order:
        checklist = contents.attached("checklist")
        return Order(photo, inputs, files={"checklist": checklist.path} if checklist else {})

    def pools_photos(self, catalogue: Catalogue, offer: Offer) -> bool:
        if not isinstance(offer.source, Path):  # a classifier, which has no priors and would be downloaded
            return False
        try:
            model = catalogue.open(offer)
        except QuadratError:  # Measure says what is wrong with it
            return False
        return isinstance(model, SpeciesModel) and model.pools_photos

    def summarise(
        self, results: Sequence[pd.DataFrame | Path], name: str, contents: Contents
    ) -> pd.DataFrame:
        if name != _CHECKED:
            return super().summarise(results, name, contents)
        if not contents.species_lists:
            raise PageError(
                "No list is checked yet. Open a photo to correct its list, or to say that it is right."
            )
        rows = []
        for photo_id, names in contents.species_lists.items():
            photo = contents.photos[photo_id]
            place = read_fields((SITE, PLOT, DATE), photo.fields)[0]
            rows += [{"photo": photo.name, **place, "species": species} for species in names or [""]]
        return pd.DataFrame(rows)

    def headline(self, result: Result) -> Headline | None:
        if not is_measured(result.rows[0]["status"]):
            return None
        names = [share.name for share in self.shares(result)]
        return Headline(str(len(names)), "species", ", ".join(names))

    def shares(self, result: Result) -> list[Share]:
        listed = [row for row in result.rows if row.get("species")]
        return [Share(row["species"], f"{row['score']:.2f}", row["score"]) for row in listed]

    def shown_columns(self, columns: list[str]) -> list[str]:
        return [name for name in columns if name not in ("raw_score", "best_box")]

    def overlay_options(self, subject: str, results: Sequence[Result]) -> dict[str, Any]:
        return {"species": subject}

    def overlay(self, model: SpeciesModel, order: Order, options: dict[str, Any]) -> Overlay:
        subject = options["species"]
        image = model.overlay(table_of([order]), subject)
        return Overlay(image, {"classes": [{"name": f"Where {subject} was seen", "colour": MARK}]})

    def training_set(self, orders: Sequence[Order], contents: Contents) -> TrainingSet:
        labelled = {*contents.species_lists, *(plant.photo for plant in contents.plants)}
        lists = count(len(contents.species_lists), "checked list")
        boxes = count(len(contents.plants), "boxed plant")
        text = f"{lists} and {boxes}. Open a photo to correct its list, or to box a plant."
        return TrainingSet(
            [order for order in orders if order.photo.id in labelled], text, is_enough=bool(labelled)
        )

    def teach(
        self,
        base: SpeciesModel | None,
        training_set: TrainingSet,
        contents: Contents,
        hardware: dict[str, Any],
    ) -> Trained:
        assert base
        model = quadrat.adapt(table_of(training_set.orders), base, labels=_labels(contents))
        scores: Any = model.validation
        if not scores or scores.f1_before is None:
            return Trained(
                model, {"method": f"With {FEWEST_LISTS} checked lists, it gets a score before and after."}
            )
        summary = {
            "score": "F1 of the lists",
            "before": f"{scores.f1_before:.2f}",
            "after": f"{scores.f1:.2f}",
            "method": model.score_sheet.method,
        }
        return Trained(model, summary, is_better=scores.f1 >= scores.f1_before)

    def label_tables(self, training_set: TrainingSet, contents: Contents) -> dict[str, pd.DataFrame]:
        return {"species-labels.csv": _labels(contents)} if training_set.orders else {}


def _labels(contents: Contents) -> pd.DataFrame:
    """A row for each species of a list, a blank one for an empty list, and one for each boxed plant."""
    paths = {photo.id: str(photo.path) for photo in contents.photos.values()}
    rows: list[dict[str, Any]] = [
        {"photo": paths[photo], "species": name}
        for photo, names in contents.species_lists.items()
        for name in names or [""]
    ]
    rows += [
        {"photo": paths[plant.photo], "species": plant.species, **dict(zip(_EDGES, plant.box, strict=True))}
        for plant in contents.plants
    ]
    return pd.DataFrame(rows)
