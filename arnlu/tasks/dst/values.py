"""A user's lists of slot values: to draw from in training, or to snap predictions to."""

from collections.abc import Collection
from pathlib import Path

from arnlu.errors import SettingsError, unknown_name
from arnlu.records.dialogues import is_unset
from arnlu.tasks.settings import read_setting_file


def read_values(path: str, slots: Collection[str]) -> dict[str, list[str]]:
    example = 'Write a JSON object such as {"city": ["Leeds", "York"]} in a .json file, or the same in TOML.'
    given = read_setting_file(Path(path), dict[str, list[str | int]], "lists of values", example)
    if unknown := [slot for slot in given if slot not in slots]:
        raise SettingsError(f"{path}: {unknown_name('slot', unknown[0], slots)}")
    lists = {slot: [value for value in map(str, values) if not is_unset(value)] for slot, values in given.items()}
    return {slot: values for slot, values in lists.items() if values}
