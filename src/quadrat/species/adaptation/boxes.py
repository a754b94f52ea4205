"""Teaching a model the plants that a person has drawn boxes around. Their species may be new to it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quadrat.errors import QuadratError
from quadrat.io.photos.photo import Photo
from quadrat.learn.folds import Labels
from quadrat.run.sources import Entry
from quadrat.species.adaptation.corrections import BoxedPlant
from quadrat.species.adaptation.labelling import LabelledWindows
from quadrat.species.adaptation.self_training import updated_weights
from quadrat.species.data.names import BACKGROUND, Flora
from quadrat.species.methods.head import Head
from quadrat.species.methods.windows import Windows
from quadrat.species.model import SpeciesModel
from quadrat.species.priors.selection import UNTUNED

_MOST_PER_BOX = 24
_SOME_GREEN = 0.05
_NEVER = -30.0  # in log odds


def with_new_species(model: SpeciesModel, boxes: Sequence[BoxedPlant]) -> SpeciesModel:
    """The model with a class, as yet untaught, for each boxed species that it lacked."""
    if model.recipe.head != "kernel":
        raise QuadratError("Boxed plants need a model with a kernel head, as the recipe 'dense' now trains.")
    flora, known = Flora(model.species_names), len(model.species_names)
    for box in boxes:
        if box.name.casefold() != BACKGROUND and not flora.find(box.name):
            flora.add(box.name)
    new = flora.names[known:]
    weights, labels = model.weights, model.record.labels

    def widened(head: Head) -> Head:
        places = [known] * len(new)  # before the background
        return Head(np.insert(head.weight, places, 0, axis=1), np.insert(head.bias, places, 0), head.kernel)

    def extended(values: np.ndarray, fill: float) -> np.ndarray:
        return np.pad(values, (0, len(new)), constant_values=fill)

    close_ups = weights.close_ups and replace(
        weights.close_ups,
        head=widened(weights.close_ups.head),
        offsets=extended(weights.close_ups.offsets, _NEVER),
    )
    labels = labels.model_copy(update={"names": flora.names, "unvalidated": [*labels.unvalidated, *new]})
    return model.amended(labels=labels).reweighted(
        heads=[widened(weights.heads[0])],
        thresholds=extended(weights.thresholds, UNTUNED),
        needs_green=extended(weights.needs_green, False),
        close_ups=close_ups,
    )


def trained_on_boxes(
    model: SpeciesModel, boxes: Sequence[BoxedPlant], entries: Sequence[Entry]
) -> SpeciesModel:
    """`model` must know their names."""
    places, examples = sorted({box.photo for box in boxes}), []
    results = model.read([entries[place] for place in places], "Reading boxes")
    for place, (result, windows) in zip(places, results, strict=True):
        if windows is None or result.photo is None:
            raise QuadratError(f"{entries[place].name} has a boxed plant, but: {result.problem}")
        for box in (box for box in boxes if box.photo == place):
            is_background = box.name.casefold() == BACKGROUND
            label = len(model.species_names) if is_background else model.flora.find(box.name)[0]
            inside = _windows_in(box, model, result.photo)
            chosen = inside if is_background else _greener(inside, windows)
            examples.append(
                LabelledWindows.confirmed(
                    windows.features[chosen[:_MOST_PER_BOX]], np.full(len(chosen[:_MOST_PER_BOX]), label)
                )
            )
    return replace(
        model, weights=updated_weights(model.weights, LabelledWindows.joined(examples), model.recipe)
    )


def _windows_in(box: BoxedPlant, model: SpeciesModel, photo: Photo) -> Labels:
    """From the box's middle outwards. A box that is smaller than a window has the one under it."""
    corners = np.reshape(box.edges, (2, 2))
    centres = np.reshape(model.tiler.boxes(photo.size), (-1, 2, 2)).mean(axis=1)
    middle = corners.mean(axis=0)
    is_measured = photo.outline.contains(middle) if photo.outline else (middle <= photo.size).all()
    if not is_measured:
        raise QuadratError(f"{box.source}: the box lies outside the {'frame' if photo.outline else 'photo'}.")
    if photo.outline:
        centres = photo.outline.to_photo(centres)
    order = np.argsort(np.hypot(*(centres - middle).T), kind="stable")
    is_inside = ((centres >= corners[0]) & (centres <= corners[1])).all(axis=1)
    return order[is_inside[order]] if is_inside.any() else order[:1]


def _greener(places: Labels, windows: Windows) -> Labels:
    """A box also holds ground, which must not be taught as the plant."""
    green = windows.green[places]
    return places[green >= green.max() / 2] if green.max() >= _SOME_GREEN else places
