"""The objects in a tool's export, which may be a JSON list, one JSON object, JSON Lines or a table."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import msgspec

from arnlu.formats.base import Options, read_whole
from arnlu.formats.cells import Headers, header_key, read_cells
from arnlu.records import Record, Row, parse_line
from arnlu.records.files import display_name


class _ListEntry(Row):
    """An object of a JSON list, whose line is not known."""

    def place(self) -> str:
        return super().place().replace(f", line {self.number}", f", entry {self.number}")


def suffix_of(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def json_entries(path: str, options: Options, kind: str) -> Iterator[Row]:
    file = display_name(path)

    def parse(text: str) -> Iterator[Row]:
        text = text.rstrip()
        if text.lstrip().startswith("["):
            objects = msgspec.json.decode(text, type=list[Record])
            return (_ListEntry(fields, file, number) for number, fields in enumerate(objects, 1))
        # Files that were joined have a byte-order mark in the middle too.
        lines = [line.removeprefix(codecs.BOM_UTF8) for line in text.encode().splitlines()]
        if next((line.strip() for line in lines if line.strip()), b"") == b"{":  # one object, over many lines
            return iter([Row(msgspec.json.decode(text, type=Record), file, 1)])
        return (parse_line(line, file, number) for number, line in enumerate(lines, 1) if line.strip())

    return read_whole(path, options, kind, "strict", parse)


def table_entries(path: str, options: Options, headers: Headers) -> Iterator[Row]:
    """Each row's cells that are not blank. A header that is among the known ones is spelt as it is there."""
    table = read_cells(path, options, headers)
    names = [header_key(title) if header_key(title) in headers.known else title for title in table.header]
    for line, cells in table.rows():
        fields = {name: cell for name, cell in zip(names, cells, strict=True) if cell.strip()}
        yield Row(fields, display_name(path), line)
