"""A cover model's card, and its scores in words."""

from quadrat.cover.metrics import Scores
from quadrat.cover.recipe import Rule
from quadrat.cover.record import ModelRecord, Validation
from quadrat.io.models.card import CardText, ScoreSheet, figure, plain
from quadrat.messages import count


def score_sheet(scores: Scores | None, optimistic: bool = False) -> ScoreSheet:
    if scores is None:
        return ScoreSheet("No score: nothing was held out. Use 'quadrat evaluate' on other labels.")
    pictures, miou = count(scores.photos, "picture"), figure(scores.miou)
    if scores.points:
        points = count(scores.points, "point")
        headline = f"Accuracy {figure(scores.accuracy)} and mIoU {miou} on {points} in {pictures}"
    else:
        headline = f"mIoU {miou} and Dice {figure(scores.dice)} on {pictures}"
    method = ""
    if isinstance(scores, Validation):
        headline, optimistic = f"{headline} held out", scores.optimistic
        method = f"Validated on {scores.method}."
    if optimistic:
        headline += f" (optimistic: expect worse {_where_worse(scores)})"
    rows = [["class", "true share %", "IoU", "error of share, points", "bias, points"]]
    for name, found in scores.classes.items():
        shares = [f"{found.share_error:.1f}", f"{found.share_bias:+z.1f}"]
        rows.append([name, f"{found.true_percent:.1f}", figure(found.iou, ".2f"), *shares])
    return ScoreSheet(f"{headline}.{_labelled_ground(scores)}", rows, method)


def _where_worse(scores: Scores) -> str:
    if scores.is_sparse:
        return "on the ground that was not labelled"
    return "at random points of a new date or place" if scores.points else "on a new date or place"


def _labelled_ground(scores: Scores) -> str:
    parts = []
    if scores.labelled_m2:
        parts.append(f" The score rests on {float(f'{scores.labelled_m2:.3g}'):,g} m² of labelled ground.")
    if scores.labelled_percent is not None and scores.labelled_percent < 99.5:
        parts.append(f" The labels cover {scores.labelled_percent:.2g}% of the pictures.")
    return "".join(parts)


def _in_words(rule: Rule) -> str:
    small = f"{rule.min_pixels} pixels" if rule.min_pixels else f"{rule.min_m2} m²"
    condition = f"it has under {small}" if rule.if_present is None else f"{rule.if_present} is present"
    return f"{'any class' if rule.change == '*' else rule.change} becomes {rule.to} where {condition}"


def card_text(record: ModelRecord) -> CardText:
    recipe, backbone = record.recipe, record.backbone and record.backbone.architecture
    sizes = " to ".join(dict.fromkeys(f"{size:g}" for size in record.resolution_cm or []))
    limits = ["Every pixel gets one of these classes, whatever it shows."]
    if not sizes:
        limits.append("It does not know its resolution: give it pictures at the scale that it learned.")
    return CardText(
        purpose=f"Maps {plain(', '.join(record.labels.names))} in overhead photos and orthomosaics.",
        about_data=f", with pixels of {sizes} cm" if sizes else "",
        limits=limits,
        method=[
            f"`{recipe.method}` on {backbone.name if backbone else recipe.backbone}, "
            f"windows of {recipe.size} px, in {record.precision} or finer",
            *(
                [f"A point head, fitted to {count(len(record.points.keys), 'labelled point')}"]
                if record.points
                else []
            ),
            *(f"Rule: {plain(_in_words(rule))}" for rule in recipe.rules if isinstance(rule, Rule)),
        ],
    )
