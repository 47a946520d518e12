"""MultiWOZ and SpokenWOZ, as published."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from arnlu.formats.base import Format, Options, in_audio_folder, read_json, record
from arnlu.records import Record, Row
from arnlu.records.dialogues import DONT_CARE, State, is_unset
from arnlu.records.files import display_name

_DONT_CARE = re.compile(r"do ?n['o]?t ?care")


def woz_state(entries: Iterable[tuple[str, str]]) -> State:
    """One spelling for the releases' `hotel-day`, `hotel-bookday` and `hotel-book day`, and for "don't care"."""
    state = {}
    for slot, value in entries:
        if not is_unset(value):
            name = re.sub(r"-book ?", "-", slot.strip().lower()).replace(" ", "")
            state[name] = DONT_CARE if _DONT_CARE.fullmatch(value.strip().lower()) else value.strip()
    return state


def turn_row(where: Row, dialogue: str, turn: int, **fields: object) -> Row:
    dialogue = dialogue.removesuffix(".json")
    return record(where, id=f"{dialogue}-{turn}", dialogue=dialogue, turn=turn, **fields)


class _Word(msgspec.Struct, rename="pascal"):
    begin_time: float  # milliseconds
    end_time: float


class _Domain(msgspec.Struct):
    book: Record = {}
    semi: Record = {}


class _Entry(msgspec.Struct):
    text: str
    metadata: dict[str, _Domain] = {}
    words: list[_Word] = []


class _Log(msgspec.Struct):
    log: list[_Entry]


class _Values(msgspec.Struct):
    slot_values: dict[str, list[str]] = {}


class _Frame(msgspec.Struct):
    state: _Values | None = None


class _Utterance(msgspec.Struct):
    utterance: str
    frames: list[_Frame] = []


class _Framed(msgspec.Struct):
    """Version 2.2's layout."""

    dialogue_id: str
    turns: list[_Utterance]


def _turns(log: list[_Entry], options: Options) -> Iterator[tuple[_Entry | None, _Entry, State]]:
    """The agent's turn before, the user's, and the state, which is on the agent's turn after."""
    options.notes["last turns with no state after them, left out"] += len(log) % 2
    for agent, user, reply in zip([None, *log[1::2]], log[::2], log[1::2], strict=False):
        entries = (
            (f"{name}-{slot}", str(value[0] if isinstance(value, list) else value))
            for name, domain in reply.metadata.items()
            for slot, value in (domain.book | domain.semi).items()
            if slot != "booked" and value not in (None, [])
        )
        yield agent, user, woz_state(entries)


def read_multiwoz(path: str, options: Options) -> Iterator[Row]:
    where = Row({}, display_name(path), 1)
    corpus: dict[str, _Log] | list[_Framed] = read_json(path, options, dict[str, _Log] | list[_Framed], "MultiWOZ")  # type: ignore[arg-type]
    if isinstance(corpus, dict):
        for name, dialogue in corpus.items():
            for turn, (agent, user, state) in enumerate(_turns(dialogue.log, options)):
                yield turn_row(
                    where, name, turn, agent=agent.text.strip() if agent else "", text=user.text.strip(), state=state
                )
        return
    for framed in corpus:
        agents = ["", *(reply.utterance for reply in framed.turns[1::2])]
        for turn, (prompt, user_turn) in enumerate(zip(agents, framed.turns[::2], strict=False)):
            slots = (item for frame in user_turn.frames if frame.state for item in frame.state.slot_values.items())
            state = woz_state((slot, spellings[0]) for slot, spellings in slots if spellings)
            yield turn_row(where, framed.dialogue_id, turn, agent=prompt, text=user_turn.utterance, state=state)


def read_spokenwoz(path: str, options: Options) -> Iterator[Row]:
    """Its transcripts are a recogniser's, so they go in `asr`."""
    where = Row({}, display_name(path), 1)
    for name, dialogue in read_json(path, options, dict[str, _Log], "SpokenWOZ").items():
        recording = in_audio_folder(f"{name}.wav", options) or f"{name}.wav"

        def segment(entry: _Entry | None, channel: int, recording: str = recording) -> Record | None:
            if entry is None:
                return None
            times = [time / 1000 for word in entry.words for time in (word.begin_time, word.end_time)] or [0]
            return {"path": recording, "start": min(times), "end": max(times), "channel": channel}

        for turn, (agent, user, state) in enumerate(_turns(dialogue.log, options)):
            texts = {"agent": agent.text if agent else "", "asr": user.text}
            yield turn_row(
                where, name, turn, **texts, audio=segment(user, 0), agent_audio=segment(agent, 1), state=state
            )


MULTIWOZ = Format(read_multiwoz, ("data.json", "dialogues_*.json"))
SPOKENWOZ = Format(read_spokenwoz, ("data.json",))
