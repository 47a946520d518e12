"""Finds each recogniser's transcript of the same utterance."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from arnlu.errors import InputError
from arnlu.records import MADE_FROM_ASR, Label, Row

_MADE_BY_RECOGNISER = ("asr", *MADE_FROM_ASR)
_TRANSFERRED = ("asr_entities", "dropped")


class _Fields(msgspec.Struct, gc=False):
    id: Label | None = None
    text: str | None = None
    asr: str | None = None


class Utterance(NamedTuple):
    name: str
    labelled: Row | None  # the first file's row that has the gold text
    transcribed: list[Row | None]  # by recogniser; one with an `asr_error` counts

    @property
    def is_complete(self) -> bool:
        return self.labelled is not None and None not in self.transcribed

    def as_heard_by(self, recogniser: int) -> Row:
        """The same labels for every recogniser, with this one's transcript."""
        labelled, transcribed = self.labelled, self.transcribed[recogniser]
        assert labelled is not None
        if transcribed is labelled:
            return labelled
        fields = {name: value for name, value in labelled.fields.items() if name not in _MADE_BY_RECOGNISER}
        if transcribed is None:
            return labelled._replace(fields=fields | {"asr_error": "no transcript"})
        has_same_labels = transcribed.fields.get("entities") == fields.get("entities")
        for name in _MADE_BY_RECOGNISER:
            if name in transcribed.fields and (has_same_labels or name not in _TRANSFERRED):
                fields[name] = transcribed.fields[name]
        return transcribed._replace(fields=fields)


def recogniser_names(files: Mapping[str, Sequence[Row]]) -> list[str]:
    """The files that have any transcript. Another has only gold text."""
    return [name for name, rows in files.items() if any(map(_is_transcribed, rows))]


def _is_transcribed(row: Row) -> bool:
    return row.fields.get("asr") is not None or row.asr_failed


def pair(files: Mapping[str, Sequence[Row]], recognisers: Sequence[str]) -> tuple[list[Utterance], bool]:
    """Every utterance that any file has, and whether they were paired by id.

    Files that share no id are paired by position, if they have the same gold texts in the same order.
    """
    parsed = [[row.parse(_Fields) for row in rows] for rows in files.values()]
    ids = [{str(fields.id) for fields in found if fields.id is not None} for found in parsed]
    is_by_id = all(ids[0] & others for others in ids[1:])
    if not is_by_id:
        first_texts, *other_texts = ([fields.text for fields in found] for found in parsed)
        if any(texts != first_texts for texts in other_texts):
            raise InputError(
                f"The rows of {' and '.join(files)} cannot be paired: they share no id, and their gold texts differ.\n"
                'Give each utterance the same "id" in every file.'
            )
    utterances: dict[str, Utterance] = {}
    for (file, rows), found in zip(files.items(), parsed, strict=True):
        lines: dict[str, int] = {}
        for position, (row, fields) in enumerate(zip(rows, found, strict=True), 1):
            if is_by_id and fields.id is None:
                raise row.missing('"id"')
            name = str(fields.id) if is_by_id else f"row {position}"
            if lines.setdefault(name, row.number) != row.number:
                raise row.error(
                    f"line {lines[name]} has the same id.", "Rows are paired by id, so each must be unique."
                )
            utterance = utterances.get(name) or Utterance(name, None, [None] * len(recognisers))
            if fields.text is not None:
                if utterance.labelled is None:
                    utterance = Utterance(name, row, utterance.transcribed)
                elif utterance.labelled.fields["text"] != fields.text:
                    cause = f'its "text" differs from that of {utterance.labelled.place()}.'
                    raise row.error(cause, 'Recognisers are compared on one gold text. Keep "text" in one file only.')
            if _is_transcribed(row):
                utterance.transcribed[recognisers.index(file)] = row
            utterances[name] = utterance
    return list(utterances.values()), is_by_id
