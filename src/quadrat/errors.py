"""Errors that are the user's to fix, worded for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class QuadratError(Exception):
    """Bad usage or input. The command line prints the message and exits with status 2."""


class PhotoError(QuadratError):
    """One photo cannot be measured. The message becomes its status and the rest go on."""


@contextmanager
def naming_picture(name: object) -> Iterator[None]:
    """For work that cannot go on without one picture: its problem stops the run."""
    try:
        yield
    except PhotoError as error:
        raise QuadratError(f"{name}: {error}") from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to what is on offer."""
    choices = list(choices)
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."


def raise_all(problems: Iterable[str], shown: int = 40) -> None:
    """Raise these together, if there are any."""
    if distinct := list(dict.fromkeys(problems)):
        if len(distinct) > shown:
            distinct[shown:] = [f"and {len(distinct) - shown} more"]
        raise QuadratError("\n".join(distinct))
