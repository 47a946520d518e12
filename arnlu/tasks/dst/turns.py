"""Rows as what a tracker reads and learns from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from arnlu.alignment.words import plain_words
from arnlu.audio.clips import clip_of
from arnlu.records import Row
from arnlu.records.dialogues import State, in_dialogues, state_of
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.inputs import training_streams

MAX_TURN_CHARACTERS = 5000  # attention over the input is quadratic


class Step(NamedTuple):
    """Where a row or a method has one transcript, it fills both streams."""

    gold: Exchange
    asr: Exchange
    before: State
    after: State


class _Prompted(msgspec.Struct, gc=False):
    agent: str | None = None


def next_exchange(last: Exchange | None, row: Row, settings: DstSettings) -> Exchange:
    agent, user = row.parse(_Prompted).agent or "", "" if row.listens else row.model_input()
    if (size := len(agent) + len(user)) > MAX_TURN_CHARACTERS:
        cause = f"the agent's and the user's turn have {size:,} characters, and the limit is {MAX_TURN_CHARACTERS:,}."
        raise row.error(cause, "Split them into shorter turns.")
    earlier = (*last.earlier, last.agent, last.user)[-settings.history :] if last and settings.history else ()
    if not row.listens:
        return Exchange(earlier, agent, user)
    if row.fields.get("agent_audio") is not None and (settings.agent == "audio" or not agent):
        return Exchange(earlier, "", "", clip_of(row, "agent_audio", "audio"))
    return Exchange(earlier, agent, "", clip_of(row, "audio"))


def exchanges(dialogue: Sequence[Row], settings: DstSettings) -> Iterator[Exchange]:
    last = None
    for row in dialogue:
        yield (last := next_exchange(last, row, settings))


def read_steps(rows: Sequence[Row], settings: DstSettings) -> list[Step]:
    """One for each row, in the rows' order."""
    steps: dict[int, Step] = {}
    for indices in in_dialogues(rows):
        dialogue = [rows[index] for index in indices]
        gold, asr = zip(*(training_streams(row, settings.streams) for row in dialogue), strict=True)
        said, heard = exchanges(list(map(_as_written, gold)), settings), exchanges(asr, settings)
        states = list(map(state_of, dialogue))
        steps.update(zip(indices, map(Step, said, heard, [{}, *states], states), strict=True))
    return [steps[index] for index in range(len(rows))]


def _as_written(row: Row) -> Row:
    """The gold stream of a model that listens is any transcript that the row has, and failing that the audio."""
    if row.listens and row.fields.get("text") is not None:
        return row.reading("gold")
    return row.reading("asr") if row.listens and row.fields.get("asr") is not None else row


def transcript(step: Step) -> str | None:
    """What is said in a step's clip, if all of that is known."""
    clip, written = step.asr.clip, step.gold
    if clip is None or written.clip:
        return None
    if len(clip.segments) == 1:
        return plain_words(written.user)
    return plain_words(f"{written.agent} {written.user}") if written.agent else None
