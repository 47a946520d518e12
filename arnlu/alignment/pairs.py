"""Gold and ASR text in batches that the core can read.

The usual row is decoded once, straight into a `Pair`. Only a batch that fails is read again, row by row, to say why.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from arnlu import _core
from arnlu.files import Block, display_name, read_blocks
from arnlu.records import Label, Row, Source, in_chunks, parse_line, read_rows

_ROWS_A_BATCH = 512


class Entity(msgspec.Struct, frozen=True, gc=False):
    start: int
    end: int
    label: Label


class Pair(msgspec.Struct, frozen=True, gc=False):
    text: str
    asr: str
    entities: tuple[Entity, ...] | None = None
    # What an earlier run of `align` wrote.
    asr_entities: object = msgspec.UNSET
    dropped: object = msgspec.UNSET


class Batch(NamedTuple):
    core: _core.Batch
    pairs: list[Pair]
    lines: list[bytes]  # of a file; empty for records from Python
    rows: list[Row]  # from Python; empty for a file


Labels = dict[Label, int]
"""Numbers the labels in order of appearance."""
BatchLoader = Callable[[Labels], Batch]

_decode = msgspec.json.Decoder(Pair).decode


def checked_pair(row: Row) -> Pair:
    pair = row.parse(Pair)
    for name, text in (("text", pair.text), ("asr", pair.asr)):
        if len(text) > _core.MAX_CHARACTERS:
            cause = f'"{name}" has {len(text):,} characters, and the limit is {_core.MAX_CHARACTERS:,}.'
            raise row.error(cause, "Split the recording into shorter rows.")
    for index, entity in enumerate(pair.entities or ()):
        if entity.end > len(pair.text):
            cause = f'entity {index} ends at {entity.end}, but "text" has {len(pair.text)} characters.'
        elif not 0 <= entity.start < entity.end:
            cause = f"entity {index} starts at {entity.start} and ends at {entity.end}."
        else:
            continue
        raise row.error(cause, 'Offsets count characters from 0, and "end" is exclusive.')
    return pair


def batch_loaders(source: Source) -> Iterator[BatchLoader]:
    """Reads `source`, and leaves the parsing of each batch to whichever thread calls its loader."""
    if isinstance(source, str | os.PathLike):
        return (partial(_load_block, block, display_name(source)) for block in read_blocks(source))
    return (partial(_load_rows, rows) for rows in in_chunks(read_rows(source), _ROWS_A_BATCH))


def _load_rows(rows: list[Row], labels: Labels) -> Batch:
    try:
        pairs = msgspec.convert([row.fields for row in rows], list[Pair])
        return Batch(_core.Batch(pairs, labels), pairs, [], rows)
    except (msgspec.ValidationError, _core.BadRow):
        for row in rows:
            checked_pair(row)
        raise


def _load_block(block: Block, file: str, labels: Labels) -> Batch:
    lines = list(filter(bytes.strip, block.lines))
    try:
        pairs = list(map(_decode, lines))
        return Batch(_core.Batch(pairs, labels), pairs, lines, [])
    except (msgspec.DecodeError, ValueError, RecursionError):
        # This pass can also succeed: where a key is repeated, only its last value has to be valid.
        numbered = enumerate(block.lines, block.first_line)
        pairs = [checked_pair(parse_line(line, file, number)) for number, line in numbered if line.strip()]
        return Batch(_core.Batch(pairs, labels), pairs, lines, [])
