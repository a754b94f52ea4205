"""A biomass model's card, and scores as a table, both in words that a grazier can read."""

from dataclasses import replace

from quadrat.biomass.data.units import UNIT_LABELS, frame_label
from quadrat.biomass.metrics import Scores
from quadrat.biomass.record import ModelRecord
from quadrat.biomass.validation import Validation
from quadrat.io.models.card import CardText, ScoreSheet, figure, plain
from quadrat.messages import count


def _headline(scores: Scores) -> str:
    line = f"Weighted R² {figure(scores.weighted_r2)}"
    if isinstance(scores, Validation) and scores.optimistic:
        line += " (optimistic: expect worse on a new date or place)"
    baseline = figure(scores.predicting_the_mean.weighted_r2)
    return f"{line} on {count(scores.photos, 'photo')}; predicting the mean gives {baseline}."


def _rows(scores: Scores) -> list[list[str]]:
    """A header, then a row per target."""
    unit = UNIT_LABELS[scores.unit]
    places = 0 if scores.unit == "kg_ha" else 1
    rows = [["target", "R²", f"RMSE {unit}", f"bias {unit}", "the mean's R²", f"the mean's RMSE {unit}"]]
    for name, target in scores.targets.items():
        mean = scores.predicting_the_mean.targets[name]
        errors = [f"{target.rmse:.{places}f}", f"{target.bias:+z.{places}f}"]
        rows.append(
            [name, figure(target.r2, "z.2f"), *errors, figure(mean.r2, "z.2f"), f"{mean.rmse:.{places}f}"]
        )
    return rows


def score_sheet(scores: Scores | None) -> ScoreSheet:
    if scores is None:
        return ScoreSheet(
            "No score: the models share no out-of-fold predictions. Use 'quadrat evaluate' on new cuts."
        )
    method = f"Validated on {scores.method}." if isinstance(scores, Validation) else ""
    return ScoreSheet(_headline(scores), _rows(scores), method)


def model_sheet(record: ModelRecord) -> ScoreSheet:
    sheet = score_sheet(record.validation)
    if not (record.validation and record.calibration_errors):
        if any(member.recipe != record.members[0].recipe for member in record.members):
            return sheet  # a blend's scores with readings are those of the model that lent its meters
        with_meters = [
            f"With {' and '.join(score.readings)}: {figure(score.weighted_r2)}." for score in record.meters
        ]
        return replace(sheet, headline=" ".join([sheet.headline, *with_meters]))
    (before, after), unit = record.calibration_errors, UNIT_LABELS[record.validation.unit]
    headline = (
        f"The error of the total (RMSE) is {before:.0f} {unit} before calibration, "
        f"and {after:.0f} after, on {record.validation.photos} cuts, each left out."
    )
    if record.validation.optimistic:
        headline += " That is optimistic: with cuts from so few dates, expect worse on another."
    if after >= before:
        headline += " These cuts did not help: keep the first model, or add more of them."
    return replace(sheet, headline=headline)


def card_text(record: ModelRecord) -> CardText:
    frame = record.frame
    low, high = record.data.total_range
    ground = f"a {frame_label(frame)} frame" if frame else "a frame of the size that it was trained on"
    limits = [
        "Errors are larger on other farms, swards, seasons and cameras. Check a few photos against cuts."
    ]
    limits.append(
        "A photo with no frame and no camera height gets only a rough estimate, "
        "for which it should show 40 to 140 cm of ground."
    )
    if record.height_columns:
        limits.append(f"It takes heights only from a column {plain(' or '.join(record.height_columns))}.")
    return CardText(
        purpose=f"Estimates dry matter ({', '.join(record.labels.names)}) from a photo of {ground}.",
        about_data=f", with totals from {low:.0f} to {high:.0f} {UNIT_LABELS[record.units.reported]}",
        limits=limits,
        method=[
            f"`{member.recipe.method}` on {member.backbone.architecture.name}, {member.recipe.rows}×"
            f"{member.recipe.columns} tiles, in {member.precision} or finer"
            + (f", weight {member.weight:.3f}" if len(record.members) > 1 else "")
            for member in record.members
        ],
    )
