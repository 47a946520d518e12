"""The lists that a user gives a model: the file that `snap` names, and the `catalogue` of training rows."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from arnlu.errors import InputError, SettingsError, unknown_name
from arnlu.records import Record, Row
from arnlu.records.dialogues import is_unset
from arnlu.records.labels import label_key
from arnlu.values.lists import Lists, lists_in_row, read_lists


class GivenLists(NamedTuple):
    snap: Lists = {}  # noqa: RUF012 (never changed)
    catalogue: Lists = {}  # noqa: RUF012

    def merged(self) -> Lists:
        """For a label that both have, the file takes the place of the rows' list."""
        return self.catalogue | self.snap


def read_setting_lists(path: str | Path | None) -> Lists:
    if not path:
        return {}
    try:
        lists = read_lists(path)
    except InputError as error:
        raise SettingsError(str(error)) from None
    if not lists:
        raise SettingsError(f"{path} has no entries.")
    return lists


def catalogue_of(rows: Iterable[Row]) -> Lists:
    """The `catalogue` of all the rows as one, with no entry twice."""
    merged: Lists = {}
    for row in rows:
        for label, entries in lists_in_row(row, "catalogue").items():
            merged.setdefault(label, []).extend(entries)
    return {label: list(dict.fromkeys(entries)) for label, entries in merged.items()}


def known_labels(schema: Record) -> tuple[list[str], str]:
    """What a model's values belong to, and the word for one of those."""
    return (list(schema["slots"]), "slot") if "slots" in schema else (list(schema.get("types", ())), "entity label")


def by_known_label(lists: Lists, labels: Collection[str], kind: str, origin: str | None) -> Lists:
    """With the labels as the model spells them. Another label is refused in the name of `origin`, or else left out."""
    spelling_of = {label_key(label): label for label in labels}
    known: Lists = {}
    for given, entries in lists.items():
        label = given if given is None or given in labels else spelling_of.get(label_key(given))
        if given is not None and label is None:
            if origin:
                raise SettingsError(f"{origin}: {unknown_name(kind, given, labels)}")
            continue
        if kind == "slot":  # "none" and its like stand for no value
            entries = [entry for entry in entries if not (isinstance(entry, str) and is_unset(entry))]
        known.setdefault(label, []).extend(entries)
    return known
