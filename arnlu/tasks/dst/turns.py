"""Rows as what a tracker reads and learns from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from arnlu.alignment.words import plain_words
from arnlu.audio.clips import clip_of
from arnlu.records import Row
from arnlu.records.dialogues import State, in_dialogues, state_of
from arnlu.records.hypotheses import Hypotheses, Hypothesis
from arnlu.tasks.dst.clock_times import with_clock_times
from arnlu.tasks.dst.codec import Exchange, TurnInput
from arnlu.tasks.dst.doubts import doubts_of
from arnlu.tasks.dst.late_labels import with_timely_labels
from arnlu.tasks.dst.replacement import mentions
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.shown import LabelledTurn, Transition, shown_transitions
from arnlu.tasks.inputs import training_streams

MAX_TURN_CHARACTERS = 5000  # attention over the input is quadratic
MAX_TURN_TOKENS = 4000  # with the state. A character that the model lacks takes up to twelve


class Step(NamedTuple):
    """Where a row or a method has one transcript, it fills both streams."""

    gold: Exchange
    asr: Exchange
    before: State
    after: State
    shown: Transition | None = None  # the two states as the ASR stream is taught them, if they differ from the labels
    previous: "Step | None" = None  # the turn before, if it set a value that this turn repeats


class _Prompted(msgspec.Struct, gc=False):
    agent: str | None = None


def next_exchange(last: Exchange | None, row: Row, settings: DstSettings) -> Exchange:
    agent, user = row.parse(_Prompted).agent or "", "" if row.listens else row.model_input()
    if (size := len(agent) + len(user)) > MAX_TURN_CHARACTERS:
        cause = f"the agent's and the user's turn have {size:,} characters, and the limit is {MAX_TURN_CHARACTERS:,}."
        raise row.error(cause, "Split them into shorter turns.")
    earlier = (*last.earlier, last.agent, last.user)[-settings.history :] if last and settings.history else ()
    if not row.listens:
        hypotheses = _hypotheses(row, settings)
        return Exchange(earlier, agent, hypotheses.text, None, doubts_of(hypotheses))
    if row.fields.get("agent_audio") is not None and (settings.agent == "audio" or not agent):
        return Exchange(earlier, "", "", clip_of(row, "agent_audio", "audio"))
    return Exchange(earlier, agent, "", clip_of(row, "audio"))


def check_length(row: Row, given: TurnInput) -> None:
    if (count := len(given.source)) > MAX_TURN_TOKENS:
        cause = f"the turn and its previous state make {count:,} tokens, and the limit is {MAX_TURN_TOKENS:,}."
        raise row.error(cause, "Split it into shorter turns. For a script that T5 lacks, train with mT5.")


def _hypotheses(row: Row, settings: DstSettings) -> Hypotheses:
    """With only the kinds of doubt that the tracker was trained on."""
    if settings.reads == "asr" or settings.streams == "gold":
        hypotheses = Hypotheses([Hypothesis(row.model_input())])
    else:
        hypotheses = row.hypotheses() if settings.reads == "nbest" else Hypotheses(row.hypotheses()[:1])
    return with_clock_times(hypotheses) if settings.clock_times else hypotheses


def exchanges(dialogue: Sequence[Row], settings: DstSettings) -> Iterator[Exchange]:
    last = None
    for row in dialogue:
        yield (last := next_exchange(last, row, settings))


def read_steps(rows: Sequence[Row], settings: DstSettings) -> list[Step]:
    """One for each row, in the rows' order."""
    turn_indices = in_dialogues(rows)
    dialogues = [_labelled_turns([rows[index] for index in indices], settings) for indices in turn_indices]
    if settings.shown_only:
        dialogues = with_timely_labels(dialogues)
    labels = [[turn.labels for turn in dialogue] for dialogue in dialogues]
    shown = shown_transitions(dialogues) if settings.shown_only else labels
    steps: dict[int, Step] = {}
    for indices, dialogue, transitions in zip(turn_indices, dialogues, shown, strict=True):
        last = None
        for index, turn, transition in zip(indices, dialogue, transitions, strict=True):
            step = Step(turn.gold, turn.asr, *turn.labels, None if transition == turn.labels else transition)
            steps[index] = step._replace(previous=last) if settings.own_states and _repeats(step, last) else step
            last = step
    return [steps[index] for index in range(len(rows))]


def _labelled_turns(dialogue: Sequence[Row], settings: DstSettings) -> list[LabelledTurn]:
    # Gold text tells what the ASR text has lost, even if no step reads it.
    streams = "either" if settings.shown_only and settings.streams == "asr" else settings.streams
    gold, asr = zip(*(training_streams(row, streams) for row in dialogue), strict=True)
    said, heard = exchanges(list(map(_as_written, gold)), settings), exchanges(asr, settings)
    states = list(map(state_of, dialogue))
    return list(map(LabelledTurn, said, heard, map(Transition, [{}, *states], states)))


def _repeats(step: Step, last: Step | None) -> bool:
    if last is None:
        return False
    text = f"{step.gold.agent}\n{step.gold.user}".lower()
    return any(last.before.get(slot) != value and mentions(text, value) for slot, value in last.after.items())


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
