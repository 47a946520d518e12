"""Folds a recogniser's hypotheses into a word confusion network: the best text, with alternatives for its words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from arnlu import _core
from arnlu.errors import InputError
from arnlu.records.hypotheses import Hypothesis, Word

Span = tuple[int, int]

# Scores are too sure of the first hypothesis. This power makes the words that were said likeliest in DSTC2's lists.
SCORE_POWER = 0.7
_LEAST_SCORE = 1e-4  # beside the highest. Files round small scores to 0
# One word of the best hypothesis with the insertions beside it, or insertions alone. See `WordAlignments` for the rest.
_STEP = re.compile("=+|~h*r*|I*SI*|D|I+")


class Alternative(NamedTuple):
    text: str  # one or more words, as a hypothesis wrote them; empty where it has none
    prob: float


class Bin(NamedTuple):
    """A word of the best hypothesis that is in doubt, or a gap (`start == end`) where others have more words.

    The probabilities come to less than 1 where the recogniser doubts a word, and does not say what else it may be.
    """

    start: int
    end: int
    prob: float  # of the word itself, or of the gap's staying empty
    alternatives: tuple[Alternative, ...]  # the likeliest first


class ConfusionNetwork(NamedTuple):
    text: str  # the best hypothesis
    bins: tuple[Bin, ...] = ()  # in the order of the text. A word that has none is not in doubt


def hypothesis_shares(hypotheses: Sequence[Hypothesis], power: float = SCORE_POWER) -> dict[str, float]:
    """Each distinct hypothesis's probability, the best one's first. They add up to 1.

    Args:
        hypotheses: The best first. If one has no score, or all are 0, each is weighed by 1 / rank.
        power: What the scores are raised to. Under 1, it gives the later hypotheses more weight.

    >>> hypothesis_shares([Hypothesis("yes", 0.36), Hypothesis("yet", 0.04)], power=0.5)
    {'yes': 0.75, 'yet': 0.25}
    """
    scores = [hypothesis.prob for hypothesis in hypotheses if hypothesis.prob is not None]
    if len(scores) == len(hypotheses) and (highest := max(scores)) > 0:
        weights = [max(score / highest, _LEAST_SCORE) ** power for score in scores]
    else:
        weights = [1 / rank for rank in range(1, len(hypotheses) + 1)]
    total = sum(weights)
    shares: dict[str, float] = {}
    for hypothesis, weight in zip(hypotheses, weights, strict=True):
        shares[hypothesis.text] = shares.get(hypothesis.text, 0.0) + weight / total
    return shares


def fold(hypotheses: Sequence[Hypothesis], power: float = SCORE_POWER) -> ConfusionNetwork:
    """Align every hypothesis with the best one, and add up what each has in the place of each word.

    Case, punctuation and the form of a number make no alternative. A word's own confidence caps its probability.

    Args:
        hypotheses: As `Row.hypotheses` gives them.
        power: As for `hypothesis_shares`.

    >>> fold([Hypothesis("call all leg", 0.36), Hypothesis("call a leg", 0.04)], power=0.5).bins
    (Bin(start=5, end=8, prob=0.75, alternatives=(Alternative(text='a', prob=0.25),)),)
    """
    best = hypotheses[0]
    if len(hypotheses) == 1 and not best.words:
        return ConfusionNetwork(best.text)
    shares = hypothesis_shares(hypotheses, power)
    del shares[best.text]
    try:
        words = _core.word_spans(best.text, _core.NORMALISED)
        paths, _, lengths = _core.align_words((best.text,) * len(shares), tuple(shares), _core.SPOKEN, 1)
    except _core.BadLine:
        raise InputError(
            f"A hypothesis has over {_core.MAX_CHARACTERS:,} characters.\nSplit the recording into shorter rows."
        ) from None
    votes: defaultdict[Span, dict[str, Alternative]] = defaultdict(dict)
    edits, path_start = paths.decode(), 0
    for (text, share), length in zip(shares.items(), memoryview(lengths).cast("i"), strict=True):
        for span, other_words in _differences(words, text, edits[path_start : path_start + length]):
            spelling, prob = votes[span].get(other_words.lower(), (other_words, 0.0))
            votes[span][other_words.lower()] = Alternative(spelling, prob + share)
        path_start += length
    confidences = dict(_confidences(words, best.words))
    bins = []
    for span in sorted(votes.keys() | confidences.keys()):
        alternatives = sorted(votes[span].values(), key=lambda alternative: -alternative.prob)
        agreement = max(1 - sum(alternative.prob for alternative in alternatives), 0.0)
        bins.append(Bin(*span, min(agreement, confidences.get(span, 1.0)), tuple(alternatives)))
    return ConfusionNetwork(best.text, tuple(bins))


def _differences(best_words: Sequence[Span], text: str, path: str) -> Iterator[tuple[Span, str]]:
    """The words and gaps of the best hypothesis at which `text` differs, each with what `text` has there."""
    words = _core.word_spans(text, _core.NORMALISED)
    best_index = index = 0
    for step in _STEP.findall(path):
        if step[0] == "=":
            best_index += len(step)
            index += len(step)
        elif step[0] == "~":
            best_index += 1 + step.count("r")
            index += 1 + step.count("h")
        elif step == "D":
            yield best_words[best_index], ""
            best_index += 1
        else:
            other_words = text[words[index][0] : words[index + len(step) - 1][1]]
            index += len(step)
            if "S" in step:
                yield best_words[best_index], other_words
                best_index += 1
            else:
                gap = best_words[best_index - 1][1] if best_index else 0
                yield (gap, gap), other_words


def _confidences(spans: Sequence[Span], words: Sequence[Word]) -> Iterator[tuple[Span, float]]:
    """The recogniser's confidence in each word that it doubts. Its own words may be longer or shorter than ours."""
    doubted = sorted(
        (word.start, word.end, word.confidence) for word in words if word.confidence is not None and word.confidence < 1
    )
    index = 0
    for start, end in spans:
        while index < len(doubted) and doubted[index][1] <= start:
            index += 1
        if index < len(doubted) and doubted[index][0] < end:
            yield (start, end), doubted[index][2]
