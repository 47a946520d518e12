"""Texts that match a regular expression, to fill a slot that has no list."""

import re
import string
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from re import _parser  # type: ignore[attr-defined]  # the standard library's only parser of patterns
from typing import Any

_MOST_STEPS = 200
_FURTHER_REPEATS = 5  # beyond the fewest that the pattern allows
_LETTERS_AND_DIGITS = string.ascii_uppercase + string.digits
_CATEGORIES = {"CATEGORY_DIGIT": string.digits, "CATEGORY_WORD": _LETTERS_AND_DIGITS, "CATEGORY_SPACE": " "}
_NAMED_GROUP = re.compile(r"\(\?<(?=\w)")  # as .NET writes it


def without_anchors(pattern: str) -> str:
    """For services in which ^ and $ stand for the ends of the value, and not of the utterance."""
    return re.sub(r"(?<!\\)\$$", "", pattern.removeprefix("^"))


def sample_matches(pattern: str, count: int, random: Random) -> list[str]:
    """Up to `count` texts. There are none if the pattern is beyond this, as with a back-reference."""
    import regex  # type: ignore[import-untyped]

    try:
        tree = _parser.parse(_NAMED_GROUP.sub("(?P<", pattern))
        drawn = ("".join(islice(_characters(tree, random), _MOST_STEPS)).strip() for _ in range(count))
        return [text for text in drawn if text and regex.fullmatch(pattern, text, regex.IGNORECASE, timeout=1)]
    except (re.error, RecursionError, OverflowError, TimeoutError):
        return []


def _characters(tree: Iterable[tuple[Any, Any]], random: Random) -> Iterator[str]:
    """It always yields, if only "", so that the caller's limit also bounds the time."""
    yield ""
    for operation, argument in tree:
        match str(operation):
            case "LITERAL":
                yield chr(argument)
            case "ANY" | "NOT_LITERAL":
                yield random.choice(_LETTERS_AND_DIGITS)
            case "IN":
                yield random.choice(_members(argument) or " ")
            case "BRANCH":
                yield from _characters(random.choice(argument[1]), random)
            case "SUBPATTERN":
                yield from _characters(argument[-1], random)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                fewest, most, repeated = argument
                for _ in range(random.randint(fewest, min(most, fewest + _FURTHER_REPEATS))):
                    yield from _characters(repeated, random)


def _members(items: Iterable[tuple[Any, Any]]) -> str:
    """Characters of a class such as [A-F\\d]."""
    members = ""
    is_negated = False
    for operation, argument in items:
        match str(operation):
            case "NEGATE":
                is_negated = True
            case "LITERAL":
                members += chr(argument)
            case "RANGE":
                first, last = argument
                members += "".join(map(chr, range(first, min(last, first + 255) + 1)))
            case "CATEGORY":
                members += _CATEGORIES.get(str(argument), string.ascii_uppercase)
    if is_negated:
        return "".join(char for char in _LETTERS_AND_DIGITS if char not in members.upper())
    return "".join(filter(str.isprintable, members))
