"""Rewrites the numbers within a text, from digits to words and back, in a language other than English."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from arnlu.languages.number_words import letters_of, number_words
from arnlu.languages.numerals import numerals_in
from arnlu.languages.passages import WORD

_MOST_NUMBER_WORDS = 24
_JOINING_WORDS = "et", "y", "und"
_LETTER = re.compile("[A-Za-z]")


class Change(NamedTuple):
    start: int
    end: int
    new: str


def changed(text: str, changes: Iterable[Change]) -> str:
    """`changes` are in the order of the text."""
    pieces, done = [], 0
    for start, end, new in changes:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def to_words(text: str, language: str, reading: int = 0) -> list[Change]:
    """Each numeral that is not part of a word, in its usual reading or in a later one.

    >>> changed("Gleis 23, A4", to_words("Gleis 23, A4", "de"))
    'Gleis dreiundzwanzig, A4'
    """
    if not any(map(str.isdigit, text)) or not (words := number_words(language)):
        return []
    return [
        Change(start, end, readings[min(reading, len(readings) - 1)])
        for start, end, readings in numerals_in(text, words)
        if not _LETTER.search(text[max(start - 1, 0) : start] + text[end : end + 1])
    ]


def to_digits(text: str, language: str) -> list[Change]:
    """Each number in words but 1, which is as often an article or part of a word.

    >>> changed("dans vingt-cinq minutes", to_digits("dans vingt-cinq minutes", "fr"))
    'dans 25 minutes'
    """
    return [Change(start, end, str(number)) for start, end, number in numbers_in(text, language) if number != 1]


@lru_cache(maxsize=1 << 14)
def in_digits(phrase: str, language: str) -> str:
    """The phrase with every number in digits, to compare it by."""
    return changed(phrase, (Change(start, end, str(number)) for start, end, number in numbers_in(phrase, language)))


def numbers_in(text: str, language: str) -> Iterator[tuple[int, int, int]]:
    """The start, the end and the value of each run of words that is one whole number.

    >>> list(numbers_in("réveille-moi dans vingt-cinq minutes", "fr"))
    [(18, 28, 25)]
    """
    if (words := number_words(language)) is None:
        return
    runs: list[list[re.Match[str]]] = []
    for word in WORD.finditer(text):
        is_next = bool(runs and runs[-1]) and text[runs[-1][-1].end() : word.start()] in ("", " ", "-")
        letters = letters_of(word[0])
        if is_next and (words.parts(letters) or letters in _JOINING_WORDS):
            runs[-1].append(word)
        else:
            runs.append([word] if words.parts(letters) else [])
    for run in filter(None, runs):
        while not words.parts(letters_of(run[-1][0])):
            run.pop()
        start, end = run[0].start(), run[-1].end()
        if len(run) <= _MOST_NUMBER_WORDS and (number := words.read(letters_of(text[start:end]))) is not None:
            yield start, end, number
