"""The labels that both training and scoring read from a row."""

import unicodedata

import msgspec

from arnlu.records import Label, Row


class _Intent(msgspec.Struct):
    intent: Label


class _Transcript(msgspec.Struct):
    text: str


def intent_of(row: Row) -> Label:
    """The row's label. Compare labels by `str`, since one file's 7 is another's "7"."""
    given = row.fields.get("intent")
    label = given if type(given) is str else row.parse(_Intent).intent
    if not str(label).strip():
        raise row.error('"intent" is empty.', "Label the row or leave it out.")
    return label


def transcript_of(row: Row) -> str:
    return row.parse(_Transcript).text


def as_text(scalar: str | float | None) -> str | None:
    """A label's `value` or `role` as a string: 2 is "2", and True is "true". A blank one is None."""
    if scalar is None:
        return None
    return (scalar.strip() if isinstance(scalar, str) else msgspec.json.encode(scalar).decode()) or None


def label_key(label: str) -> str:
    """Equal for spellings of one label: those that differ only in case, surrounding space or Unicode form."""
    return unicodedata.normalize("NFC", label.strip().casefold())


class LabelSpellings(dict[str, str]):
    """Maps each spelling of a label to the first one that was looked up."""

    def __init__(self) -> None:
        self._first_by_key: dict[str, str] = {}

    def __missing__(self, label: str) -> str:
        self[label] = self._first_by_key.setdefault(label_key(label), label)
        return self[label]
