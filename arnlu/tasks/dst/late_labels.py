"""Moves a label that was given late to the turn that shows its value.

Annotators often add a name a turn or two after it was last said. A tracker cannot read it by then. Taught at that turn,
it learns to invent names; taught nothing at the turn before, it learns to leave them unset for good.
"""

from collections.abc import Collection, Sequence

from arnlu.records.dialogues import count_values, slot_kinds
from arnlu.tasks.dst.replacement import mentions
from arnlu.tasks.dst.shown import LabelledTurn, Transition, user_shows

_MOST_TURNS_BACK = 2
_SHORTEST_PART = 4  # letters, which leaves out "the"


def with_timely_labels(dialogues: Sequence[Sequence[LabelledTurn]]) -> list[list[LabelledTurn]]:
    """Only slots with many values are touched, since a value of any other may be meant without being said."""
    kinds = slot_kinds(count_values(turn.labels.after for dialogue in dialogues for turn in dialogue))
    open_slots = {slot for slot, kind in kinds.items() if kind == "open"}
    return [_retimed(list(dialogue), open_slots) for dialogue in dialogues]


def _retimed(turns: list[LabelledTurn], open_slots: Collection[str]) -> list[LabelledTurn]:
    for index, turn in enumerate(turns):
        before, after = turn.labels
        for slot, value in after.items():
            if slot not in open_slots or value in before.values() or turn.asr.clip or _shows(turn, value):
                continue
            said = max((earlier for earlier in range(index) if _says(turns[earlier], value)), default=None)
            if said is None:  # so it is given here, in other words
                continue
            turns[index] = _with_label(turns[index], slot, value, is_held=True)
            is_free = all(slot not in other.labels.after for other in turns[said:index])
            if is_free and index - said <= _MOST_TURNS_BACK:
                for earlier in range(said, index):
                    turns[earlier] = _with_label(turns[earlier], slot, value, is_held=earlier > said)
    return turns


def _says(turn: LabelledTurn, value: str) -> bool:
    return mentions(turn.gold.said.lower(), value)


def _shows(turn: LabelledTurn, value: str) -> bool:
    """A name's first word is enough, as "the acorn" is for "acorn guest house"."""
    first_word = value.split()[0]
    return _says(turn, first_word if len(first_word) >= _SHORTEST_PART else value) or user_shows(turn.gold, value)


def _with_label(turn: LabelledTurn, slot: str, value: str, *, is_held: bool) -> LabelledTurn:
    before, after = turn.labels
    return turn._replace(labels=Transition(before | {slot: value} if is_held else before, after | {slot: value}))
