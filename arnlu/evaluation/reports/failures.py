"""The rows that a model gets right on gold text and wrong on ASR text, and the confusions in them."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import groupby

import msgspec
import numpy as np

from arnlu.alignment.mentions import Mention
from arnlu.evaluation.evaluate import Trial
from arnlu.evaluation.metrics.score import Scoreboard
from arnlu.evaluation.reports.excerpts import Piece, aligned_words, clipped, excerpts
from arnlu.records import Record

_CONFUSIONS = 25
_EXAMPLES = 30


class Confusion(msgspec.Struct, frozen=True):
    gold: str  # empty for an insertion
    asr: str
    flips: int  # rows that have it, and went from right to wrong
    rows: int  # rows that have it, and are right on gold text


class Example(msgspec.Struct, frozen=True):
    name: str
    gold: list[Piece]  # with the entities that were predicted on it
    asr: list[Piece]
    on_gold: str  # the other parts of the prediction that differ
    on_asr: str


class Failures(msgspec.Struct, frozen=True):
    right_on_gold: int
    flipped: int
    confusions: list[Confusion]
    examples: list[Example]


def find_failures(board: Scoreboard, pairs: Sequence[tuple[Trial, Trial]], *, sequential: bool) -> Failures:
    """In a dialogue, a turn counts only if the turn before it was right on ASR text: else the fault is older."""

    @lru_cache(maxsize=1 << 16)
    def headlines(counts: frozenset[tuple[Hashable, float]]) -> tuple[bool, ...]:
        scores = board.scores({key: np.array([float(count)]) for key, count in counts})  # type: ignore[misc]
        return tuple(not scores[name][0] < 1 for name in board.headlines)  # NaN is nothing to find, and nothing found

    def verdicts(trial: Trial) -> tuple[bool, ...]:
        return headlines(frozenset(trial.counts.items()))

    def turn_of(trial: Trial, back: int = 0) -> tuple[str, int]:
        return str(trial.row.fields["dialogue"]), trial.row.fields["turn"] - back

    spoilt = {turn_of(asr) for _, asr in pairs if not all(verdicts(asr))} if sequential else set()
    seen, flips = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    right, flipped = 0, []
    for gold, asr in pairs:
        if not any(verdicts(gold)) or (sequential and turn_of(asr, 1) in spoilt):
            continue
        own = set() if asr.row.asr_failed else _confusions(gold.row.fields["text"], asr.row.fields["asr"])
        right += 1
        seen.update(own)
        if any(before and not after for before, after in zip(verdicts(gold), verdicts(asr), strict=True)):
            flips.update(own)
            flipped.append((gold, asr))
    worst = sorted(flips, key=lambda pair: (-flips[pair], seen[pair], pair))[:_CONFUSIONS]
    shown = sorted(random.Random(0).sample(range(len(flipped)), min(_EXAMPLES, len(flipped))))
    confusions = [Confusion(*pair, flips[pair], seen[pair]) for pair in worst]
    return Failures(right, len(flipped), confusions, [_example(*flipped[place]) for place in shown])


def _confusions(gold: str, asr: str) -> set[tuple[str, str]]:
    """Each run of errors, as the phrase that was said and the one that was heard."""
    runs = (
        list(run) for is_right, run in groupby(aligned_words(gold, asr), lambda word: word.edit == "=") if not is_right
    )
    return {
        (clipped(" ".join(filter(None, said)).lower(), 80), clipped(" ".join(filter(None, heard)).lower(), 80))
        for said, heard in (([word.reference for word in run], [word.hypothesis for word in run]) for run in runs)
    }


def _example(gold: Trial, asr: Trial) -> Example:
    mentions = [
        [Mention(each["start"], each["end"], str(each["label"])) for each in trial.prediction.get("entities", ())]
        for trial in (gold, asr)
    ]
    first, second = _answers(gold.prediction), _answers(asr.prediction)
    differing = [name for name in first | second if first.get(name) != second.get(name)]
    on_gold, on_asr = (
        clipped("; ".join(f"{name}: {own.get(name, '(unset)')}" for name in differing)) for own in (first, second)
    )
    name = clipped(str(asr.row.fields.get("id", f"line {asr.row.number}")), 80)
    return Example(name, *excerpts((gold.row.fields["text"], asr.row.model_input()), mentions), on_gold, on_asr)


def _answers(prediction: Record) -> Record:
    intent = {"intent": prediction["intent"]} if "intent" in prediction else {}
    return {**intent, **prediction.get("state", {})}
