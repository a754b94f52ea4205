"""A species model's card, and its scores in words."""

from quadrat.io.models.card import CardText, ScoreSheet, figure, plain
from quadrat.species.bank import CREDIT
from quadrat.species.data.names import name_list
from quadrat.species.metrics import Scores
from quadrat.species.record import ModelRecord, Validation

_ROWS_SHOWN = 60


def score_sheet(scores: Scores | None) -> ScoreSheet:
    if scores is None:
        return ScoreSheet("No score. Use 'quadrat evaluate' on plots whose species you know.")
    headline, method = f"F1 {scores.f1:.3f} on {scores.photos} photos, averaged by {scores.grouped_by}.", ""
    if isinstance(scores, Validation):
        method = f"Validated on {scores.method}."
        if scores.accuracy is not None:
            headline = (
                f"{scores.accuracy:.0%} of held-out plants are named right. "
                f"F1 {scores.f1:.3f} on plots composed from them (optimistic: real plots are harder)."
            )
        if scores.f1_before is not None:
            headline += f" Before adapting: {scores.f1_before:.3f}."
    commonest = sorted(scores.species.items(), key=lambda item: -item[1].photos)
    rows = [["species", "plots", "precision", "recall", "F1", "average precision"]]
    for name, species in commonest[:_ROWS_SHOWN]:
        figures = (species.precision, species.recall, species.f1, species.average_precision)
        rows.append([name, str(species.photos), *(figure(value, ".2f") for value in figures)])
    if len(commonest) > _ROWS_SHOWN:
        rows.append([f"and {len(commonest) - _ROWS_SHOWN} rarer ones", *[""] * 5])
    return ScoreSheet(headline, rows, method)


def card_text(record: ModelRecord, has_bank: bool) -> CardText:
    names, recipe, backbone = record.labels.names, record.recipe, record.backbone.architecture
    if recipe.head == "kernel":
        limits = ["Other plants count as unknown, but one that closely resembles these may be listed as one."]
    else:
        limits = ["It cannot answer 'unknown': any other plant may be listed as the nearest of these."]
    if unvalidated := record.labels.unvalidated:
        limits.append(f"Unvalidated, for want of photos: {plain(name_list(unvalidated))}.")
    method = (
        f"`{recipe.method}` on {backbone.name}, tiles of {recipe.size} px, in {record.precision} or finer"
    )
    if recipe.method == "multiscale":
        method += f", at the scales {', '.join(map(str, recipe.scales))}"
    return CardText(
        purpose=f"Lists which of {len(names)} species are in an overhead photo of a plot: "
        f"{plain(name_list(names))}.",
        about_data="",
        limits=limits,
        method=[method, CREDIT] if has_bank else [method],
    )
