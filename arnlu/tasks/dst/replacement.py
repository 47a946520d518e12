"""Swaps names and times consistently through a dialogue, so that the tracker learns to copy and not to recall."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from arnlu.records import MADE_FROM_ASR, Record, Row, with_fields
from arnlu.records.dialogues import CLOCK_TIME, DONT_CARE, State, count_values, in_dialogues, slot_kinds, state_of
from arnlu.tasks.dst.values import values_to_draw
from arnlu.values.lists import Lists

_TEXTS = "agent", "text", "asr"
_COPIED_SHARE = 0.6  # a slot whose values are said word for word less often than this has a notation of its own
_INVENTED_SHARE = 0.3


def mentions(text: str, value: str) -> bool:
    """Whether lower-cased `text` has `value` as whole words."""
    value, offset = value.lower(), -1
    while (offset := text.find(value, offset + 1)) >= 0:
        if not (text[offset - 1 : offset].isalnum() or text[offset + len(value) : offset + len(value) + 1].isalnum()):
            return True
    return False


class _Dialogue:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows, self.states = rows, list(map(state_of, rows))
        self._texts = [
            {name: text.lower() for name in _TEXTS if (text := row.fields.get(name)) is not None} for row in rows
        ]
        self.slots: dict[str, list[str]] = {}  # of each value
        self._first_turn: dict[str, int] = {}
        for turn, state in enumerate(self.states):
            for slot, value in state.items():
                if value != DONT_CARE and slot not in self.slots.setdefault(value, []):
                    self.slots[value].append(slot)
                    self._first_turn.setdefault(value, turn)

    @property
    def has_asr(self) -> bool:
        return any("asr" in turn for turn in self._texts)

    def is_said(self, value: str) -> bool:
        turns = self._texts[: self._first_turn[value] + 1]
        return any(mentions(text, value) for turn in turns[::-1] for text in turn.values())

    def is_misheard(self, value: str) -> bool:
        """If so, the recogniser's words would still point at the old value."""
        pairs = ((turn["text"], turn["asr"]) for turn in self._texts if "text" in turn and "asr" in turn)
        return any(mentions(said, value) and not mentions(heard, value) for said, heard in pairs)

    def other_times(self) -> list[str]:
        """Those that are said and that no label has in any notation, such as the times of a train that is offered."""
        labelled = {_on_the_dial(time) for value in self.slots for time in CLOCK_TIME.findall(value)}
        said = (time for turn in self._texts for text in turn.values() for time in CLOCK_TIME.findall(text))
        return [time for time in dict.fromkeys(said) if _on_the_dial(time) not in labelled]

    def rewritten(self, swaps: Mapping[str, str]) -> Iterator[Row]:
        # Values that stay are matched too, the longest first, so "cambridge" is left alone in "cambridge lodge".
        lowered = {value.lower(): new for value, new in swaps.items()}
        known = sorted({**self.slots, **swaps}, key=len, reverse=True)
        pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, known))})(?![^\W_])", re.IGNORECASE)

        def swapped(text: str) -> str:
            return pattern.sub(lambda found: lowered.get(found[0].lower(), found[0]), text)

        for row, state in zip(self.rows, self.states, strict=True):
            texts: Record = {name: swapped(text) for name in _TEXTS if (text := row.fields.get(name))}
            if nbest := row.fields.get("nbest"):
                texts |= {"nbest": list(map(swapped, nbest)), "asr_scores": row.fields.get("asr_scores")}
            if texts.get("asr") == row.fields.get("asr"):  # the words' offsets still hold
                texts["asr_words"] = row.fields.get("asr_words")
            new: State = {slot: lowered.get(value.lower(), value) for slot, value in state.items()}
            changes = {**dict.fromkeys(MADE_FROM_ASR), **texts, "state": new, "entities": None}
            yield row._replace(fields=with_fields(row.fields, changes))


def replace_values(rows: Sequence[Row], share: float, path: str | None, lists: Lists, random: Random) -> list[Row]:
    """The rows with about `share` of their open values and times swapped. See `values_to_draw` for the lists."""
    turn_indices = in_dialogues(rows)
    dialogues = [_Dialogue([rows[index] for index in indices]) for indices in turn_indices]
    counts = count_values(state for dialogue in dialogues for state in dialogue.states)
    listed = values_to_draw(path, lists, counts)
    said = [{value for value in dialogue.slots if dialogue.is_said(value)} for dialogue in dialogues]
    pools = _value_pools(dialogues, said, counts)
    replaces_times = any(CLOCK_TIME.fullmatch(value) for pool in pools.values() for value in pool)
    words = sorted({word for pool in pools.values() for value in pool for word in value.split() if word.isalpha()})

    def draw(value: str, slots: Sequence[str], twelve_hour: bool, may_invent: bool) -> str:
        if choices := next((listed[slot] for slot in slots if slot in listed), None):
            return random.choice(choices)
        if CLOCK_TIME.fullmatch(value):
            return _clock_time(random, twelve_hour)
        if may_invent and words and random.random() < _INVENTED_SHARE:
            return " ".join(_spliced(random, words) if word.isalpha() else word for word in value.split())
        return random.choice(pools[slots[0]])

    result = list(rows)
    for indices, dialogue, copied in zip(turn_indices, dialogues, said, strict=True):
        twelve_hour = random.random() < 0.5
        swaps: dict[str, str] = {}
        swappable = {
            value: slots
            for value, slots in dialogue.slots.items()
            if value in copied and all(slot in pools or slot in listed for slot in slots)
        }
        if replaces_times:  # or a tracker would take up any time that is written as the labels' are
            swappable |= {time: [] for time in dialogue.other_times()}
        for value, slots in swappable.items():
            if random.random() < share and not dialogue.is_misheard(value):
                # In a recogniser's text, a strange word is more often its mistake than a new value.
                new = draw(value, slots, twelve_hour, may_invent=not dialogue.has_asr)
                if new not in dialogue.slots and new not in swaps.values():
                    swaps[value] = new
        if swaps:
            for index, row in zip(indices, dialogue.rewritten(swaps), strict=True):
                result[index] = row
    return result


def _value_pools(
    dialogues: Sequence[_Dialogue], said: Sequence[set[str]], counts: Mapping[str, Counter[str]]
) -> dict[str, list[str]]:
    """The values of each slot that is open-ended, and whose values are mostly said word for word."""
    seen, copied = Counter[str](), Counter[str]()
    for dialogue, said_values in zip(dialogues, said, strict=True):
        for value, slots in dialogue.slots.items():
            seen.update(slots)
            if value in said_values:
                copied.update(slots)
    kinds = slot_kinds(counts)
    return {
        slot: sorted(value for value in values if value != DONT_CARE)
        for slot, values in counts.items()
        if kinds[slot] != "categorical" and copied[slot] >= _COPIED_SHARE * seen[slot]
    }


def _on_the_dial(time: str) -> tuple[int, str]:
    hour, _, rest = time.partition(":")
    return int(hour) % 12, rest[:2]


def _clock_time(random: Random, twelve_hour: bool) -> str:
    hour = random.randrange(24)
    minute = random.choice([random.randrange(60), random.randrange(0, 60, 15)])
    if not twelve_hour:
        return f"{hour:02}:{minute:02}"
    first_hour = random.choice([0, 12]) if hour < 12 else 12  # "0:30 am" is written too
    return f"{hour % 12 or first_hour}:{minute:02} {'am' if hour < 12 else 'pm'}"


def _spliced(random: Random, words: Sequence[str]) -> str:
    """A word that nobody has seen, but that looks like a name: the start of one and the end of another."""
    first, second = random.choices(words, k=2)
    return first[: (len(first) + 1) // 2] + second[len(second) // 2 :]
