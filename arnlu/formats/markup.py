"""Entities written into the text, as in `wake me at [time : nine]`, and texts put together from tokens."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from arnlu.records import Record

# Transcribers put their notes in brackets too, as in "[inaudible 00:01:23]" and "[Speaker 1: John]".
_NO_NOTE = r"(?!\s*(?i:inaudible|unintelligible|indiscernible|indistinct|cross\s?talk|speaker\s\d+)\b)"
_SPACED = r"[^\[\]:]*[^\[\]:\s]\s+(?=:\s)"
_TIGHT = r"\s*[^\W\d][\w./-]*\s*"
_MARKUP = re.compile(rf"\[{_NO_NOTE}({_SPACED}|{_TIGHT}):(?!//)(?!\s*\])([^\[\]]+)\]")
_SPACED_MARKUP = re.compile(rf"\[{_NO_NOTE}{_SPACED}:[^\[\]]+\]")

_UNSPACED_NARROW = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao, Burmese and Khmer


def normalised(text: str) -> str:
    """With composed accents and plain spaces, so that offsets and text do not depend on how a file was saved."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def strip_markup(
    marked: str, pattern: re.Pattern[str], parse: Callable[[re.Match[str]], tuple[str, Iterable[Record]]]
) -> tuple[str, list[Record]]:
    """The text and its entities. `parse` gives a match's words, and the fields of each entity on them."""
    parts: list[str] = []
    entities: list[Record] = []
    length = 0  # of the text so far
    consumed = 0  # of `marked`
    for match in pattern.finditer(marked):
        words, annotations = parse(match)
        start = length + match.start() - consumed
        length = start + len(words)
        parts += [marked[consumed : match.start()], words]
        entities += [{"start": start, "end": length, **annotation} for annotation in annotations]
        consumed = match.end()
    return "".join(parts) + marked[consumed:], entities


def has_spaced_markup(text: str) -> bool:
    """Only the spaced colon of `[label : value]` shows for certain that brackets mark entities."""
    return _SPACED_MARKUP.search(text) is not None


def from_brackets(marked: str) -> tuple[str, list[Record]]:
    """The text and the entities of `[label : value]` markup, with or without the spaces."""
    if "[" not in marked:
        return marked, []
    return strip_markup(marked, _MARKUP, lambda match: (match[2].strip(), [{"label": match[1].strip()}]))


def from_tokens(
    tokens: Sequence[str], spans: Iterable[tuple[int, int, str]], gaps: Sequence[str]
) -> tuple[str, list[Record]]:
    """`spans` holds first and last tokens, and `gaps` what comes before each token."""
    tokens = list(map(normalised, tokens))
    starts = []
    length = 0
    for gap, token in zip(gaps, tokens, strict=True):
        starts.append(length + len(gap))
        length = starts[-1] + len(token)
    entities = [
        {"start": starts[first], "end": starts[last] + len(tokens[last]), "label": label}
        for first, last, label in spans
    ]
    return "".join(gap + token for gap, token in zip(gaps, tokens, strict=True)), entities


def spaces(count: int) -> list[str]:
    """The gaps before `count` tokens that are parted by single spaces."""
    return [" " if index else "" for index in range(count)]


def is_unspaced(char: str) -> bool:
    """Whether it belongs to a script that has no spaces between words. Korean is wide, but has them."""
    if char.isascii() or "가" <= char <= "힣":
        return False
    return unicodedata.east_asian_width(char) in "WF" or _UNSPACED_NARROW.match(char) is not None


def word_gaps(words: Sequence[str]) -> list[str]:
    """The gap before each word: a space, except inside Chinese, Japanese, Thai and the like."""
    between = ["" if is_unspaced(left[-1]) and is_unspaced(right[0]) else " " for left, right in pairwise(words)]
    return ["", *between] if words else []


def join_words(words: Sequence[str]) -> str:
    return from_tokens(words, (), word_gaps(words))[0]
