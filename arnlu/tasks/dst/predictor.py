"""Tracks dialogues turn by turn, each from its own predicted state."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from arnlu.records import Record, Row
from arnlu.records.dialogues import State, in_dialogues, state_of
from arnlu.tasks.dst.codec import Codec, Entries, Exchange, TurnInput
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.turns import exchanges
from arnlu.tasks.predictor import Postprocess
from arnlu.tasks.runtime import NetworkPredictor, Runtime
from arnlu.tasks.settings import Weight, checked_setting

_BATCH_TOKENS = 6000

Write = Callable[[Sequence[TurnInput], float], list[Entries]]
"""The network's search: each input's entries, less those whose odds are under the given least."""


class Turn(NamedTuple):
    row: Row
    before: State
    exchange: Exchange


class StatePredictor(NetworkPredictor):
    predicts = ("state",)
    adjustable = ("least_odds",)
    sequential = True

    def __init__(self, runtime: Runtime, settings: Record, schema: Record, codec: Codec, write: Write) -> None:
        super().__init__(runtime, settings, schema)
        self._codec, self._write = codec, write
        self.turn_settings = msgspec.convert(settings, DstSettings)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.predict_through(_unchanged, rows, labelled=False)

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        return self.predict_through(_unchanged, rows, labelled=True)

    def predict_through(self, postprocess: Postprocess, rows: Sequence[Row], *, labelled: bool) -> list[Record]:
        """All the dialogues advance together, so each turn's batches are full."""
        dialogues = sorted(in_dialogues(rows), key=len, reverse=True)
        exchange_at: dict[int, Exchange] = {}
        for indices in dialogues:
            dialogue = [rows[index] for index in indices]
            exchange_at.update(zip(indices, exchanges(dialogue, self.turn_settings), strict=True))
        predictions: dict[int, Record] = {}
        for turn in range(len(dialogues[0]) if dialogues else 0):
            while len(dialogues[-1]) <= turn:
                dialogues.pop()
            turns, helped_turns = [], []
            for indices in dialogues:
                row, exchange = rows[indices[turn]], exchange_at[indices[turn]]
                turns.append(Turn(row, predictions[indices[turn - 1]]["state"] if turn else {}, exchange))
                if labelled:
                    helped_turns.append(Turn(row, state_of(rows[indices[turn - 1]]) if turn else {}, exchange))
            answers = self.advance(postprocess, turns + helped_turns)
            for answer, helped in zip(answers, answers[len(turns) :], strict=False):
                answer["state_given_true_previous"] = helped["state"]
            predictions.update(zip((indices[turn] for indices in dialogues), answers, strict=False))
        return [predictions[index] for index in range(len(rows))]

    def advance(self, postprocess: Postprocess, turns: Sequence[Turn]) -> list[Record]:
        """The prediction after each turn, from the state before it. Turns that read alike are decoded once."""
        inputs = [self._codec.turn_input(turn.before, turn.exchange) for turn in turns]
        distinct = list(dict.fromkeys(inputs))
        results = self.runtime.map_batched(self._entries, distinct, TurnInput.size, _BATCH_TOKENS)
        entries = dict(zip(distinct, results, strict=True))
        states = (
            self._codec.state(turn.before, entries[given], turn.exchange.said)
            for turn, given in zip(turns, inputs, strict=True)
        )
        return postprocess([turn.row for turn in turns], [{"state": state} for state in states])

    def knows(self, label: str) -> bool:
        return label in self.schema["slots"]

    def adjust(self, key: str, value: Any) -> None:
        if key == "least_odds":
            self.settings[key] = checked_setting(key, value, Weight)
        else:
            super().adjust(key, value)

    def _entries(self, runtime: Runtime, inputs: Sequence[TurnInput]) -> list[Entries]:
        # A whole state's entry is no change, and a spelled slot is not chosen in one step.
        has_odds = self.settings["output"] == "changes" and self.settings["slot_tokens"]
        return self._write(inputs, self.settings["least_odds"] if has_odds else 0.0)


def _unchanged(rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
    return predictions
