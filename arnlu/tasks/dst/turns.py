"""Rows as what a tracker reads and learns from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from arnlu.dialogues import State, in_dialogues, state_of
from arnlu.records import Row
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.settings import DstSettings

MAX_TURN_CHARACTERS = 5000  # attention over the input is quadratic


class Step(NamedTuple):
    """Where a row or a method has one transcript, it fills both streams."""

    gold: Exchange
    asr: Exchange
    before: State
    after: State


class _Prompted(msgspec.Struct, gc=False):
    agent: str | None = None


def next_exchange(last: Exchange | None, row: Row, history: int) -> Exchange:
    agent, user = row.parse(_Prompted).agent or "", row.model_input()
    if (size := len(agent) + len(user)) > MAX_TURN_CHARACTERS:
        cause = f"the agent's and the user's turn have {size:,} characters, and the limit is {MAX_TURN_CHARACTERS:,}."
        raise row.error(cause, "Split them into shorter turns.")
    return Exchange((*last.earlier, last.agent, last.user)[-history:] if last and history else (), agent, user)


def exchanges(dialogue: Sequence[Row], history: int) -> Iterator[Exchange]:
    last = None
    for row in dialogue:
        yield (last := next_exchange(last, row, history))


def read_steps(rows: Sequence[Row], settings: DstSettings) -> list[Step]:
    """One for each row, in the rows' order."""
    steps: dict[int, Step] = {}
    for places in in_dialogues(rows):
        heard = [rows[place] for place in places]
        said = [
            row if row.fields.get("text") is None or settings.streams == "asr" else row.without_asr() for row in heard
        ]
        if settings.streams == "gold":
            for row in (heard := said):
                if row.fields.get("text") is None:
                    raise row.missing('"text"')
        states = list(map(state_of, heard))
        own = zip(
            exchanges(said, settings.history), exchanges(heard, settings.history), [{}, *states], states, strict=False
        )
        steps.update(zip(places, map(Step._make, own), strict=True))
    return [steps[place] for place in range(len(rows))]
