"""The dialogue fields of a row: whose turn it is, and the state after it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Literal

import msgspec

from arnlu.records import Row

State = dict[str, str]
"""Only the slots that are set."""
SlotKind = Literal["categorical", "open", "time"]

DONT_CARE = "dontcare"
CLOCK_TIME = re.compile(r"\d{1,2}:\d\d(?: ?[ap]\.?m\.?)?", re.IGNORECASE)
_UNSET = {"", "none", "not mentioned"}
_MOST_CATEGORIES = 10
_USUAL_SHARE = 0.98  # of a slot's values; the rest may be slips in labelling

_Scalar = str | int | float | bool
WrittenState = dict[str, _Scalar | list[_Scalar] | None]


class TurnId(msgspec.Struct, gc=False):
    dialogue: str | int
    turn: Annotated[int, msgspec.Meta(ge=0)]


class _Labelled(msgspec.Struct, gc=False):
    state: WrittenState


def is_unset(value: str) -> bool:
    return value.strip().lower() in _UNSET


def as_state(written: WrittenState) -> State:
    """Numbers become text. A list is a set of alternatives, which is written as MultiWOZ writes it: a|b."""
    state = {}
    for slot, value in written.items():
        if not isinstance(value, str):
            value = _as_text(value)
        if not is_unset(value):
            state[slot] = value
    return state


def _as_text(value: _Scalar | list[_Scalar] | None) -> str:
    if value is None:
        return ""
    alternatives = value if isinstance(value, list) else [value]
    texts = {item if isinstance(item, str) else msgspec.json.encode(item).decode() for item in alternatives}
    return "|".join(sorted(text for text in texts if not is_unset(text)))


def state_of(row: Row) -> State:
    return as_state(row.parse(_Labelled).state)


def in_dialogues(rows: Sequence[Row]) -> list[list[int]]:
    """Each dialogue's rows by turn, as indices into `rows`. Turns count from 0, or from 1 if all dialogues' do."""
    dialogues: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for index, row in enumerate(rows):
        turn_id = row.parse(TurnId)
        dialogues[str(turn_id.dialogue)].append((turn_id.turn, index))
    first = min([1, *(turn for turns in dialogues.values() for turn, _ in turns)])
    for name, turns in dialogues.items():
        turns.sort()
        check_turns(name, [(turn, rows[index]) for turn, index in turns], first)
    return [[index for _, index in turns] for turns in dialogues.values()]


def check_turns(dialogue: str, turns: Sequence[tuple[int, Row]], first: int) -> None:
    """`turns` is sorted by number."""
    remedy = 'Give every user turn a row, and number them 0, 1, 2 and so on in "turn".'
    if turns[0][0] != first:
        raise turns[0][1].error(f'dialogue "{dialogue}" starts at turn {turns[0][0]}: turn {first} is missing.', remedy)
    for (before, earlier), (turn, row) in pairwise(turns):
        if turn == before:
            other = f"{'line' if earlier.file else 'row'} {earlier.number}"
            raise row.error(f'dialogue "{dialogue}" has turn {turn} twice: {other} is the other.', remedy)
        if turn > before + 1:
            raise row.error(
                f'dialogue "{dialogue}" goes from turn {before} to {turn}: turn {before + 1} is missing.', remedy
            )


def slot_kinds(values: Mapping[str, Counter[str]]) -> dict[str, SlotKind]:
    """From how often each slot has each value: mostly clock times, nearly always one of a few, or open."""
    kinds: dict[str, SlotKind] = {}
    for slot, counts in values.items():
        stated = Counter({value: count for value, count in counts.items() if value != DONT_CARE})
        if 2 * sum(count for value, count in stated.items() if CLOCK_TIME.fullmatch(value)) > stated.total():
            kinds[slot] = "time"
        else:
            usual = sum(count for _, count in stated.most_common(_MOST_CATEGORIES))
            kinds[slot] = "categorical" if usual >= _USUAL_SHARE * stated.total() else "open"
    return kinds


def count_values(states: Iterable[State]) -> dict[str, Counter[str]]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (slot, value), count in Counter(item for state in states for item in state.items()).items():
        counts[slot][value] = count
    return counts
