"""CSV and TSV, as spreadsheets save them. Every cell is text."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from arnlu.errors import InputError
from arnlu.formats.base import Format, Options, read_lines
from arnlu.formats.markup import from_brackets
from arnlu.records import Record, Row
from arnlu.records.files import MAX_LINE_BYTES, display_name

FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")
"""A cell that a spreadsheet would run, or one that looks like such a cell with its guard."""

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_JSON_FIELDS = "entities", "asr_entities", "dropped", "nbest", "state", "prediction"
_PARSED = frozenset((*_JSON_FIELDS, "turn"))
_HEADERS = {
    "text": ("transcript", "transcription", "utterance", "utt", "sentence", "gold", "reference"),
    "asr": ("hypothesis", "hyp", "asr_text"),
    "intent": ("label", "class", "category"),
    "id": ("utt_id", "utterance_id"),
    "dialogue": ("dialog", "dialogue_id", "dialog_id"),
    "turn": ("turn_id",),
    **dict.fromkeys(("group", "agent", "audio", "agent_audio", *_JSON_FIELDS), ()),
}


def _key(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


def read_cells(path: str, options: Options, wanted: set[str], essential: set[str]) -> Iterator[Row]:
    """Rows of cells by header. The header is the early line that has most of `wanted`, and one of `essential`."""
    name, lines = display_name(path), read_lines(path, options)
    csv.field_size_limit(MAX_LINE_BYTES)
    quoting: Any = csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE
    leading = list(islice(lines, _TITLE_LINES))
    readings = [
        (len(keys & wanted), -place, delimiter)
        for place, (_, line) in enumerate(leading)
        for delimiter in _DELIMITERS
        if (keys := set(map(_key, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))))
        & essential
    ]
    if not readings:
        first = next((line.strip() for _, line in leading if line.strip()), "")
        expected = "text, asr or audio" if "text" in essential else " or ".join(essential)
        raise InputError(
            f"{name} has no header with a column named {expected}. It begins {first[:100]!r}.\n"
            "Name the column with --column text=HEADER, or add a header."
        )
    _, place, delimiter = max(readings, key=lambda reading: reading[:2])
    rest = (line for _, line in chain(leading[-place:], lines))
    reader = csv.reader(rest, delimiter=delimiter, quoting=quoting, skipinitialspace=options.quotes, strict=True)
    number = 1 - place  # of the line at which the next row starts
    try:
        header = [cell.strip() for cell in next(reader)]
        named = list(filter(None, map(_key, header)))
        if len(set(named)) < len(named):
            raise Row({}, name, number).error(f'two columns are named "{max(named, key=named.count)}".', "Rename one.")
        # Some programs leave out a row's last cells if they are empty, but a row with no text is a stray line.
        fewest = next((at for at, title in enumerate(header, 1) if _key(title) in essential), len(header) + 1)
        is_titled, number = all(header), reader.line_num + 1 - place
        for cells in reader:
            if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error("a quote that opens here takes in later rows")
            start, number = number, reader.line_num + 1 - place
            if not any(stripped := list(map(str.strip, cells))) or stripped == header:
                continue
            if len(cells) < fewest or any(stripped[len(header) :]):
                cause = f"the row has {len(cells)} cells, and the header has {len(header)}."
                remedy = f"Remove a line that is no row; put quotes round a cell that holds {delimiter!r}."
                raise Row({}, name, start).error(cause, remedy)
            cells += [""] * (len(header) - len(cells))
            if is_titled:
                fields = dict(zip(header, cells, strict=False))
            else:
                own = enumerate(zip(header, cells, strict=False), 1)
                fields = {title or f"column {at}": cell for at, (title, cell) in own if title or cell.strip()}
            yield Row(fields, name, start)
    except csv.Error as error:
        raise Row({}, name, number).error(
            f"not a valid table: {error}.", "Check the row's quotes. If quotes are just text, give --no-quotes."
        ) from None


def _fields_of(headers: Sequence[str], options: Options, where: Row) -> dict[str, str]:
    """The record's field for each header. The user's choice comes first, then a field's own name, then its others."""
    by_key, fields = {_key(header): header for header in headers}, {}
    for name, header in options.columns.items():
        if _key(header) not in by_key:
            raise where.error(f'there is no column "{header}".', f"The columns: {', '.join(headers)}.")
        fields[by_key[_key(header)]] = name
    for name, others in _HEADERS.items():
        found = [
            by_key[key] for key in ([name] if name in by_key else others) if key in by_key and by_key[key] not in fields
        ]
        if name in fields.values():
            continue
        if len(found) > 1:
            raise where.error(
                f'both "{found[0]}" and "{found[1]}" could be the {name}.', f"Choose with --column {name}=HEADER."
            )
        fields |= dict.fromkeys(found, name)
    taken = set(fields.values())
    return {header: fields.get(header, f"{header} column" if header in taken else header) for header in headers}


def _typed(row: Row, names: Sequence[str]) -> Record:
    """`names` holds each cell's field."""
    cells = dict(zip(names, row.fields.values(), strict=True))
    has_offsets = bool(cells.get("entities") or cells.get("asr_entities"))
    fields: Record = {}
    for name, cell in cells.items():
        cell = cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell
        cell = cell if has_offsets and name in ("text", "asr") else cell.strip()
        if not cell and name in _HEADERS and name not in ("text", "asr", "agent"):
            continue
        if name in _PARSED or (cell[:1] == "{" and name.endswith("audio")):
            try:
                fields[name] = msgspec.json.decode(cell.lstrip("0") or "0" if name == "turn" else cell)
            except (msgspec.DecodeError, RecursionError):
                kind = "a whole number" if name == "turn" else "JSON"
                raise row.error(f'the "{name}" cell is not {kind}. It begins {cell[:40]!r}.') from None
        else:
            fields[name] = cell
    return fields


def read_table(path: str, options: Options) -> Iterator[Row]:
    chosen = set(map(_key, options.columns.values()))
    said = {key for name in ("text", "asr", "audio") for key in (name, *_HEADERS[name])}
    wanted = {key for name, others in _HEADERS.items() for key in (name, *others)}
    names: dict[tuple[str, ...], list[str]] = {}
    # A row with no markup has no entities if another row has some, and is unlabelled if none has.
    waiting: list[Row] = []
    is_marked = False
    for row in read_cells(path, options, wanted | chosen, said | chosen):
        if (headers := tuple(row.fields)) not in names:
            names[headers] = list(_fields_of(headers, options, row._replace(fields={})).values())
        fields = _typed(row, names[headers])
        row = Row(fields, row.file, row.number)
        if not options.markup or "text" not in fields or "entities" in names[headers]:
            yield row
            continue
        text, entities = from_brackets(fields["text"])
        waiting.append(row)
        if entities or is_marked:
            is_marked = True
            yield from (each._replace(fields={**each.fields, "entities": []}) for each in waiting[:-1])
            yield row._replace(fields={**fields, "text": text, "entities": entities})
            waiting.clear()
    yield from waiting


CSV = TSV = Format(read_table, ("*.csv", "*.tsv"))  # the header shows the delimiter
