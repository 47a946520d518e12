"""A user's lists of slot values: to draw from in training, or to snap predictions to."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from arnlu.alignment.mentions import word_spans
from arnlu.alignment.transfer import align
from arnlu.errors import SettingsError, unknown_name
from arnlu.records.dialogues import DONT_CARE, State, is_unset
from arnlu.tasks.base import read_setting_file


def read_values(path: str, slots: Collection[str]) -> dict[str, list[str]]:
    example = 'Write a JSON object such as {"city": ["Leeds", "York"]} in a .json file, or the same in TOML.'
    given = read_setting_file(Path(path), dict[str, list[str | int]], "lists of values", example)
    if unknown := [slot for slot in given if slot not in slots]:
        raise SettingsError(f"{path}: {unknown_name('slot', unknown[0], slots)}")
    lists = {slot: [value for value in map(str, own) if not is_unset(value)] for slot, own in given.items()}
    return {slot: own for slot, own in lists.items() if own}


class Snapper:
    """Moves a value to the listed one that label transfer would find in it. With none near, it stays as it is."""

    def __init__(self, lists: Mapping[str, Sequence[str]]) -> None:
        self._lists = lists
        self._snapped = lru_cache(maxsize=100_000)(self._nearest)

    def __call__(self, state: State) -> State:
        return {slot: self._snapped(slot, value) if slot in self._lists else value for slot, value in state.items()}

    def _nearest(self, slot: str, value: str) -> str:
        listed, words = self._lists[slot], word_spans(value)
        if value in listed or value == DONT_CARE or not words:
            return value
        pairs = (
            {"text": each, "asr": value, "entities": [{"start": 0, "end": len(each), "label": 0}]} for each in listed
        )
        # All of the value must be accounted for, or "north york" would become "york".
        whole = [
            (found["score"], -place)
            for place, row in enumerate(align(pairs, threads=1))
            for found in row["asr_entities"]
            if found["start"] <= words[0][0] and found["end"] >= words[-1][1]
        ]
        return listed[-max(whole)[1]] if whole else value
