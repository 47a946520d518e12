"""Joint goal accuracy, overall and by turn, and slot F1."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from arnlu.evaluation.metrics.bootstrap import ScoreName, Values, share
from arnlu.records import Row
from arnlu.records.dialogues import State, TurnId, WrittenState, as_state, check_turns, slot_kinds, state_of
from arnlu.records.labels import LabelSpellings

_DIGITS = {word: str(digit) for digit, word in enumerate("one two three four five six seven eight nine".split(), 1)}  # noqa: SIM905


class _States(msgspec.Struct):
    state: WrittenState | None = None
    state_given_true_previous: WrittenState | None = None


class _Predicted(msgspec.Struct):
    prediction: _States
    turn: int | None = None


class StateScorer:
    headline = "jga"
    normalisation = "State values are compared in lower case, with one to nine as digits."
    normalise = False

    def __init__(self) -> None:
        self.spellings = LabelSpellings()

    def checked(self, rows: Iterable[Row]) -> Iterator[Row]:
        """A file may hold part of a dialogue, but a gap or a repeat within that part would skew the scores."""
        dialogues = defaultdict(list)
        for row in rows:
            if row.fields.get("dialogue") is not None:
                identity = {name: row.fields[name] for name in ("id", "dialogue", "turn") if name in row.fields}
                dialogues[str(identity["dialogue"])].append(Row(identity, row.file, row.number))
            yield row
        for name, turns in dialogues.items():
            if len(turns) > 1:
                numbered = sorted(((row.parse(TurnId).turn, row) for row in turns), key=itemgetter(0))
                check_turns(name, numbered, numbered[0][0])

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> dict[Hashable, float]:
        gold = self._compared(state_of(row))
        given = row._replace(
            fields={"id": row.fields.get("id"), "turn": row.fields.get("turn"), "prediction": prediction or {}}
        )
        parsed = given.parse(_Predicted)
        predicted, given_true_previous = parsed.prediction.state, parsed.prediction.state_given_true_previous
        guess = None if predicted is None else self._compared(as_state(predicted))
        counts: dict[Hashable, float] = {("turns", parsed.turn, ""): 1, ("right", parsed.turn, ""): guess == gold}
        if given_true_previous is not None:
            counts["right given true previous", None, ""] = self._compared(as_state(given_true_previous)) == gold
        counts |= {("gold", slot, value): 1 for slot, value in gold.items()}
        for slot, value in (guess or {}).items():
            counts["guessed", slot, ""] = 1
            counts["hits", slot, ""] = gold.get(slot) == value
        return counts

    def is_right(self, counts: Mapping[Any, float]) -> bool:
        return any(count for (kind, _, _), count in counts.items() if kind == "right")

    def scores(self, totals: Mapping[tuple[str, Any, str], Values]) -> dict[ScoreName, Values]:
        zero = np.zeros_like(next(iter(totals.values())))
        sums: defaultdict[str, defaultdict[Any, Values]] = defaultdict(lambda: defaultdict(lambda: zero))
        values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (kind, slot_or_turn, value), total in totals.items():
            sums[kind][slot_or_turn] = sums[kind][slot_or_turn] + total
            if kind == "gold":
                values[slot_or_turn][value] = round(total[0])

        turns = sum(sums["turns"].values(), zero)
        scores: dict[ScoreName, Values] = {"jga": share(sum(sums["right"].values(), zero), turns)}
        if "right given true previous" in sums:
            scores["jga_true_previous"] = share(sums["right given true previous"][None], turns)
        slots = sorted(sums["gold"].keys() | sums["guessed"].keys())
        hits = {slot: sums["hits"][slot] for slot in slots}
        seen = {slot: sums["gold"][slot] + sums["guessed"][slot] for slot in slots}
        scores["slot_f1"] = share(2 * sum(hits.values(), zero), sum(seen.values(), zero))
        f1 = {slot: share(2 * hits[slot], seen[slot]) for slot in slots}
        kinds = slot_kinds(values)
        for kind in sorted(set(kinds.values())):
            slot_f1s = np.stack([f1[slot] for slot in kinds if kinds[slot] == kind])
            # As for intents, a slot that a resample lacks keeps its F1 from the whole data.
            scores[f"{kind}_f1"] = np.where(np.isnan(slot_f1s), slot_f1s[:, :1], slot_f1s).mean(0)
        for slot in slots:
            scores |= {(slot, "slot_f1"): f1[slot], (slot, "mentions"): sums["gold"][slot]}
        for turn in sorted(sums["turns"].keys() - {None}):
            scores[turn, "jga"] = share(sums["right"][turn], sums["turns"][turn])
            scores[turn, "mentions"] = sums["turns"][turn]
        return scores

    def _compared(self, state: State) -> State:
        state = {self.spellings[slot]: value for slot, value in state.items()}
        if not self.normalise:
            return state
        return {
            slot: "|".join(sorted({_DIGITS.get(option, option) for option in value.lower().split("|")}))
            for slot, value in state.items()
        }
