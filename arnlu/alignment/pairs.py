"""Gold and ASR text in batches of JSON lines, which the core reads without the GIL.

The core only accepts or refuses a line. One that it refuses is read again here, to say why.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import msgspec

from arnlu import _core
from arnlu.records import Label, Record, Row, Source, in_chunks, parse_line, read_rows
from arnlu.records.files import BLOCK_BYTES, Block, FilePath, display_name, read_blocks

Result = TypeVar("Result")

_ROWS_A_BATCH = 512


class _OptionalFields(msgspec.Struct, gc=False, kw_only=True, omit_defaults=True):
    text: str | None = None  # if given, it must be what the offsets point at
    value: str | int | float | bool | None = None  # what the words stand for
    role: Label | None = None  # the entity's part in the request


class Entity(_OptionalFields):
    start: int
    end: int
    label: Label

    def carried_fields(self) -> Record:
        """The fields that a transferred entity keeps: `label`, and `value` and `role` where there are any."""
        fields = {"label": self.label, "value": self.value, "role": self.role}
        return {name: field for name, field in fields.items() if field is not None}


class _TimedWord(msgspec.Struct, gc=False):
    start: int
    end: int
    time: tuple[float, float] | None = None


class Pair(msgspec.Struct, gc=False, omit_defaults=True):
    text: str
    asr: str
    entities: list[Entity] | None = None
    asr_words: list[_TimedWord] | None = None


class Batch(NamedTuple):
    """Lines of a file, or records from Python and the JSON of their pairs."""

    block: Block
    file: str
    rows: list[Row]

    def feed(self, reader: Callable[[bytes], Result]) -> Result:
        """Give the lines to a function of the core, and explain the one that it refuses, if any."""
        try:
            return reader(self.block.data)
        except _core.BadLine as bad:
            index, reason = bad.args
        if self.rows:
            row = self.rows[index]
        else:
            row = parse_line(self.block.data.split(b"\n")[index], self.file, self.block.first_line + index)
        checked_pair(row)
        raise row.error(f"the row cannot be read: {reason}.")


def checked_pair(row: Row) -> Pair:
    pair = row.parse(Pair)
    row.transcripts()
    check_length(row, "text", pair.text)
    check_length(row, "asr", pair.asr)
    check_offsets(row, pair.entities or (), "text", pair.text)
    return pair


def check_length(row: Row, field: str, text: str) -> None:
    if len(text) > _core.MAX_CHARACTERS:
        cause = f'"{field}" has {len(text):,} characters, and the limit is {_core.MAX_CHARACTERS:,}.'
        raise row.error(cause, "Split the recording into shorter rows.")


def check_offsets(
    row: Row, entities: Iterable[Entity], field: str, text: str, kind: str = "entity", first: int = 0
) -> None:
    """Refuses an entity that lies outside `text`, the row's `field`, or that quotes other words than it points at."""
    for index, entity in enumerate(entities, first):
        remedy = 'Offsets count characters from 0, and "end" is exclusive.'
        if entity.end > len(text):
            cause = f'{kind} {index} ends at {entity.end}, but "{field}" has {len(text)} characters.'
        elif not 0 <= entity.start < entity.end:
            cause = f"{kind} {index} starts at {entity.start} and ends at {entity.end}."
        elif entity.text is not None and entity.text != (found := text[entity.start : entity.end]):
            cause = f'{kind} {index} is {entity.text[:80]!r}, but its offsets point at {found[:80]!r} in "{field}".'
            remedy += " An emoji is one character, though JavaScript and UTF-8 count it as several."
        else:
            continue
        raise row.error(cause, remedy)


def file_batches(path: FilePath, size: int = BLOCK_BYTES) -> Iterator[Batch]:
    return (Batch(block, display_name(path), []) for block in read_blocks(path, size))


def read_batches(source: Source) -> Iterator[Batch]:
    if isinstance(source, str | os.PathLike):
        return file_batches(source)
    return map(batch_of, in_chunks(read_rows(source), _ROWS_A_BATCH))


def label_name(json: bytes) -> str:
    return str(msgspec.json.decode(json))


def batch_of(rows: list[Row]) -> Batch:
    try:
        lines = msgspec.json.Encoder().encode_lines(msgspec.convert([row.fields for row in rows], list[Pair]))
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        for row in rows:
            checked_pair(row)
        raise rows[0].error(f"this row or one soon after it has a label that is not valid text: {error}.") from None
    return Batch(Block(1, lines), "", rows)
