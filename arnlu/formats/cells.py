"""The header and the cells of a CSV or TSV file, as spreadsheets save them."""

import csv
import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

from arnlu.errors import InputError
from arnlu.formats.base import Options, TextBlock, read_text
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


class Chunk(NamedTuple):
    """Consecutive rows, held by column, since most columns need no work that is done cell by cell."""

    lines: Sequence[int]  # where each row starts
    columns: Sequence[Sequence[str]]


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


def read_cells(path: str, options: Options, headers: Headers) -> "Table":
    """The header may be below a title. Blank rows and repeats of the header are passed over."""
    name = display_name(path)
    csv.field_size_limit(MAX_LINE_BYTES)
    blocks = read_text(path, options)
    leading: list[str] = []
    while len(leading) < _TITLE_LINES and (block := next(blocks, None)):
        leading += block.lines()
    header_split = _find_header(leading[:_TITLE_LINES], headers)
    if header_split is None:
        first = next((line.strip() for line in leading[:_TITLE_LINES] if line.strip()), None)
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
    from_header = TextBlock(header_split.line_index + 1, "".join(leading[header_split.line_index :]))
    return Table(from_header, blocks, name, header_split.delimiter, headers, options)


class Table:
    """A header, and rows that have one cell for each of its columns. The rows can be read once."""

    def __init__(
        self,
        first: TextBlock,
        later: Iterator[TextBlock],
        file: str,
        delimiter: str,
        headers: Headers,
        options: Options,
    ) -> None:
        """`first` starts with the header."""
        self._file, self._delimiter, self._options = file, delimiter, options
        self._unread = later
        self._read_ahead: deque[TextBlock] = deque()
        self.header_line = first.first_line
        self._first_rows = self._parsed(first)
        _, cells = next(self._first_rows)
        self._titles = [cell.strip() for cell in cells]
        self.header = list(map(unguarded, self._titles))
        keys = [key for key in map(header_key, self._titles) if key]
        if headers.essential.isdisjoint(keys):
            raise self._error(self.header_line, "the header is in quotes.", "Leave out --no-quotes.")
        if len(set(keys)) < len(keys):
            raise self._error(self.header_line, f'two columns are named "{max(keys, key=keys.count)}".', "Rename one.")
        self._essential = [index for index, title in enumerate(self._titles) if header_key(title) in headers.essential]
        self._doubtful_starts = _TOTALS | {"", self._titles[0]}  # the first cells of lines that may be no rows

    def has_brackets_ahead(self) -> bool:
        """Whether there is a "[" after the last chunk. The text up to it is held meanwhile, but not split."""
        while not (self._read_ahead and "[" in self._read_ahead[-1].text):
            if (block := next(self._unread, None)) is None:
                return False
            self._read_ahead.append(block)
        return True

    def rows(self) -> Iterator[tuple[int, Sequence[str]]]:
        """Each row's line and cells."""
        for chunk in self.chunks():
            yield from zip(chunk.lines, zip(*chunk.columns, strict=True), strict=True)

    def chunks(self) -> Iterator[Chunk]:
        yield from self._checked_chunks(self._first_rows)
        while block := self._next_block():
            if chunk := self._regular_chunk(block):
                yield chunk
            else:
                yield from self._checked_chunks(self._parsed(block))

    def _next_block(self) -> TextBlock | None:
        return self._read_ahead.popleft() if self._read_ahead else next(self._unread, None)

    def _csv_reader(self, lines: Iterable[str]) -> Any:
        quotes = self._options.quotes
        quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self._delimiter, quoting=quoting, skipinitialspace=quotes, strict=True)

    def _regular_chunk(self, block: TextBlock) -> Chunk | None:
        """The block's rows, if each line is one whole row that needs no closer look."""
        text = block.text.removesuffix("\n")
        has_quotes = self._options.quotes and '"' in text
        columns = self._quoted_columns(text) if has_quotes else self._unquoted_columns(text)
        if not columns or not self._doubtful_starts.isdisjoint(map(str.strip, columns[0])):
            return None
        return Chunk(range(block.first_line, block.first_line + len(columns[0])), columns)

    def _quoted_columns(self, text: str) -> Sequence[Sequence[str]] | None:
        lines = text.split("\n")
        try:
            columns = list(zip(*self._csv_reader(lines), strict=True))
        except (csv.Error, ValueError):
            return None
        return columns if len(columns) == len(self.header) and len(columns[0]) == len(lines) else None

    def _unquoted_columns(self, text: str) -> Sequence[Sequence[str]] | None:
        """With no quotes to mind, one split takes a fifth of the `csv` module's time."""
        delimiter, width = self._delimiter, len(self.header)
        marked = text.replace("\n", f"{delimiter}\n{delimiter}")  # each line's end becomes a cell
        cells, line_ends = marked.split(delimiter), (len(marked) - len(text)) // 2
        stride = width + 1
        if len(cells) != line_ends * stride + width or cells[width::stride].count("\n") != line_ends:
            return None
        columns = [cells[index::stride] for index in range(width)]
        if not self._options.quotes:
            return columns
        # As `skipinitialspace` does. A cell that starts with a space sorts before "!".
        return [[cell.lstrip(" ") for cell in column] if min(column) < "!" else column for column in columns]

    def _parsed(self, block: TextBlock) -> Iterator[tuple[int, list[str]]]:
        """The block's rows, whatever they hold. If a quoted cell runs on into the next block, that one's too."""
        lines = deque(block.lines())

        def feed() -> Iterator[str]:
            while lines:
                yield lines.popleft()
                if not lines and (later := self._next_block()):
                    lines.extend(later.lines())

        reader = self._csv_reader(feed())
        while lines:
            line = block.first_line + reader.line_num
            try:
                cells = next(reader)
                may_hide_rows = self._delimiter == "\t" and block.first_line + reader.line_num > line + 1
                if may_hide_rows and line > self.header_line and any("\t" in cell and "\n" in cell for cell in cells):
                    raise csv.Error("a quote that opens here takes in later rows")
            except csv.Error as error:
                remedy = "Check the row's quotes. If quotes are just text, give --no-quotes."
                raise self._error(
                    line, f"not a valid table: {error}.", remedy if self._options.quotes else ""
                ) from None
            yield line, cells

    def _checked_chunks(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[Chunk]:
        if checked := list(self._checked(rows)):
            lines, cells = zip(*checked, strict=True)
            yield Chunk(lines, list(zip(*cells, strict=True)))

    def _checked(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
        width = len(self.header)
        for line, cells in rows:
            first = cells[0].strip() if cells else ""
            if first in self._doubtful_starts:
                stripped = [cell.strip() for cell in cells]
                if not any(stripped) or stripped == self._titles:
                    continue
            if len(cells) != width:
                self._check_width(line, cells)
                cells[width:] = []
                cells.extend([""] * (width - len(cells)))
            if first in _TOTALS and not any(cells[index].strip() for index in self._essential):
                self._options.notes["rows of totals, left out"] += 1
                continue
            yield line, cells

    def _check_width(self, line: int, cells: Sequence[str]) -> None:
        """Some programs leave out a row's last cells if they are empty, but a row with no text is a stray line."""
        width = len(self.header)
        if len(cells) <= self._essential[0] or "".join(cells[width:]).strip():
            raise self._error(
                line,
                f"the row has {len(cells)} cells, and the header has {width}.",
                f"Remove a line that is no row, and put quotes round a cell that holds {self._delimiter!r}."
                if self._options.quotes
                else f"Remove a line that is no row. Without quoting, no cell can hold {self._delimiter!r}.",
            )

    def _error(self, line: int, cause: str, remedy: str) -> InputError:
        return Row({}, self._file, line).error(cause, remedy)
