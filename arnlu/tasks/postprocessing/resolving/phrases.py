"""Phrases of a text: how they are compared, and where they lie in another transcript of the same speech."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import groupby
from typing import Protocol

from rapidfuzz.distance import Levenshtein

from arnlu.alignment.mentions import Span, marked_word_spans
from arnlu.alignment.spoken import spoken_form
from arnlu.languages.pinyin import has_chinese, with_pinyin

MAX_PHRASE_WORDS = 8
_UNKNOWN_WORDS = re.compile(r"\W*unk(\W+unk)*\W*", re.IGNORECASE)


class Located(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


@lru_cache(maxsize=16)  # a row's hypotheses are each split several times
def _words_of(text: str) -> Sequence[Span]:
    return marked_word_spans(text)


@lru_cache(maxsize=1 << 14)
def speech_key(phrase: str, language: str = "en") -> str:
    """Equal for phrases that differ only in case, spacing, punctuation or the way that a number is written."""
    return spoken_form(_in_digits(phrase, language)).replace(" ", "") or phrase


@lru_cache(maxsize=1 << 14)
def sound_key(phrase: str, language: str) -> str:
    """`speech_key`, to measure a distance by. Each Chinese character comes after its pinyin."""
    return with_pinyin(speech_key(phrase)) if language != "ja" and has_chinese(phrase) else speech_key(phrase, language)


def _in_digits(phrase: str, language: str) -> str:
    """With another language's number words as digits, which the core can read."""
    if language == "en":
        return phrase
    from arnlu.languages.respelling import in_digits  # English starts sooner without it

    return in_digits(phrase, language)


@cache
def _number_words() -> frozenset[str]:
    numerals = (*range(20), *range(20, 101, 10), 10**3, 10**6, 10**9, -1, *(f"{day}th" for day in range(4, 21)))
    return frozenset(spoken_form(" , ".join(map(str, (*numerals, "1st", "2nd", "3rd", "30th")))).split())


@lru_cache(maxsize=1 << 14)
def _numbers_in(phrase: str) -> tuple[str, ...]:
    return tuple(word for word in spoken_form(phrase).split() if word in _number_words())


def is_another_number(heard: str, form: str, language: str = "en") -> bool:
    """However alike they sound, "fifteen" is not taken for "fifty", nor "gate 12" for "gate 13"."""
    heard, form = _in_digits(heard, language), _in_digits(form, language)
    heard_numbers, listed_numbers = _numbers_in(heard), _numbers_in(form)
    if not heard_numbers or not listed_numbers or heard_numbers == listed_numbers:
        return False
    return heard_numbers != _numbers_in(spoken_form(form, like=heard))


def spelt_runs(text: str) -> Iterator[Span]:
    """The longest runs of numbers, and of numbers and single letters: where a code may have been read out."""
    words = _words_of(text)
    for with_letters in (False, True):
        is_spelt = partial(_is_spelt, text, with_letters=with_letters)
        for spelt, run in groupby(words, is_spelt):
            if spelt and len(spans := list(run)) > 1:
                yield spans[0][0], spans[-1][1]


def _is_spelt(text: str, span: Span, *, with_letters: bool) -> bool:
    word = text[slice(*span)].lower()
    is_digit = word in _number_words() or word in ("oh", "double", "triple") or any(map(str.isdigit, word))
    return is_digit or (with_letters and len(word) == 1)


def is_unheard(words: str) -> bool:
    """Whether they are only marks for words that the recogniser did not catch, and so no evidence of a value."""
    return _UNKNOWN_WORDS.fullmatch(words) is not None


def phrase_key(text: str) -> str:
    return " ".join(text[start:end] for start, end in _words_of(text)).lower()


def words_outside(text: str, spans: Iterable[Located]) -> list[str]:
    """In lower case."""
    is_inside = bytearray(len(text))
    for span in spans:
        is_inside[span.start : span.end] = b"\1" * (span.end - span.start)
    return [text[start:end].lower() for start, end in _words_of(text) if not is_inside[start]]


def openings(phrases: Sequence[str]) -> set[str]:
    """Each phrase's first word, its first two words, and so on."""
    return {" ".join(words[:count]) for words in map(str.split, phrases) for count in range(1, len(words) + 1)}


def phrases_in(text: str, known_openings: Container[str]) -> Iterator[tuple[int, int, str]]:
    """The runs of words that are among `known_openings`, with their offsets."""
    words = _words_of(text)
    lowered = [text[start:end].lower() for start, end in words]
    for first, phrase in enumerate(lowered):
        last = first
        while phrase in known_openings:
            yield words[first][0], words[last][1], phrase
            last += 1
            if last == len(words):
                break
            phrase = f"{phrase} {lowered[last]}"


def touching_pairs(first: Sequence[Located], second: Sequence[Located]) -> Iterator[tuple[int, int]]:
    """The indices of every two spans, one from each list, that share a character."""
    if not first or not second:
        return
    spans = [(span.start, span.end, side, index) for side in (0, 1) for index, span in enumerate((first, second)[side])]
    open_spans: list[list[tuple[int, int]]] = [[], []]  # by side, so that pairs within one list cost nothing
    for start, end, side, index in sorted(spans):
        others = open_spans[1 - side] = [earlier for earlier in open_spans[1 - side] if earlier[0] > start]
        for _, other in others:
            yield (other, index) if side else (index, other)
        open_spans[side].append((end, index))


def overlapping_pairs(spans: Sequence[Located]) -> Iterator[tuple[int, int]]:
    """`touching_pairs` within one list, each pair once."""
    return ((first, second) for first, second in touching_pairs(spans, spans) if first < second)


class Projection:
    """Carries spans from one transcript to another, by aligning their letters."""

    def __init__(self, source: str, target: str) -> None:
        self._blocks = Levenshtein.opcodes(source, target, score_hint=32).as_list()
        self._block_starts = [block[1] for block in self._blocks]
        self._words = _words_of(target)
        self._middles = [(start + end) / 2 for start, end in self._words]

    def __call__(self, start: int, end: int) -> Span | None:
        """The target's words that lie mostly within the span, if there are any."""
        if not self._blocks:
            return None
        # From the space before to the space after, so that letters added at an edge are inside.
        first = bisect_left(self._middles, self._moved(start - 1) + 1 if start else 0)
        last = bisect_right(self._middles, self._moved(end)) - 1
        return (self._words[first][0], self._words[last][1]) if first <= last else None

    def _moved(self, offset: int) -> int:
        _, source_start, source_end, start, end = self._blocks[bisect_right(self._block_starts, offset) - 1]
        return end if offset >= source_end else min(start + offset - source_start, end)
