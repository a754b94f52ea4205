"""What the scores of all tasks say about themselves."""

from collections.abc import Sequence
from pathlib import Path

from quadrat.errors import QuadratError
from quadrat.io.files import digest_of
from quadrat.io.models.card import DIGEST_LENGTH, TrainingData
from quadrat.io.models.recipes import Strict
from quadrat.messages import count, log
from quadrat.run.rows import is_measured


class Validated(Strict):
    """Joins a task's scores to make its validation."""

    method: str
    optimistic: bool = True  # the held-out photos were like the training ones, or helped to choose settings


class Evaluated(Strict):
    """Joins a task's scores to make what `evaluate` returns."""

    task: str
    unscored: list[str]  # photos with a label but no prediction
    seen_in_training: int | None  # unknown without the model


def unscored_photos(names: Sequence[str], scored: Sequence[bool]) -> list[str]:
    unscored = [name for name, is_scored in zip(names, scored, strict=True) if not is_scored]
    if unscored:
        log.warning(
            "Not scored, for want of a prediction: %s (%s, ...).", count(len(unscored), "photo"), unscored[0]
        )
    return unscored


def seen_in_training(data: TrainingData, paths: Sequence[Path], statuses: Sequence[str], truth: str) -> int:
    """How many of the photos that were measured for a score had trained the model."""
    readable = [path for path, status in zip(paths, statuses, strict=True) if is_measured(status)]
    if not readable:
        raise QuadratError(f"No photo of {truth} can be measured ({paths[0]}: {statuses[0]}).")
    known = set(data.digests)
    if seen := sum(digest_of(path)[:DIGEST_LENGTH] in known for path in readable):
        log.warning("The model was trained on %s of these photos, so this score is too high.", seen)
    return seen
