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
from arnlu.records.scope import is_out_of_scope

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
    right = 0
    flipped = []
    for gold, asr in pairs:
        is_scored = gold.counts or not is_out_of_scope(gold.row)
        if not is_scored or not any(verdicts(gold)) or (sequential and turn_of(asr, 1) in spoilt):
            continue
        errors = set() if asr.row.asr_failed else _confusions(gold.row.fields["text"], asr.row.fields["asr"])
        right += 1
        seen.update(errors)
        if any(before and not after for before, after in zip(verdicts(gold), verdicts(asr), strict=True)):
            flips.update(errors)
            flipped.append((gold, asr))
    worst = sorted(flips, key=lambda pair: (-flips[pair], seen[pair], pair))[:_CONFUSIONS]
    shown = sorted(random.Random(0).sample(range(len(flipped)), min(_EXAMPLES, len(flipped))))
    confusions = [Confusion(*pair, flips[pair], seen[pair]) for pair in worst]
    return Failures(right, len(flipped), confusions, [_example(*flipped[index]) for index in shown])


def _confusions(gold: str, asr: str) -> set[tuple[str, str]]:
    """Each run of errors, as the phrase that was said and the one that was heard."""
    confusions = set()
    for is_right, run in groupby(aligned_words(gold, asr), lambda word: word.edit == "="):
        if not is_right:
            words = list(run)
            said = " ".join(word.reference for word in words if word.reference)
            heard = " ".join(word.hypothesis for word in words if word.hypothesis)
            confusions.add((clipped(said.lower(), 80), clipped(heard.lower(), 80)))
    return confusions


def _example(gold: Trial, asr: Trial) -> Example:
    on_gold, on_asr = _answers(gold.prediction), _answers(asr.prediction)
    differing = [name for name in on_gold | on_asr if on_gold.get(name) != on_asr.get(name)]

    def described(answers: Record) -> str:
        return clipped("; ".join(f"{name}: {answers.get(name, '(unset)')}" for name in differing))

    name = clipped(str(asr.row.fields.get("id", f"line {asr.row.number}")), 80)
    texts = gold.row.fields["text"], asr.row.model_input()
    gold_pieces, asr_pieces = excerpts(texts, [_mentions(gold.prediction), _mentions(asr.prediction)])
    return Example(name, gold_pieces, asr_pieces, described(on_gold), described(on_asr))


def _mentions(prediction: Record) -> list[Mention]:
    return [Mention(entity["start"], entity["end"], _caption(entity)) for entity in prediction.get("entities", ())]


def _caption(entity: Record) -> str:
    """The label, then any role, then the value if it is not the words themselves: "city (origin) = Oslo"."""
    caption = clipped(str(entity["label"]), 40)
    if role := entity.get("role"):
        caption += f" ({clipped(str(role), 40)})"
    if entity.get("value") not in (None, entity.get("text")):
        caption += f" = {clipped(str(entity['value']), 60)}"
    return caption


def _answers(prediction: Record) -> Record:
    intent = {"intent": prediction["intent"]} if "intent" in prediction else {}
    return {**intent, **prediction.get("state", {})}
