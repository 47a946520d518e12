"""The labels that both training and scoring read from a row."""

import msgspec

from arnlu.records import Label, Row


class _Intent(msgspec.Struct):
    intent: Label


class _Transcript(msgspec.Struct):
    text: str


def intent_of(row: Row) -> Label:
    """The row's label. Compare labels by `str`, since one file's 7 is another's "7"."""
    label = row.parse(_Intent).intent
    if not str(label).strip():
        raise row.error('"intent" is empty.', "Label the row or leave it out.")
    return label


def transcript_of(row: Row) -> str:
    return row.parse(_Transcript).text
