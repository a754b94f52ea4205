"""What the cards of all models share: the facts on their data, their scores in words, and licences."""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from quadrat.io.models.recipes import Strict

DIGEST_LENGTH = 16


class TrainingData(Strict):
    description: str
    licence: str = "as their owner sets"  # of the photos and labels, and so of the fitted weights
    unreadable: dict[str, str]  # photos left out, with the reason
    digests: list[str]  # the start of each photo's SHA-256, to know one when it comes again


@dataclass(frozen=True)
class ScoreSheet:
    headline: str
    rows: list[list[str]] = field(default_factory=list)  # the first is the header
    method: str = ""

    def markdown(self) -> list[str]:
        lines = [plain(f"{self.headline} {self.method}".strip())]
        if self.rows:
            header, *rows = self.rows
            lines += [
                "",
                *(f"| {' | '.join(map(plain, row))} |" for row in [header, ["---"] * len(header), *rows]),
            ]
        return lines


def figure(value: float | None, layout: str = ".3f") -> str:
    return "n/a" if value is None else format(value, layout)


def plain(text: str) -> str:
    """Users' words, kept from acting as Markdown or HTML."""
    return re.sub(r"([\[\]`|])", r"\\\1", html.escape(text, quote=False))


@dataclass(frozen=True)
class CardText:
    """A task's part of a model card, as Markdown. Users' words in it must go through `plain`."""

    purpose: str
    about_data: str  # ends the sentence "Trained on ..."
    limits: list[str]
    method: list[str]


def model_card(
    task: str,
    text: CardText,
    scores: ScoreSheet,
    data: TrainingData,
    notes: Sequence[str],
    backbone_licences: Mapping[str, str],
) -> str:
    licences = [f"Training data, and the weights fitted on it: {plain(data.licence)}"]
    licences += [f"Backbone {name}: {plain(licence)}" for name, licence in backbone_licences.items()]
    paragraphs = [
        f"# Quadrat {task} model",
        text.purpose,
        f"Trained on {plain(data.description)}{text.about_data}.",
        "## Accuracy",
        "\n".join(scores.markdown()),
        "## Limits",
        _bullets([*text.limits, *map(plain, notes)]),
        "## Method",
        _bullets(text.method),
        "## Licences",
        _bullets(licences),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
