"""Typed phrases to classes, by the key words that they hold."""

import re
from collections.abc import Mapping

import polars as pl

from traitveil.data.cleaning.outcomes import for_each_value
from traitveil.data.values import class_key
from traitveil.errors import InputError

RELATIONSHIP_STATUS = {
    **dict.fromkeys(("single", "widowed", "divorced", "separated"), "single"),
    **dict.fromkeys(("married", "engaged", "relationship", "complicated"), "in a relationship"),
}
_NEGATIONS = {"not", "no", "non", "never", "ex", "formerly", "was", "un", "without", "isnt", "arent", "aint", "dont"}


def phrase_classes(typed: pl.Series, mapping: Mapping[str, str | None] = RELATIONSHIP_STATUS) -> pl.DataFrame:
    """For each typed value, its class (`value`), or the `reason` why it has none.

    Phrases match whole words, the longest first. One that maps to None makes a value unknown.
    """
    classes: dict[str, str | None] = {}
    for phrase, name in mapping.items():
        if not (words := _words(phrase)):
            raise InputError(f"the phrase {phrase!r} has no word in it")
        if classes.setdefault(words, name) != name:
            raise InputError(f"the mapping gives {phrase!r} two classes")
    pattern = re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, sorted(classes, key=len, reverse=True)))})(?!\S)")

    def outcome(text: str) -> tuple[str | None, str | None]:
        words = _words(text)
        matches = list(pattern.finditer(words))
        found = {classes[match[0]] for match in matches}
        if not found:
            return None, "no known phrase"
        if _NEGATIONS.intersection(pattern.sub("", words[: matches[-1].start()]).split()):
            return None, "negated"
        if len(found) > 1:
            return None, "phrases of several classes"
        return (name, None) if (name := found.pop()) else (None, "mapped to unknown")

    return for_each_value(typed, outcome)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", re.sub("['’]", "", class_key(text))))
