"""Simulates the rest of a recogniser's list, given what was said and its best hypothesis, real or simulated.

As in real lists, the hypotheses are combinations of a few edits. The recogniser hesitates most where it is wrong, and
the words that were said are then among its guesses only some of the time.
"""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

from arnlu.alignment.confusion import MARKER, Edit, differences, edited, fold, phrases
from arnlu.records import Record, Row, with_fields
from arnlu.records.hypotheses import Hypothesis
from arnlu.simulation.simulator import Simulator

_SCORE_DIGITS = 4
_MISHEARINGS = 3  # of each of the two transcripts, as a source of edits
_COMBINED_EDITS = 6
_VARIED_CHARACTERS = 10_000  # the hypotheses of a longer text differ only in this many, since aligning is quadratic
# With these, an alternative of a given score is right about as often as in DSTC2's training lists.
_TRUTH_PROB = 0.3  # that the right words for an error are considered at all
_TRUTH_COST = 2.0  # an edit's mean cost, as log odds against the best hypothesis
_COST_AT_ERROR = 2.5
_COST_ELSEWHERE = 5.0

# Training meets rows as every kind of recogniser gives them.
_LISTED_SHARE = 0.5
_TRAINING_SIZES = 3, 5, 10, 10
_UNSCORED_SHARE = 0.3  # of the lists
_CONFIDENCES_SHARE = 0.1  # likewise: only the words' confidences are left of these
_HIDDEN_SHARE = 0.2  # of real lists


class _Guess(NamedTuple):
    cost: float
    edits: tuple[Edit, ...]


def simulate_lists(
    simulator: Simulator, said: Sequence[str], heard: Sequence[str], size: int, draw: random.Random
) -> Iterator[Record]:
    """For each pair of transcripts, the fields `nbest` and `asr_scores` of a list of up to `size` hypotheses."""
    heads = [[text[: 2 * _VARIED_CHARACTERS] for text in texts] for texts in (said, heard)]
    sources = [[MARKER.sub("", text) for text in texts] for texts in heads]
    mishearings = [simulator.mishear(texts, draw.getrandbits(63)) for texts in sources for _ in range(_MISHEARINGS)]
    for best, truth, head, *others in zip(heard, *heads, *mishearings, strict=True):
        texts = [text.lower() if head.islower() else text for text in (truth, *others)]  # or case would give it away
        guesses = _guesses(_priced_edits(head, texts, draw), size)
        costs = {best: 0.0}
        for cost, edits in guesses:
            if len(costs) < size:
                costs.setdefault(edited(best, edits), cost)
        odds = [math.exp(-cost) for cost in costs.values()]
        total = sum(odds)
        yield {"nbest": list(costs)[1:], "asr_scores": [round(odd / total, _SCORE_DIGITS) for odd in odds]}


def vary_lists(rows: Sequence[Row], simulator: Simulator, draw: random.Random) -> list[Row]:
    """The training rows as one epoch reads them, one for one.

    Some pairs that have no list get one. Some real lists are hidden, so that a model does as well without.
    """
    varied = list(rows)
    chosen = []
    for index, row in enumerate(rows):
        if row.fields.get("nbest"):
            if draw.random() < _HIDDEN_SHARE:
                varied[index] = row._replace(fields=with_fields(row.fields, {"nbest": None, "asr_scores": None}))
        elif row.is_paired() and draw.random() < _LISTED_SHARE:
            chosen.append(index)
    said, heard = ([rows[index].fields[name] for index in chosen] for name in ("text", "asr"))
    for index, fields in zip(chosen, simulate_lists(simulator, said, heard, max(_TRAINING_SIZES), draw), strict=True):
        row = rows[index]
        varied[index] = row._replace(fields=with_fields(row.fields, _part_of_list(row.fields["asr"], fields, draw)))
    return varied


def _part_of_list(best: str, fields: Record, draw: random.Random) -> Record:
    size, kind = draw.choice(_TRAINING_SIZES), draw.random()
    nbest, scores = fields["nbest"][: size - 1], fields["asr_scores"][:size]
    if kind >= _CONFIDENCES_SHARE:
        return {"nbest": nbest, "asr_scores": None if kind < _CONFIDENCES_SHARE + _UNSCORED_SHARE else scores}
    bins = fold(list(map(Hypothesis, [best, *nbest], scores))).bins
    return {
        "asr_words": [{"start": start, "end": end, "confidence": prob} for start, end, prob, _ in bins if end > start]
    }


def _priced_edits(best: str, texts: Sequence[str], draw: random.Random) -> list[_Guess]:
    """The first of the texts is what was said. The cheapest edit comes first."""
    corrections, *slips = (phrases(best, edits) for edits in differences(best, tuple(texts)))
    is_wrong = bytearray(len(best) + 1)
    for start, end, _ in corrections:
        is_wrong[start : end + 1] = b"\1" * (end + 1 - start)
    mean_costs = {edit: _COST_AT_ERROR if is_wrong[edit.start] else _COST_ELSEWHERE for edit in chain(*slips)}
    for edit in corrections:
        if draw.random() < _TRUTH_PROB:
            mean_costs[edit] = _TRUTH_COST
        else:
            mean_costs.pop(edit, None)
    priced = (_Guess(draw.gammavariate(2, mean / 2), (edit,)) for edit, mean in mean_costs.items())
    return sorted(guess for guess in priced if guess.edits[0].end <= _VARIED_CHARACTERS)


def _guesses(singles: Sequence[_Guess], size: int) -> list[_Guess]:
    """Single edits, and pairs of the cheapest that are apart. The cheapest guess comes first."""
    guesses = list(singles[:size])
    for first, second in combinations(singles[:_COMBINED_EDITS], 2):
        earlier, later = sorted(first.edits + second.edits)
        if earlier.end < later.start:
            guesses.append(_Guess(first.cost + second.cost, (earlier, later)))
    return sorted(guesses)
