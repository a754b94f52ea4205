"""A model's species, and finding them by the names that people write, with or without authorities."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from quadrat.messages import some

BACKGROUND = "background"
_RANKS = {"subsp": "subsp", "ssp": "subsp", "var": "var", "subvar": "subvar", "f": "f", "forma": "f"}
_PARTICLES = {"de", "del", "da", "di", "du", "van", "von", "der", "ex", "et", "auct", "hort", "sensu", "agg"}
_NAMES_SHOWN = 20

Key = tuple[str, ...]


def _words(name: str) -> list[str]:
    text = unicodedata.normalize("NFKC", name).replace("_", " ").replace("×", " ")
    words = text.split()
    return [
        word
        for place, word in enumerate(words)
        if not (word in ("x", "X") and place < min(2, len(words) - 1))
    ]


def spelling_of(name: str) -> Key:
    return tuple(word.casefold() for word in _words(name))


def _is_authority(word: str) -> bool:
    return not word[0].isalpha() or "." in word or word in _PARTICLES or not word.islower()


def taxon(name: str) -> Key:
    """Genus, epithet and any lower rank, without authorities. Other kinds of name stay whole."""
    words = _words(name)
    if len(words) > 2 and words[1] == "sect.":
        return spelling_of(name)[:3]
    if len(words) < 3 or not re.fullmatch(r"[^\W\d]{2,}(-[^\W\d]+)*", words[1]):
        return spelling_of(name)
    rank = words[2].casefold().rstrip(".") in _RANKS
    working_name = words[1] in ("sp", "spp") or re.fullmatch(r"\(?(\d{1,3}\w?|[^\W\dL])\)?", words[2])
    if working_name or words[1].istitle() or not (rank or _is_authority(words[2])):
        return spelling_of(name)
    key = [words[0], words[1]]
    for word, following in pairwise(words[2:]):
        # 'f.' is also the 'filius' of an authority, and then no epithet follows.
        if (lower := _RANKS.get(word.casefold().rstrip("."))) and not _is_authority(following):
            key += [lower, following]
    return tuple(word.casefold() for word in key)


class Flora:
    """The species that a model can name, in the order of its outputs."""

    def __init__(self, names: Iterable[str] = (), ids: Sequence[str] | None = None) -> None:
        self.names: list[str] = []
        self.ids = ids
        self._exact: dict[Key, list[int]] = defaultdict(list)
        self._taxa: dict[Key, list[int]] = defaultdict(list)
        self._species: dict[Key, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            self.add(name, ids[place] if ids else "")

    def add(self, name: str, id: str = "") -> int:
        place, key = len(self.names), taxon(name)
        self.names.append(name)
        for spelling in {spelling_of(name), spelling_of(id)} - {()}:
            self._exact[spelling].append(place)
        self._taxa[key].append(place)
        if len(key) > 2 and key[2] in _RANKS:
            self._species[key[:2]].append(place)
        return place

    def find(self, name: str) -> list[int]:
        """The classes that a name or an id can mean. A subspecies and its species stand for each other."""
        key = taxon(name)
        wider = key[:2] if len(key) > 2 and key[2] in _RANKS else ()
        return (
            self._exact.get(spelling_of(name))
            or self._taxa.get(key)
            or self._taxa.get(wider)
            or self._species.get(key, [])
        )


def name_list(names: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    return some(names, "; ", most)  # authorities have commas
