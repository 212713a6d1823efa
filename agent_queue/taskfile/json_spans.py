"""Finds where a JSON text's values stand, so that one can change and every other byte stay."""

import json
import re
from typing import NamedTuple

_BETWEEN = re.compile(r"[\s,:]*")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')
_DECODER = json.JSONDecoder(parse_int=str)


class Span(NamedTuple):
    start: int
    end: int


def depth(text: str) -> int:
    """Return how deeply the text nests its arrays and objects, without parsing it."""
    level = deepest = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in ("[", "{"):
            level += 1
        elif token[0] in ("]", "}"):
            level -= 1
        deepest = max(deepest, level)
    return deepest


def elements(text: str, start: int) -> list[Span]:
    """Return the spans of the elements of the array that opens at `start`, in valid JSON.

    An object gives its keys and values in turn.
    """
    spans = []
    position = start + 1
    while (gap := _BETWEEN.match(text, position)) and text[gap.end()] not in "]}":
        position = _DECODER.raw_decode(text, gap.end())[1]
        spans.append(Span(gap.end(), position))
    return spans


def members(text: str, start: int) -> dict[str, Span]:
    """Return the span of each value, by its key, of the object that opens at `start`."""
    spans = elements(text, start)
    return {
        json.loads(text[slice(*key)]): value
        for key, value in zip(spans[::2], spans[1::2], strict=True)
    }


def without(text: str, start: int, end: int) -> str:
    """Return the text without this element of an array, and without one comma."""
    before, after = text[:start], text[end:]
    if after.lstrip().startswith(","):
        return before + after.lstrip()[1:].lstrip()
    return before.rstrip().removesuffix(",") + after
