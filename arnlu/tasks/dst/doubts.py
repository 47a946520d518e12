"""What a tracker reads of a recogniser's other hypotheses and confidences: alternatives for words, and their weights.

The best hypothesis is read in full, with each alternative after the word that it would replace. A token's *weight* is
its word's probability, negated for an alternative. Text that is not in doubt weighs 1.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arnlu.alignment.confusion import Bin, fold
from arnlu.records import Row
from arnlu.records.hypotheses import Hypotheses

Doubts = tuple[Bin, ...]

DOUBT_FEATURES = 4

_LEAST_SHARE = 0.05  # of the training rows. A tracker would be misled by what it has hardly seen
_LEAST_PROB = 0.03  # in DSTC2's training lists, a value with less was really said one time in twenty
_FEWEST_ALTERNATIVE_WORDS = 6  # a short turn may have this many, and a long one half as many as it has words


class WeightedWord(NamedTuple):
    text: str
    weight: float


def what_to_read(rows: Sequence[Row], noise: float) -> str:
    """The setting `reads`: as much as these training rows can teach. Lists can be simulated from gold text."""
    with_lists = sum(bool(row.fields.get("nbest") or (noise and row.fields.get("text"))) for row in rows)
    if with_lists >= _LEAST_SHARE * len(rows):
        return "nbest"
    with_words = sum(bool(row.fields.get("asr_words")) for row in rows)
    return "confidences" if with_words >= _LEAST_SHARE * len(rows) else "asr"


def doubts_of(hypotheses: Hypotheses) -> Doubts:
    """The fold of the hypotheses, with only the likeliest of the alternatives that bring a new word."""
    bins = fold(hypotheses).bins
    if not bins:
        return ()
    best_words = hypotheses.text.lower().split()
    known, room = set(best_words), max(_FEWEST_ALTERNATIVE_WORDS, len(best_words) // 2)
    candidates = [(alternative, index) for index, bin_ in enumerate(bins) for alternative in bin_.alternatives]
    kept = set()
    for alternative, index in sorted(candidates, key=lambda candidate: -candidate[0].prob):
        words = alternative.text.lower().split()
        if alternative.prob >= _LEAST_PROB and len(words) <= room and not known.issuperset(words):
            kept.add((alternative, index))
            known.update(words)
            room -= len(words)
    return tuple(
        bin_._replace(alternatives=tuple(other for other in bin_.alternatives if (other, index) in kept))
        for index, bin_ in enumerate(bins)
    )


def readings(text: str, doubts: Doubts) -> list[str]:
    """The best hypothesis, and then the same with each alternative put in."""
    return [text] + [
        " ".join(f"{text[: bin_.start]} {alternative.text} {text[bin_.end :]}".split())
        for bin_ in doubts
        for alternative in bin_.alternatives
    ]


def weighted_words(text: str, doubts: Doubts) -> Iterator[WeightedWord]:
    """The words of the best hypothesis, each followed by its alternatives."""
    waiting = list(reversed(doubts))
    while waiting and not waiting[-1].end:
        yield from _alternatives([waiting.pop()])
    for word in re.finditer(r"\S+", text):
        bins = []
        while waiting and waiting[-1].start <= word.end():
            bins.append(waiting.pop())
        yield WeightedWord(word[0], min((bin_.prob for bin_ in bins if bin_.start < bin_.end), default=1.0))
        yield from _alternatives(bins)


def _alternatives(bins: Sequence[Bin]) -> Iterator[WeightedWord]:
    return (WeightedWord(text, -prob) for bin_ in bins for text, prob in bin_.alternatives)


def doubt_features(weights: Sequence[float]) -> NDArray[np.float32]:
    """(tokens, `DOUBT_FEATURES`). They are 0 at a weight of 1, so such text reads as it would with no list."""
    signed = np.asarray(weights, np.float32)
    is_alternative, prob = signed < 0, np.abs(signed)
    doubt = np.where(is_alternative, 0, 1 - prob)
    features = [doubt, np.sqrt(doubt), is_alternative, is_alternative * np.sqrt(prob)]
    return np.stack(features, 1).astype(np.float32)
