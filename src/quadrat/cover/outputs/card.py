"""A cover model's card, and its scores in words."""

from quadrat.cover.metrics import Scores
from quadrat.cover.recipe import Rule
from quadrat.cover.record import ModelRecord, Validation
from quadrat.io.card import CardText, ScoreSheet, figure, plain
from quadrat.messages import count


def score_sheet(scores: Scores | None) -> ScoreSheet:
    if scores is None:
        return ScoreSheet("No score: nothing was held out. Use 'quadrat evaluate' on other masks.")
    headline = (
        f"mIoU {figure(scores.miou)} and Dice {figure(scores.dice)} on {count(scores.photos, 'picture')}"
    )
    method = ""
    if isinstance(scores, Validation):
        headline += " held out" + " (optimistic: expect worse on a new date or place)" * scores.optimistic
        method = f"Validated on {scores.method}."
    rows = [["class", "true share %", "IoU", "error of share, points", "bias, points"]]
    for name, own in scores.classes.items():
        rows.append(
            [
                name,
                f"{own.true_percent:.1f}",
                figure(own.iou, ".2f"),
                f"{own.share_error:.1f}",
                f"{own.share_bias:+z.1f}",
            ]
        )
    return ScoreSheet(f"{headline}.", rows, method)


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
            *(f"Rule: {plain(_in_words(rule))}" for rule in recipe.rules if isinstance(rule, Rule)),
        ],
    )
