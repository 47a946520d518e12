"""Records as files for other trainers."""

import csv
import io
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise
from operator import attrgetter

import msgspec

from arnlu.audio.segments import FIELDS as AUDIO_FIELDS
from arnlu.formats.cells import FORMULA, header_key
from arnlu.formats.markup import has_spaced_markup
from arnlu.formats.table import CELL_TYPES, FIELD_OF_HEADER, JSON_FIELDS, TAG_COLUMNS, CellType
from arnlu.records import Row

_TOKEN = re.compile(r"\S+")
_ROWS_A_WRITE = 256


def as_json_lines(rows: Iterable[Row], notes: Counter[str]) -> Iterator[bytes]:
    encode_lines = msgspec.json.Encoder().encode_lines
    records = map(attrgetter("fields"), rows)
    while lines := encode_lines(islice(records, _ROWS_A_WRITE)):
        yield lines


def _tagged(row: Row, notes: Counter[str]) -> tuple[list[str], list[str]]:
    """Words and runs of punctuation, cut at entities' edges, and their BIO tags. Where two overlap, the wider wins.

    They are those of the ASR text with its transferred labels, or of the gold text where there is no other.
    """
    from arnlu.alignment.mentions import labels_of, touching, word_spans  # writing records starts sooner

    gold, asr = labels_of(row)
    marked = asr or gold
    assert marked
    text = marked.text
    edges = (edge for span in (*word_spans(text), *(mention[:2] for mention in marked.mentions)) for edge in span)
    cuts = sorted({0, len(text), *edges})
    spans = [match.span() for start, end in pairwise(cuts) for match in _TOKEN.finditer(text, start, end)]
    tags = ["O"] * len(spans)
    for mention in sorted(marked.mentions, key=lambda mention: mention.start - mention.end):
        first, last = touching(spans, mention.start, mention.end)
        if set(tags[first:last]) != {"O"}:
            notes["entities that overlap a wider one or hold no token, left out of the tags"] += 1
            continue
        label = "_".join(mention.label.split())
        tags[first:last] = [f"B-{label}", *[f"I-{label}"] * (last - first - 1)]
    return [text[start:end] for start, end in spans], tags


def as_conll(rows: Iterable[Row], notes: Counter[str]) -> Iterator[bytes]:
    for row in rows:
        tokens, tags = _tagged(row, notes)
        notes["rows with no token, left out"] += not tokens
        if tokens:
            yield "".join([*map("{}\t{}\n".format, tokens, tags), "\n"]).encode()


def _cell_type(name: str, value: object) -> CellType | None:
    """How the reader must take a cell that it would not otherwise read back as `value`."""
    is_parsed = name in JSON_FIELDS or name == "turn"
    if not isinstance(value, str):
        is_expected = type(value) is int if name == "turn" else name in JSON_FIELDS and value is not None
        return None if is_expected or (name in AUDIO_FIELDS and isinstance(value, dict)) else "json"
    if "\r" in value or "\0" in value:  # neither survives in a line of text
        return "json"
    would_change = (
        not value
        or value != value.strip()
        or is_parsed
        or name in TAG_COLUMNS
        or (name in AUDIO_FIELDS and value.startswith("{"))
        or (name == "text" and has_spaced_markup(value))
        or _is_alias(name)
    )
    return "text" if would_change else None


@lru_cache(maxsize=1024)
def _is_alias(name: str) -> bool:
    return FIELD_OF_HEADER.get(header_key(name), name) != name


def _cell(value: object, cell_type: CellType | None = None) -> str:
    if isinstance(value, str) and cell_type != "json":
        return f"'{value}" if FORMULA.match(value) else value
    return "" if value is None else msgspec.json.encode(value).decode()


def _cells(row: Row, notes: Counter[str]) -> dict[str, str]:
    if CELL_TYPES in row.fields:
        raise row.error(f'arnlu needs the column "{CELL_TYPES}" for itself.', "Rename the row's field.")
    types = {name: cell_type for name, value in row.fields.items() if (cell_type := _cell_type(name, value))}
    cells = {name: _cell(value, types.get(name)) for name, value in row.fields.items()}
    if row.fields.get("entities") is not None or row.fields.get("asr_entities"):
        for name, items in zip(TAG_COLUMNS, _tagged(row, notes), strict=True):
            if name in cells:
                notes[f'rows that have their own "{name}", which is written in place of the BIO column'] += 1
            else:
                cells[name] = _cell(" ".join(items))
    if types:
        cells[CELL_TYPES] = _cell(types)
    return cells


def as_csv(rows: Iterable[Row], notes: Counter[str]) -> Iterator[bytes]:
    """Every field is a column, and labelled rows gain `tokens` and `tags`. The header is known only at the end."""
    names: dict[str, None] = {}
    with tempfile.TemporaryFile() as spool:
        for row in rows:
            cells = _cells(row, notes)
            names |= dict.fromkeys(cells)
            spool.write(msgspec.json.encode(cells) + b"\n")
        spool.seek(0)
        header = [*(name for name in names if name != CELL_TYPES), CELL_TYPES]
        yield _csv_line(map(_cell, header))
        for line in spool:
            yield _csv_line(map(msgspec.json.decode(line).get, header))


def _csv_line(cells: Iterable[str | None]) -> bytes:
    line = io.StringIO()
    # All in quotes: a spreadsheet that parts cells at semicolons would otherwise find a formula inside one.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue().encode()


WRITERS = {"jsonl": as_json_lines, "conll": as_conll, "csv": as_csv}
