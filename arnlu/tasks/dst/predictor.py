"""Tracks dialogues turn by turn, each from its own predicted state."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from arnlu.records import Record, Row
from arnlu.records.dialogues import State, in_dialogues, state_of
from arnlu.tasks.dst.codec import Codec, Exchange, TurnInput
from arnlu.tasks.dst.grammar import Decoded
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.turns import check_length, exchanges
from arnlu.tasks.predictor import Postprocess
from arnlu.tasks.runtime import Floats, NetworkPredictor, Runtime
from arnlu.tasks.settings import Weight, checked_setting

_BATCH_TOKENS = 6000

_MOST_CLIPS_AT_ONCE = 1024  # their sounds are held until the steps have read them

TURN_READING = "turn_reading"
"""The key of a raw prediction that holds a `TurnReading`. Users never see it."""
BELIEF = "belief"
"""The key under which a step leaves a `Belief` for the next turn. Users never see it."""

Write = Callable[[Runtime, Sequence[TurnInput], float], list[tuple[Decoded, Floats | None]]]
"""The network's search: each input's entries, less those whose odds are under the given least; and its sounds."""


class Belief(NamedTuple):
    """A state, and the probability that each of the model's slots is right in it, whether set or not."""

    state: State
    slot_probs: list[float]


class Turn(NamedTuple):
    row: Row
    before: State
    exchange: Exchange
    belief: Belief | None = None  # None if `before` is certain


class TurnReading(NamedTuple):
    """What the network made of a turn, for the step that works out its confidence."""

    turn: Turn
    decoded: Decoded
    sounds: Floats | None  # of the user's audio, as (sounds, dim)


class StatePredictor(NetworkPredictor):
    predicts = ("state",)
    adjustable = ("least_odds",)
    sequential = True

    def __init__(self, runtime: Runtime, settings: Record, schema: Record, codec: Codec, write: Write) -> None:
        super().__init__(runtime, settings, schema)
        self._codec, self._write = codec, write
        self.turn_settings = msgspec.convert(settings, DstSettings)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.predict_through(_states_alone, rows, labelled=False)

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        return self.predict_through(_states_alone, rows, labelled=True)

    def predict_through(self, postprocess: Postprocess, rows: Sequence[Row], *, labelled: bool) -> list[Record]:
        """All the dialogues advance together, so each turn's batches are full."""
        dialogues = sorted(in_dialogues(rows), key=len, reverse=True)
        exchange_at: dict[int, Exchange] = {}
        for indices in dialogues:
            dialogue = [rows[index] for index in indices]
            exchange_at.update(zip(indices, exchanges(dialogue, self.turn_settings), strict=True))
        predictions: dict[int, Record] = {}
        beliefs: dict[int, Belief | None] = {}  # by each dialogue's first row
        for turn in range(len(dialogues[0]) if dialogues else 0):
            while len(dialogues[-1]) <= turn:
                dialogues.pop()
            turns, helped_turns = [], []
            for indices in dialogues:
                row, exchange = rows[indices[turn]], exchange_at[indices[turn]]
                before = predictions[indices[turn - 1]]["state"] if turn else {}
                turns.append(Turn(row, before, exchange, beliefs.get(indices[0])))
                if labelled:
                    helped_turns.append(Turn(row, state_of(rows[indices[turn - 1]]) if turn else {}, exchange))
            answers = self._advance_in_parts(postprocess, turns, helped_turns)
            for indices, answer in zip(dialogues, answers, strict=True):
                beliefs[indices[0]] = answer.pop(BELIEF, None)
                predictions[indices[turn]] = answer
        return [predictions[index] for index in range(len(rows))]

    def _advance_in_parts(self, postprocess: Postprocess, turns: list[Turn], helped_turns: list[Turn]) -> list[Record]:
        """`helped_turns` are none, or the same turns from their true previous states."""
        size = _MOST_CLIPS_AT_ONCE if turns[0].exchange.clip else len(turns)
        answers = []
        for start in range(0, len(turns), size):
            part = turns[start : start + size]
            both = self.advance(postprocess, part + helped_turns[start : start + size])
            for answer, helped in zip(both, both[len(part) :], strict=False):
                answer["state_given_true_previous"] = helped["state"]
            answers += both[: len(part)]
        return answers

    def advance(self, postprocess: Postprocess, turns: Sequence[Turn]) -> list[Record]:
        """The prediction after each turn, from the state before it. Turns that read alike are decoded once."""
        inputs = [self._codec.turn_input(turn.before, turn.exchange) for turn in turns]
        for turn, given in zip(turns, inputs, strict=True):
            check_length(turn.row, given)
        distinct = list(dict.fromkeys(inputs))
        results = self.runtime.map_batched(self.decode, distinct, TurnInput.size, _BATCH_TOKENS)
        written = dict(zip(distinct, results, strict=True))
        predictions: list[Record] = []
        for turn, given in zip(turns, inputs, strict=True):
            reading = TurnReading(turn, *written[given])
            state = self._codec.state(turn.before, reading.decoded.entries, turn.exchange.said)
            predictions.append({"state": state, TURN_READING: reading})
        return postprocess([turn.row for turn in turns], predictions)

    def knows(self, label: str) -> bool:
        return label in self.schema["slots"]

    def kept_text(self) -> list[str]:
        count = sum(map(len, self.schema["slots"].values()))
        statements = [
            f"`arnlu.json` has every value that a slot had in the training states, however rare: {count:,} in all. "
            "Names, addresses and numbers among them can be read there."
        ]
        if words := self.schema.get("words"):
            statements.append(f"`arnlu.json` has all {len(words):,} words of the training transcripts, sorted.")
        if self.schema.get("snap"):
            statements.append("`arnlu.json` has the lists of values that it was given, whole.")
        return statements

    def adjust(self, key: str, value: Any) -> None:
        if key == "least_odds":
            self.settings[key] = checked_setting(key, value, Weight)
        else:
            super().adjust(key, value)

    def decode(self, runtime: Runtime, inputs: Sequence[TurnInput]) -> list[tuple[Decoded, Floats | None]]:
        # A whole state's entry is no change, and a spelled slot is not chosen in one step.
        has_odds = self.settings["output"] == "changes" and self.settings["slot_tokens"]
        return self._write(runtime, inputs, self.settings["least_odds"] if has_odds else 0.0)


def _states_alone(rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
    return [{"state": prediction["state"]} for prediction in predictions]
