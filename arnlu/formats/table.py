"""CSV and TSV as records: which column is which field, and what a cell means."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any, Literal

import msgspec

from arnlu.audio.segments import FIELDS as AUDIO_FIELDS
from arnlu.errors import InputError
from arnlu.formats.base import Format, Options
from arnlu.formats.cells import Chunk, Headers, Table, header_key, read_cells, unguarded
from arnlu.formats.markup import from_brackets, has_spaced_markup, normalised
from arnlu.records import Record, Row, rows_of
from arnlu.records.files import display_name

CELL_TYPES = "cell_types"
"""The column by which a table that arnlu wrote reads back exactly. It names the cells that would be misread."""
CellType = Literal["text", "json"]
TAG_COLUMNS = "tokens", "tags"
"""What that writer adds for other trainers."""

JSON_FIELDS = frozenset(
    {"entities", "asr_entities", "dropped", "nbest", "asr_scores", "asr_words", "vocabulary", "corrections"}
    | {"state", "prediction"}
)
_TRANSCRIPTS = "text", "asr", "agent"
_ALIASES = {
    "text": ("transcript", "transcription", "utterance", "utt", "sentence", "gold", "reference"),
    "asr": ("hypothesis", "hyp", "asr_text"),
    "intent": ("label", "class", "category"),
    "id": ("utt_id", "utterance_id"),
    "dialogue": ("dialog", "dialogue_id", "dialog_id"),
    "turn": ("turn_id",),
    **dict.fromkeys(("group", "agent", "asr_error", *AUDIO_FIELDS, *sorted(JSON_FIELDS)), ()),
}
FIELD_OF_HEADER = {key: name for name, aliases in _ALIASES.items() for key in (name, *aliases)}
_VAGUE_ALIASES = "gold", "reference"  # as often a label or a ticket's number as a transcript
_IDENTIFIER = re.compile(r"(?=.*\d)[!-~]+")


def _expected_headers(options: Options) -> Headers:
    chosen = set(map(header_key, options.columns.values()))
    essential = {key for key, name in FIELD_OF_HEADER.items() if name in ("text", "asr", "audio")}
    if "text" in options.columns and not options.is_joining:
        description = f'"{options.columns["text"]}"'
        remedy = "After --column text=, give the header as the file spells it."
    else:
        description = "text, asr or audio"
        remedy = "Name the column with --column text=HEADER. If the table has no header, add one."
    return Headers(FIELD_OF_HEADER.keys() | chosen, essential | chosen, description, remedy, chosen)


def _match_fields(header: Sequence[str], options: Options, where: Row) -> dict[int, str]:
    """The record's field for each column that has one: the user's choice, else its own name, else an alias."""
    index_of = {header_key(title): index for index, title in enumerate(header) if title}
    fields = {}
    for name, title in options.columns.items():
        if header_key(title) in index_of:
            fields[index_of[header_key(title)]] = name
        elif options.is_joining:
            options.report_choice(f'Found no column "{title}" in {where.file}.')
        else:
            raise where.error(f'there is no column "{title}".', f"The columns: {', '.join(header)}.")
    for name, aliases in _ALIASES.items():
        if name in fields.values():
            continue
        keys = [name] if name in index_of else aliases
        matches = [index_of[key] for key in keys if key in index_of and index_of[key] not in fields]
        if len(matches) > 1:
            raise where.error(
                f'both "{header[matches[0]]}" and "{header[matches[1]]}" could be the {name}.',
                f"Choose with --column {name}=HEADER.",
            )
        fields |= dict.fromkeys(matches, name)
    return fields


def _check_text_alias(header: Sequence[str], fields: dict[int, str], sample: Chunk, where: Row) -> None:
    """Refuse a column that only an alias makes the text, if another column may as well be the text."""
    index = next((index for index, name in fields.items() if name == "text"), None)
    others = [title for index, title in enumerate(header) if title and index not in fields]
    if index is None or header_key(header[index]) == "text" or not others or CELL_TYPES in others:
        return
    values = [cell.strip() for cell in sample.columns[index] if cell.strip()]
    is_vague = header_key(header[index]) in _VAGUE_ALIASES and "asr" not in fields.values()
    if values and (is_vague or all(map(_IDENTIFIER.fullmatch, values))):
        raise where.error(
            f'it is not clear that the column "{header[index]}" is the text. It begins {values[0][:40]!r}.',
            f"Choose with --column text=HEADER. The columns: {', '.join(filter(None, header))}.",
        )


def _turn_number(cell: str) -> int:
    number = float(cell)  # spreadsheets also write 2.0 and 2.00E+00
    if not number.is_integer():
        raise ValueError(cell)
    return int(number)


class _TableReader:
    """What a cell means can depend on its whole column, so `survey` sees the rows before `rows` converts them."""

    def __init__(self, file: str, table: Table, sample: Chunk, options: Options) -> None:
        self._file = file
        self._table = table
        self._header = header = table.header
        self._options = options
        where = Row({}, file, table.header_line)
        fields = _match_fields(header, options, where)
        if "text" not in options.columns:
            _check_text_alias(header, fields, sample, where)
        if renamed := [
            f'"{header[index]}" as {name}' for index, name in fields.items() if header_key(header[index]) != name
        ]:
            options.report_choice(f"Read the column {', '.join(renamed)}.")

        self._names = [
            fields.get(index) or (f"{title} column" if title in fields.values() else title or f"column {index + 1}")
            for index, title in enumerate(header)
        ]
        self._index_of = {name: index for index, name in enumerate(self._names)}
        self._is_exported = CELL_TYPES in header
        self._has_offsets = "entities" in self._names or "asr_entities" in self._names
        self._may_have_markup = options.markup and "text" in self._names and "entities" not in self._names
        self._has_markup = False
        self._blank_columns = {name for name in _TRANSCRIPTS if name in self._names and not self._is_exported}

    def survey(self, chunk: Chunk) -> bool:
        """Whether enough has been seen: later rows could change nothing."""
        self._blank_columns = {
            name for name in self._blank_columns if not "".join(chunk.columns[self._index_of[name]]).strip()
        }
        if self._may_have_markup and not self._has_markup:
            texts = chunk.columns[self._index_of["text"]]
            if self._is_exported:
                texts = [
                    text for text, types in zip(texts, self._cell_types(chunk), strict=True) if "text" not in types
                ]
            self._has_markup = "[" in "".join(texts) and any(map(has_spaced_markup, texts))
        if self._blank_columns:
            return False
        return self._has_markup == self._may_have_markup or not self._table.has_brackets_ahead()

    def check_not_blank(self) -> None:
        inputs = [name for name in ("text", "asr", "audio") if name in self._names]
        if inputs and self._blank_columns.issuperset(inputs):
            raise InputError(
                f'{self._file}: the column "{self._header[self._index_of[inputs[0]]]}" has no values.\n'
                "Fill it in, or name another with --column text=HEADER."
            )

    def rows(self, chunk: Chunk) -> Iterator[Row]:
        columns: list[Sequence[str]] = []
        for name, column in zip(self._names, chunk.columns, strict=True):
            cells = list(map(unguarded, column)) if "\0'" in "\0".join(("", *column)) else column
            keeps_spaces = self._has_offsets and name in ("text", "asr")
            columns.append(self._spaces_kept(cells, chunk) if keeps_spaces else list(map(str.strip, cells)))
        blank: Record = dict.fromkeys(self._names)
        records = list(map(dict.copy, repeat(blank, len(chunk.lines))))  # twice as quick as dict(zip(...))
        for name, cells in zip(self._names, columns, strict=True):
            for record, cell in zip(records, cells, strict=True):
                record[name] = cell
        cell_types = self._cell_types(chunk) if self._is_exported else [{}] * len(records)

        for index, cells in enumerate(columns):
            if not all(cells):
                self._drop_blanks(records, index)
            if self._names[index] in JSON_FIELDS or self._names[index] in ("turn", *AUDIO_FIELDS):
                self._parse_column(records, index, chunk.lines, cell_types)
        if self._has_markup:
            for record in records:
                if "text" in record:
                    record["text"], record["entities"] = from_brackets(normalised(record["text"]))
        elif self._may_have_markup and not self._is_exported:
            self._count_brackets(columns[self._index_of["text"]])
        if self._is_exported:
            self._restore_exported(records, chunk, cell_types)
        return rows_of(records, self._file, chunk.lines)

    def _spaces_kept(self, cells: Sequence[str], chunk: Chunk) -> list[str]:
        """Offsets count from the start of the cell as it is, so only a row with no entity is stripped."""
        lists = [chunk.columns[self._index_of[name]] for name in ("entities", "asr_entities") if name in self._index_of]
        return [cell if any(entities) else cell.strip() for cell, *entities in zip(cells, *lists, strict=True)]

    def _drop_blanks(self, records: list[Record], index: int) -> None:
        """A blank cell is a missing field, except where it can mean that nothing was said or heard."""
        name = self._names[index]
        title = self._header[index]
        if name in self._blank_columns:
            self._options.report_choice(f'Left out the column "{title}", which has no values.')
        always_missing = self._is_exported or not title or name in self._blank_columns
        if not always_missing and name not in _ALIASES:
            return
        for record in records:
            if record[name]:
                continue
            if always_missing or name not in _TRANSCRIPTS or (name == "asr" and record.get("asr_error")):
                del record[name]
            elif name == "text" and record.get("asr"):
                del record[name]
                self._options.notes[f'rows with ASR text and a blank "{title}" cell, read as not yet transcribed'] += 1
            elif name != "agent":
                self._options.notes[f'rows with a blank "{title}" cell, read as an empty transcript'] += 1

    def _parse_column(
        self, records: list[Record], index: int, lines: Sequence[int], cell_types: Sequence[dict[str, CellType]]
    ) -> None:
        name = self._names[index]
        for record, line, types in zip(records, lines, cell_types, strict=True):
            cell = record.get(name)
            if cell and self._header[index] not in types and (name not in AUDIO_FIELDS or cell[0] == "{"):
                record[name] = self._parsed(cell, self._header[index], line, is_turn=name == "turn")

    def _parsed(self, cell: str, title: str, line: int, *, is_turn: bool = False) -> Any:
        try:
            return _turn_number(cell) if is_turn else msgspec.json.decode(cell)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise Row({}, self._file, line).error(
                f'the "{title}" cell is not {"a whole number" if is_turn else "JSON"}. It begins {cell[:40]!r}.',
                f'Correct it. If the column means something else, rename it with --column "NEW_NAME={title}".',
            ) from None

    def _count_brackets(self, texts: Sequence[str]) -> None:
        if "[" in "".join(texts):
            count = sum(bool(from_brackets(text)[1]) for text in texts)
            self._options.notes["rows with [a:b] kept as text, since an entity is written [label : value]"] += count

    def _cell_types(self, chunk: Chunk) -> list[dict[str, CellType]]:
        decode = msgspec.json.Decoder(dict[str, CellType]).decode
        cell_types = []
        for line, cell in zip(chunk.lines, chunk.columns[self._header.index(CELL_TYPES)], strict=True):
            try:
                cell_types.append(decode(cell) if cell.strip() else {})
            except msgspec.DecodeError:
                cause = f'the "{CELL_TYPES}" cell is not as arnlu wrote it. It begins {cell[:40]!r}.'
                raise Row({}, self._file, line).error(cause, "Clear the cell.") from None
        return cell_types

    def _restore_exported(self, records: list[Record], chunk: Chunk, cell_types: list[dict[str, CellType]]) -> None:
        """Remove the columns that the writer added, and read the cells that it named as it says."""
        added = [CELL_TYPES, *TAG_COLUMNS] if self._has_offsets else [CELL_TYPES]
        index_of = {title: index for index, title in enumerate(self._header)}
        for row_index, (record, types) in enumerate(zip(records, cell_types, strict=True)):
            for name in added:
                record.pop(name, None)
            for title, cell_type in types.items():
                if title not in index_of:  # the user has deleted the column
                    continue
                name = self._names[index_of[title]]
                if name != title and name not in self._options.columns:  # a user's field that looks like an alias
                    record.pop(name, None)
                    name = title
                cell = unguarded(chunk.columns[index_of[title]][row_index])
                if cell_type == "json":
                    record[name] = self._parsed(cell or "null", title, chunk.lines[row_index])
                elif name != "text" or not (self._has_markup and record.get("entities")):
                    record[name] = cell


def read_table(path: str, options: Options) -> Iterator[Row]:
    table = read_cells(path, options, _expected_headers(options))
    chunks = table.chunks()
    if (first := next(chunks, None)) is None:
        return
    reader = _TableReader(display_name(path), table, first, options)
    surveyed = []
    for chunk in chain([first], chunks):
        surveyed.append(chunk)
        if reader.survey(chunk):
            break
    reader.check_not_blank()
    for chunk in chain(surveyed, chunks):
        yield from reader.rows(chunk)


CSV = TSV = Format(read_table, ("*.csv", "*.tsv"))  # the header shows the delimiter
