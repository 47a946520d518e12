"""The matching behind SLU-F1: each guess in turn takes the nearest gold phrase that is left, the first if they tie."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

_FEW_PHRASES = 16  # up to this many, a plain loop is quicker than arrays
_GUESSES_A_BLOCK = 256


def match_distances(gold: Sequence[str], guesses: Sequence[str], *, by_words: bool) -> list[float]:
    """The distance of each match. Guesses that come after the gold phrases have run out have none.

    It is the word error rate, or else the character edits over the length of the longer phrase.
    """
    guesses = guesses[: len(gold)]
    if gold[: len(guesses)] == guesses:
        return [0.0] * len(guesses)
    match = _match_few if len(gold) <= _FEW_PHRASES else _match_many
    return list(match(gold, guesses, by_words))


def _match_few(gold: Sequence[str], guesses: Sequence[str], by_words: bool) -> Iterator[float]:
    unused = list(gold)
    for guess in guesses:
        if guess in unused:
            distance, index = 0.0, unused.index(guess)
        else:
            distance, index = min((_distance(phrase, guess, by_words), index) for index, phrase in enumerate(unused))
        del unused[index]
        yield distance


def _distance(phrase: str, guess: str, by_words: bool) -> float:
    if by_words:
        return Levenshtein.distance(phrase.split(), guess.split()) / max(len(phrase.split()), 1)
    return Levenshtein.distance(phrase, guess) / max(len(phrase), len(guess))


def _match_many(gold: Sequence[str], guesses: Sequence[str], by_words: bool) -> Iterator[float]:
    """The same result. An exact match is looked up, and copies of a phrase are compared once."""
    unused: defaultdict[str, deque[int]] = defaultdict(deque)  # each phrase's indices in `gold`
    for index, phrase in enumerate(gold):
        unused[phrase].append(index)
    phrases = list(unused)
    columns = {phrase: column for column, phrase in enumerate(phrases)}
    next_index = np.array([unused[phrase][0] for phrase in phrases])
    is_left = np.ones(len(phrases), bool)
    table = _DistanceTable(phrases, by_words)
    for position, guess in enumerate(guesses):
        if unused.get(guess):
            column, distance = columns[guess], 0.0
        else:
            if guess not in table.rows:
                table.fill(guesses[position : position + _GUESSES_A_BLOCK], np.flatnonzero(is_left))
            distances = np.where(is_left[table.columns], table.distances(guess), np.inf)
            distance = float(distances.min())
            nearest = table.columns[distances == distance]
            column = int(nearest[next_index[nearest].argmin()])
        indices = unused[phrases[column]]
        indices.popleft()
        if indices:
            next_index[column] = indices[0]
        else:
            is_left[column] = False
        yield distance


class _DistanceTable:
    """`_distance` between a block of guesses and some of the phrases, which rapidfuzz works out many at a time."""

    def __init__(self, phrases: Sequence[str], by_words: bool) -> None:
        self._by_words = by_words
        self._word_ids: dict[str, int] = {}
        self._phrases = list(map(self._units, phrases))
        self._all_lengths = np.array([max(len(units), 1) for units in self._phrases])
        self.rows: dict[str, NDArray[np.int32]] = {}  # edits, by guess

    def fill(self, guesses: Sequence[str], columns: NDArray[np.intp]) -> None:
        self.columns, self._lengths = columns, self._all_lengths[columns]
        distinct = list(dict.fromkeys(guesses))
        phrases = [self._phrases[column] for column in columns.tolist()]
        edits = cdist(list(map(self._units, distinct)), phrases, scorer=Levenshtein.distance, dtype=np.int32)
        self.rows = dict(zip(distinct, edits, strict=True))

    def distances(self, guess: str) -> NDArray[np.float64]:
        lengths = self._lengths if self._by_words else np.maximum(self._lengths, len(guess))
        distances: NDArray[np.float64] = self.rows[guess] / lengths
        return distances

    def _units(self, phrase: str) -> Sequence[Hashable]:
        if not self._by_words:
            return phrase
        return [self._word_ids.setdefault(word, len(self._word_ids)) for word in phrase.split()]
