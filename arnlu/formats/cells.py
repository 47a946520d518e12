"""The header and the cells of a CSV or TSV file, as spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

from arnlu.errors import InputError
from arnlu.formats.base import Options, read_lines
from arnlu.records import Row
from arnlu.records.files import MAX_LINE_BYTES, display_name

FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")
"""A cell that a spreadsheet would run, or one that looks like such a cell with its guard."""

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_TOTALS = frozenset({"Total", "TOTAL", "Totals", "Grand Total", "Grand total", "Subtotal", "Sum"})


class Headers(NamedTuple):
    """What a reader looks for in a header, each name as its `header_key`."""

    known: Set[str]
    essential: Set[str]  # a header has at least one of these
    description: str  # of the essential ones, for the message
    remedy: str
    chosen: Set[str] = frozenset()  # by the user
    has_bare_quotes: bool = False  # as published, with tabs, the format's quotes are just text


class Table(NamedTuple):
    header: list[str]
    header_line: int
    rows: Iterator[tuple[int, list[str]]]  # each row's line, and one cell for each column


class _Candidate(NamedTuple):
    """One line, split at one delimiter."""

    known: int  # how many of its cells are known names
    width: int  # how many are not blank
    line_index: int
    delimiter: str


def header_key(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", header).strip().casefold())


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def _find_header(lines: Iterable[str], headers: Headers) -> _Candidate | None:
    best = None
    widest_above = dict.fromkeys(_DELIMITERS, 0)
    for line_index, line in enumerate(lines):
        splits = {
            delimiter: [key for key in map(header_key, _split(line, delimiter)) if key] for delimiter in _DELIMITERS
        }
        candidates = []
        for delimiter, keys in splits.items():
            known = len(headers.known & set(keys))
            # Below a line that is as wide, one known name may be a row's value, such as the intent "text".
            is_certain = known > 1 or len(keys) > widest_above[delimiter] or not headers.chosen.isdisjoint(keys)
            if is_certain and not headers.essential.isdisjoint(keys):
                candidates.append(_Candidate(known, len(keys), line_index, delimiter))
            widest_above[delimiter] = max(widest_above[delimiter], len(keys))
        if candidates:
            candidate = max(candidates, key=lambda split: (split.known, split.width))
            if best is None or (candidate.known > best.known and candidate.width > best.width):
                best = candidate
    return best


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def read_cells(path: str, options: Options, headers: Headers) -> Table:
    """The header may be below a title. Blank rows and repeats of the header are passed over."""
    name = display_name(path)
    csv.field_size_limit(MAX_LINE_BYTES)
    lines = map(itemgetter(1), read_lines(path, options))
    leading = list(islice(lines, _TITLE_LINES))
    header_split = _find_header(leading, headers)
    if header_split is None:
        first = next((line.strip() for line in leading if line.strip()), None)
        if first is None:
            raise InputError(f"{name} is empty.")
        raise InputError(
            f"{name} has no header with a column named {headers.description}. It begins {first[:100]!r}.\n"
            f"{headers.remedy}"
        )
    title_lines = sum(bool(line.strip(f"{_DELIMITERS} \n")) for line in leading[: header_split.line_index])
    options.notes["lines above the header, left out"] += title_lines
    if headers.has_bare_quotes and header_split.delimiter == "\t" and '"' not in leading[header_split.line_index]:
        options = replace(options, quotes=False)
    rows = _rows(chain(leading[header_split.line_index :], lines), name, header_split, headers, options)
    header_line, header = next(rows)
    keys = [key for key in map(header_key, header) if key]
    if headers.essential.isdisjoint(keys):
        raise Row({}, name, header_line).error("the header is in quotes.", "Leave out --no-quotes.")
    if len(set(keys)) < len(keys):
        raise Row({}, name, header_line).error(f'two columns are named "{max(keys, key=keys.count)}".', "Rename one.")
    return Table(list(map(unguarded, header)), header_line, rows)


def _rows(
    lines: Iterable[str], name: str, header_split: _Candidate, headers: Headers, options: Options
) -> Iterator[tuple[int, list[str]]]:
    """The header, and then the rows."""
    delimiter = header_split.delimiter
    quoting: Any = csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=options.quotes, strict=True)
    header_line = next_line = header_split.line_index + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        yield header_line, header
        width = len(header)
        essential = [index for index, title in enumerate(header) if header_key(title) in headers.essential]
        # Some programs leave out a row's last cells if they are empty, but a row with no text is a stray line.
        fewest = essential[0] + 1 if essential else width
        next_line = header_line + reader.line_num
        for cells in reader:
            line = next_line
            last_line = header_line + reader.line_num - 1
            if last_line > line and delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error("a quote that opens here takes in later rows")
            next_line = last_line + 1
            first = cells[0].strip() if cells else ""
            if not first or first == header[0]:
                stripped = [cell.strip() for cell in cells]
                if not any(stripped) or stripped == header:
                    continue
            if len(cells) != width:
                if len(cells) < fewest or "".join(cells[width:]).strip():
                    raise Row({}, name, line).error(
                        f"the row has {len(cells)} cells, and the header has {width}.",
                        f"Remove a line that is no row, and put quotes round a cell that holds {delimiter!r}."
                        if options.quotes
                        else f"Remove a line that is no row. Without quoting, no cell can hold {delimiter!r}.",
                    )
                cells[width:] = []
                cells.extend([""] * (width - len(cells)))
            if first in _TOTALS and not any(cells[index].strip() for index in essential):
                options.notes["rows of totals, left out"] += 1
                continue
            yield line, cells
    except csv.Error as error:
        remedy = "Check the row's quotes. If quotes are just text, give --no-quotes." if options.quotes else ""
        raise Row({}, name, next_line).error(f"not a valid table: {error}.", remedy) from None
