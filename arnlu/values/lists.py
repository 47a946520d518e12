"""Files of values: JSON or TOML by label, a table, or one entry a line."""

import json
import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from arnlu.errors import InputError
from arnlu.formats.base import Options, read_lines
from arnlu.formats.cells import Headers, header_key, read_cells, unguarded
from arnlu.records import Record, Row
from arnlu.records.files import FilePath, display_name
from arnlu.values.catalogue import MAX_ENTRIES, MAX_ENTRY_CHARACTERS, MAX_WEIGHT, Entry
from arnlu.values.patterns import Pattern

Lists = dict[str | None, list[str | Entry | Pattern]]
"""Entries by label. Those that have no label are under None."""

_Listed = tuple[int | None, str | None, str | Entry | Pattern]  # the line if it is known, the label, and the entry

_MAX_DOCUMENT_CHARACTERS = 256 << 20
_COLUMNS = {  # the first name that a header has is taken
    "value": ("value", "values", "entry", "term", "phrase", "word", "name"),
    "label": ("label", "slot", "entity"),
    "weight": ("weight", "count", "frequency"),
}
_SYNONYM_COLUMN = re.compile(r"synonyms?_?\d*")
_HEADERS = Headers(
    known={"synonym", "synonyms", *chain.from_iterable(_COLUMNS.values())},
    essential=set(_COLUMNS["value"]),
    description="value",
    remedy='Add the header "value", or save one entry a line in a .txt file.',
)
_STARTS_DOCUMENT = re.compile(r'[{\[]\s*("|\{|$)|\S+\s*=\s*\[')
_DOCUMENT_EXAMPLE = 'Write a JSON object such as {"city": ["Leeds", "York"]} in a .json file, or the same in TOML.'
_REMEDY_OF_OPTION = {"--encoding": "Save the file as UTF-8.", "--no-quotes": "Check the row's quotes."}


def read_lists(path: FilePath) -> Lists:
    """The entries in a file, by label. Its name gives its format: .json, .toml, .csv or .tsv, or else one entry a line.

    >>> read_lists("cities.json")  # doctest: +SKIP
    {'city': ['Leeds', Entry(value='London', synonyms=('the big smoke',), weight=1.0)]}
    """
    name = display_name(path)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".toml"):
        listed = _document_entries(str(path), suffix)
    else:
        listed = _table_entries(str(path)) if suffix in (".csv", ".tsv") else _line_entries(str(path))
    lists: Lists = {}
    count = 0
    try:
        for line, label, entry in listed:
            forms = forms_of(entry)
            count += len(forms)
            if count > MAX_ENTRIES:
                raise InputError(f"{name} has more than {MAX_ENTRIES:,} values and synonyms.\nDivide the list.")
            for form in forms:
                if len(form) > MAX_ENTRY_CHARACTERS:
                    cause, remedy = _too_long(form)
                    raise InputError(f"{name}{f', line {line}' if line else ''}: {cause}\n{remedy}")
            lists.setdefault(label, []).append(entry)
    except InputError as error:
        raise _without_convert_options(error) from None
    return lists


def read_entries(path: FilePath) -> list[str | Entry]:
    """All the entries in a file, whatever their labels. There must be at least one."""
    entries = entries_in(chain.from_iterable(read_lists(path).values()))
    if not entries:
        raise InputError(f"{display_name(path)} has no entries.")
    return entries


def _without_convert_options(error: InputError) -> InputError:
    """The readers are those of `convert`, and may advise one of its options."""
    cause, _, remedy = str(error).rpartition("\n")
    for option, advice in _REMEDY_OF_OPTION.items():
        if cause and option in remedy:
            return InputError(f"{cause}\n{advice}")
    return error


def _line_entries(path: str) -> Iterator[_Listed]:
    for number, line in read_lines(path, Options()):
        entry = line.strip()
        if "\t" in entry or _STARTS_DOCUMENT.match(entry):
            raise Row({}, display_name(path), number).error(
                f"{entry[:40]!r} is not one word or phrase.",
                "Unless it has one entry a line, the file's name must end in .json, .toml, .csv or .tsv.",
            )
        if entry:
            yield number, None, entry


def _unique_keys(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f'"{key}" is given twice')
        fields[key] = value
    return fields


def _read_document(path: str) -> str:
    lines = []
    size = 0
    for _, line in read_lines(path, Options()):
        lines.append(line)
        size += len(line)
        if size > _MAX_DOCUMENT_CHARACTERS:
            limit = f"{_MAX_DOCUMENT_CHARACTERS >> 20} MiB"
            raise InputError(f"{display_name(path)} is over the limit of {limit}.\nSave the list as CSV.")
    return "".join(lines)


def _document_entries(path: str, suffix: str) -> Iterator[_Listed]:
    text = _read_document(path)
    try:
        document = tomllib.loads(text) if suffix == ".toml" else json.loads(text, object_pairs_hook=_unique_keys)
        lists = as_lists(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{display_name(path)} does not hold lists of values: {error}.\n{_DOCUMENT_EXAMPLE}") from None
    except InputError as error:
        raise InputError(f"{display_name(path)}: {error}") from None
    return ((None, label, entry) for label, entries in lists.items() for entry in entries)


def as_lists(document: object) -> Lists:
    """Lists from JSON that has been parsed: one list, or a list for each label. A wrong shape is a ValueError."""
    lists: dict[Any, list[str | int | Record] | None]
    try:
        if isinstance(document, list | tuple):
            lists = {None: msgspec.convert(document, list[str | int | Record])}
        else:
            lists = msgspec.convert(document, dict[str, list[str | int | Record] | None])  # Arrow fills in nulls
        return {label: list(filter(None, map(_as_entry, items))) for label, items in lists.items() if items is not None}
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`", '"')) from None


def _as_entry(item: str | int | Record) -> str | Entry | Pattern:
    if not isinstance(item, dict):
        return str(item).strip()
    fields = {name: value for name, value in item.items() if value is not None}
    if "pattern" not in fields:
        entry = msgspec.convert(fields, Entry)
        if not entry.value.strip():
            raise ValueError('an entry has an empty "value"')
        return msgspec.structs.replace(entry, value=entry.value.strip())
    pattern = msgspec.convert(fields, Pattern)
    pattern.check()
    return pattern


def lists_to_json(lists: Lists) -> Record:
    """The entries with no label go under "", since JSON has no key None."""
    return {label or "": msgspec.to_builtins(entries) for label, entries in lists.items()}


def lists_from_json(document: Record) -> Lists:
    return {label or None: entries for label, entries in as_lists(document).items()}


def encode_lists(lists: Lists) -> bytes:
    """As the setting `snap` takes them in place of a file's name."""
    return msgspec.json.encode(lists_to_json(lists))


def lists_in_row(row: Row, field: str) -> Lists:
    """A row's `vocabulary` or `catalogue`, if it has that field."""
    if (document := row.fields.get(field)) is None:
        return {}
    try:
        lists = as_lists(document)
    except ValueError as error:
        example = 'Write it as {"city": ["Leeds", "York"]}, or as ["Leeds", "York"] for any label.'
        raise row.error(f'"{field}" does not hold lists of values: {error}.', example) from None
    except InputError as error:
        raise row.error(f'"{field}" cannot be used. {error}') from None
    for form in (form for entries in lists.values() for entry in entries for form in forms_of(entry)):
        if len(form) > MAX_ENTRY_CHARACTERS:
            raise row.error(*_too_long(form))
    return lists


def forms_of(entry: str | Entry | Pattern) -> tuple[str, ...]:
    """The ways to say an entry: its value, and then its synonyms."""
    if isinstance(entry, str):
        return (entry,)
    return (entry.value, *entry.synonyms) if isinstance(entry, Entry) else ()


def entries_in(listed: Iterable[str | Entry | Pattern]) -> list[str | Entry]:
    return [entry for entry in listed if not isinstance(entry, Pattern)]


def _too_long(form: str) -> tuple[str, str]:
    cause = f"the entry {form[:40]!r}... has {len(form):,} characters, and the limit is {MAX_ENTRY_CHARACTERS}."
    return cause, "An entry is one word or phrase."


def _column(keys: Sequence[str], field: str) -> int | None:
    return next((keys.index(name) for name in _COLUMNS[field] if name in keys), None)


def _split_synonyms(cell: str) -> list[str]:
    parts = re.split(r"[|;\n]", cell)
    return [synonym for part in (parts if len(parts) > 1 else cell.split(",")) if (synonym := part.strip())]


def _weight(cell: str, row: Row) -> float:
    try:
        weight = float(cell)
    except ValueError:
        weight = math.nan
    if not 0 < weight <= MAX_WEIGHT:
        raise row.error(
            f"the weight {cell[:40]!r} is not a number above 0.", "Write it as 1200 or 0.5, with no other signs."
        )
    return weight


def _table_entries(path: str) -> Iterator[_Listed]:
    name = display_name(path)
    table = read_cells(path, Options(), _HEADERS)
    keys = list(map(header_key, table.header))
    columns = [_column(keys, field) for field in ("value", "label", "weight")]
    synonym_columns = [index for index, key in enumerate(keys) if _SYNONYM_COLUMN.fullmatch(key)]
    if len(keys) == 1 and table.header_line > 1:
        # With one column, nothing shows that the lines above are a title, and not entries.
        leading = [line for number, line in read_lines(path, Options()) if number < table.header_line and line.strip()]
        if leading:
            raise Row({}, name, table.header_line).error(
                f'"{table.header[0]}" could be the header or an entry.', 'Make "value" the first line.'
            )
    total_weight = 0.0
    for line, cells in table.rows():
        value, label, weight = ("" if index is None else unguarded(cells[index].strip()) for index in columns)
        synonyms = tuple(chain.from_iterable(_split_synonyms(unguarded(cells[index])) for index in synonym_columns))
        if not value:
            raise Row({}, name, line).error("the row has no value.", "Fill in the cell, or remove the row.")
        number = _weight(weight, Row({}, name, line)) if weight else 1.0
        if weight and "total" in value.casefold() and math.isclose(number, total_weight, rel_tol=1e-3):
            raise Row({}, name, line).error("the row holds the sum of the weights above it.", "Remove it.")
        total_weight += number
        yield line, label or None, Entry(value, synonyms, number) if synonyms or weight else value
