"""Folds a recogniser's hypotheses into a word confusion network: the best text, with alternatives for its words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from arnlu import _core
from arnlu.errors import InputError
from arnlu.records.hypotheses import Hypothesis

Span = tuple[int, int]

# Scores are too sure of the first hypothesis. This power makes the words that were said likeliest in DSTC2's lists.
SCORE_POWER = 0.7
_LEAST_SCORE = 1e-4  # beside the highest. Files round small scores to 0
_LONGEST_PHRASE = 3  # words of the best hypothesis
# One word of the best hypothesis with the insertions beside it, or insertions alone. See `WordAlignments` for the rest.
_STEP = re.compile("=+|~h*r*|I*SI*|D|I+")
MARKER = re.compile(r"<\s*(\w+)\s*>")
"""What a recogniser writes for no word of its own, such as <unk>."""


class Edit(NamedTuple):
    """What another hypothesis has in the place of a word of the best one, or in a gap (`start == end`)."""

    start: int
    end: int
    words: str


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


class Arc(NamedTuple):
    """A phrase that other hypotheses have in the place of whole words of the best one: "playlist" for "pay list"."""

    start: int
    end: int  # equal to `start` only if the best hypothesis has no words
    words: str
    prob: float


class ConfusionNetwork(NamedTuple):
    text: str  # the best hypothesis
    bins: tuple[Bin, ...] = ()  # in the order of the text. A word that has none is not in doubt
    arcs: tuple[Arc, ...] = ()  # the same alternatives, with those of neighbouring words kept together


def hypothesis_shares(hypotheses: Sequence[Hypothesis], power: float = SCORE_POWER) -> dict[str, float]:
    """Each distinct hypothesis's probability, the best one's first. They add up to 1.

    Args:
        hypotheses: The best first. If one has no score, or all are 0, each is weighed by 1 / rank.
        power: What the scores are raised to. Under 1, it gives the later hypotheses more weight.

    >>> hypothesis_shares([Hypothesis("yes", 0.4), Hypothesis("yet", 0.2), Hypothesis("yes", 0.2)], power=1)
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

    >>> fold([Hypothesis("call all leg", 0.375), Hypothesis("call a leg", 0.125)], power=1).bins
    (Bin(start=5, end=8, prob=0.75, alternatives=(Alternative(text='a', prob=0.25),)),)
    """
    best = hypotheses[0]
    if len(hypotheses) == 1 and not best.words:
        return ConfusionNetwork(best.text)
    shares = hypothesis_shares(hypotheses, power)
    del shares[best.text]
    votes: defaultdict[Span, dict[str, Alternative]] = defaultdict(dict)
    phrase_shares: defaultdict[Edit, float] = defaultdict(float)
    for share, edits in zip(shares.values(), differences(best.text, tuple(shares)), strict=True):
        for phrase in phrases(best.text, edits):
            phrase_shares[phrase] += share
        for start, end, words in edits:
            spelling, prob = votes[start, end].get(words.lower(), (words, 0.0))
            votes[start, end][words.lower()] = Alternative(spelling, prob + share)
    confidences = dict(_confidences(best)) if best.words else {}
    bins = []
    for span in sorted(votes.keys() | confidences.keys()):
        alternatives = sorted(votes[span].values(), key=lambda alternative: -alternative.prob)
        agreement = max(1 - sum(alternative.prob for alternative in alternatives), 0.0)
        bins.append(Bin(*span, min(agreement, confidences.get(span, 1.0)), tuple(alternatives)))
    return ConfusionNetwork(best.text, tuple(bins), _arcs(best.text, phrase_shares))


def differences(best: str, others: tuple[str, ...]) -> list[list[Edit]]:
    """For each of the other texts, the edits that turn `best` into it, in order."""
    try:
        words = _word_spans(best)
        paths, _, lengths = _core.align_words((best,) * len(others), others, _core.SPOKEN, 1)
    except _core.BadLine:
        raise InputError(
            f"A hypothesis has over {_core.MAX_CHARACTERS:,} characters.\nSplit the recording into shorter rows."
        ) from None
    bounds = pairwise(accumulate(memoryview(lengths).cast("i"), initial=0))
    return [
        list(_edits(words, text, paths[start:end].decode())) for text, (start, end) in zip(others, bounds, strict=True)
    ]


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The text with edits that are in order and do not overlap.

    >>> edited("call oh leg", [Edit(0, 0, "please"), Edit(5, 7, "Oleg"), Edit(8, 11, "")])
    'please call Oleg'
    """
    parts, previous_end = [], 0
    for start, end, words in edits:
        kept = text[previous_end:start]
        if start == end and not _is_unspaced(words[0]):
            words = f" {words}" if start else f"{words} "
        parts += [kept if words else kept.rstrip(), words]
        previous_end = end
    return "".join([*parts, text[previous_end:]]).strip()


def phrases(best: str, edits: Sequence[Edit]) -> list[Edit]:
    """One hypothesis's edits, with those of a few neighbouring words joined."""
    runs: list[list[Edit]] = []
    for edit in edits:
        last = runs[-1][-1] if runs and len(runs[-1]) < _LONGEST_PHRASE else None
        if last and last.start < last.end and not best[last.end : edit.start].strip():
            runs[-1].append(edit)
        else:
            runs.append([edit])
    return [run[0] if len(run) == 1 else _joined(best, run) for run in runs]


def _joined(best: str, run: Sequence[Edit]) -> Edit:
    offset, end = run[0].start, run[-1].end
    words = edited(best[offset:end], (Edit(start - offset, stop - offset, text) for start, stop, text in run))
    return Edit(offset, end, words)


def _arcs(best: str, phrase_shares: Mapping[Edit, float]) -> tuple[Arc, ...]:
    """Inserted words take in the word beside them, so that there are offsets to point at."""
    words = _word_spans(best) if any(start == end for start, end, _ in phrase_shares) else []
    word_at_gap = {0: words[0], **{end: (start, end) for start, end in words}} if words else {}
    arcs: dict[tuple[int, int, str], Arc] = {}
    for (start, end, text), prob in phrase_shares.items():
        if start == end and start in word_at_gap:
            gap = start
            start, end = word_at_gap[gap]
            inner_gap = end - start if gap else 0
            text = edited(best[start:end], [Edit(inner_gap, inner_gap, text)])
        known = arcs.get(key := (start, end, text.lower()))
        arcs[key] = known._replace(prob=known.prob + prob) if known else Arc(start, end, text, prob)
    return tuple(arcs.values())


def _word_spans(text: str) -> list[Span]:
    """The aligner's words. A marker keeps its brackets."""
    spans = _core.word_spans(text, _core.NORMALISED)
    if "<" not in text:
        return spans
    marks = {mark.span(1): mark.span() for mark in MARKER.finditer(text)}
    return [marks.get(span, span) for span in spans]


def _is_unspaced(character: str) -> bool:
    return not character.isascii() and len(_core.word_spans(character * 2, _core.BARE)) == 2


def _edits(best_words: Sequence[Span], text: str, path: str) -> Iterator[Edit]:
    words = _word_spans(text)
    best_index = index = 0
    for step in _STEP.findall(path):
        if step[0] == "=":
            best_index += len(step)
            index += len(step)
        elif step[0] == "~":
            best_index += 1 + step.count("r")
            index += 1 + step.count("h")
        elif step == "D":
            yield Edit(*best_words[best_index], "")
            best_index += 1
        else:
            other_words = text[words[index][0] : words[index + len(step) - 1][1]]
            index += len(step)
            if "S" in step:
                yield Edit(*best_words[best_index], other_words)
                best_index += 1
            else:
                gap = best_words[best_index - 1][1] if best_index else 0
                yield Edit(gap, gap, other_words)


def _confidences(best: Hypothesis) -> Iterator[tuple[Span, float]]:
    """The recogniser's confidence in each word that it doubts. Its own words may be longer or shorter than ours."""
    stated = ((word.start, word.end, word.confidence) for word in best.words if word.confidence is not None)
    doubted = sorted(word for word in stated if word[2] < 1)
    index = 0
    for start, end in _word_spans(best.text):
        while index < len(doubted) and doubted[index][1] <= start:
            index += 1
        if index < len(doubted) and doubted[index][0] < end:
            yield (start, end), doubted[index][2]
