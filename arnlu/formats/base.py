"""What a format is, and the text and JSON that its reader starts from."""

import codecs
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import msgspec

from arnlu.errors import InputError, SettingsError
from arnlu.records import Row, parse_line
from arnlu.records.files import MAX_LINE_BYTES, display_name, line_too_long, open_input
from arnlu.terminal import printable

T = TypeVar("T")

RECORDING_OF = "recording_of"
"""Where several speakers read one row aloud, the field that gives each recording that row's id."""

_MOST_IDS_NAMED = 10
_BLOCK_CHARACTERS = 1 << 16

# Bytes that cannot be decoded leave a mark that no text holds, which shows their line. An exception would not.
_UNDECODABLE = "\udc80"
_MARKING = "arnlu.mark"
codecs.register_error(_MARKING, lambda error: (_UNDECODABLE, len(error.object)))


@dataclass
class ConversionSummary:
    """What `convert_file` did. Printed, it is the message that the command ends with."""

    rows: int = 0
    without_hypothesis: list[str] = field(default_factory=list)  # ids
    without_gold: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)  # what was left out or changed
    choices: list[str] = field(default_factory=list)  # what the reader decided for itself

    def details(self) -> list[str]:
        lines = [*self.choices, *(f"{count:,} {note}." for note, count in self.notes.items() if count)]
        for ids, problem in (
            (self.without_hypothesis, "rows have no hypothesis"),
            (self.without_gold, "hypotheses have no row"),
        ):
            if ids:
                named = ", ".join(row_id[:80] for row_id in ids[:_MOST_IDS_NAMED])
                if len(ids) > _MOST_IDS_NAMED:
                    named += f" and {len(ids) - _MOST_IDS_NAMED:,} more"
                lines.append(f"{len(ids):,} {problem}: {named}.")
        return list(map(printable, lines))

    def __str__(self) -> str:
        return "\n".join([f"Converted {self.rows:,} rows.", *self.details()])


@dataclass(frozen=True)
class Options:
    """The options of `convert` that a reader may need, and where it reports. docs/formats.md describes them."""

    encoding: str = "utf-8"
    columns: Mapping[str, str] = field(default_factory=dict)  # a record's field, and the header of its column
    markup: bool = True
    quotes: bool = True
    tags: Literal["raw", "seven"] = "raw"
    audio_folder: Path | None = None
    notes: Counter[str] = field(default_factory=Counter)
    """Whatever a reader leaves out or changes, it counts here under a phrase, and the user is told."""
    choices: list[str] = field(default_factory=list)
    is_joining: bool = False  # so that each of `columns` may be meant for the other side's files
    turns: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    """For a format that is `named_after_files`, a distinct name for each of the files that are being read."""

    def report_choice(self, sentence: str) -> None:
        """Tell the user, once, what the reader decided where the file left it open."""
        if sentence not in self.choices:
            self.choices.append(sentence)


class Format(NamedTuple):
    """A kind of file that `convert --from` reads.

    Example:
        def read(path, options):
            for number, line in read_lines(path, options):
                yield Row({"text": line.strip()}, path, number)

        SENTENCES = Format(read, ("*.txt",))
    """

    read: Callable[[str, Options], Iterator[Row]]
    """One file's rows, each with the line that it came from. Audio paths are relative to the row's file."""
    patterns: tuple[str, ...] = ()
    """The names of its files, for when a folder is given."""
    is_hypotheses: Callable[[str, Options], bool] | None = None
    """Whether a file holds a recogniser's output for the rows of the others."""
    combine: Callable[[Iterable[Row], Options], Iterable[Row]] | None = None
    """Given the rows of all the files, settles what no one file can, such as ids that would collide."""
    named_after_files: bool = False
    """Whether its rows take their ids from `Options.names`."""


def not_in_encoding(where: Row, options: Options) -> InputError:
    return where.error(
        f"the text is not {options.encoding}.",
        "Give the file's encoding with --encoding, such as cp1252 or utf-16. Save a workbook as CSV first.",
    )


def _unknown_encoding(options: Options) -> SettingsError:
    return SettingsError(f'"{options.encoding}" is not an encoding.\nGive one such as utf-16 or cp1252.')


def read_lines(path: str, options: Options) -> Iterator[tuple[int, str]]:
    """Read a text file line by line. The line ends of Unix, Windows and old Macs all become "\\n".

    Args:
        path: A file, plain or `.gz`, or "-" for standard input.
        options: Those that the reader was given, for their encoding.

    Returns:
        Each line's number, from 1, and the line with its end.

    Example:
        texts = [line.strip() for _, line in read_lines(path, options)]
    """
    return chain.from_iterable(enumerate(block.lines(), block.first_line) for block in read_text(path, options))


class TextBlock(NamedTuple):
    """Consecutive whole lines of one file."""

    first_line: int
    text: str

    def lines(self) -> Iterator[str]:
        """With their ends. `str.splitlines` would also cut at form feeds and the like."""
        return io.StringIO(self.text)


def read_text(path: str, options: Options) -> Iterator[TextBlock]:
    """The lines of `read_lines`, many at a time."""
    file = display_name(path)
    with open_input(path) as stream:
        try:
            reader = io.TextIOWrapper(stream, options.encoding, _MARKING)
        except LookupError:
            raise _unknown_encoding(options) from None
        number = 1
        try:
            while text := reader.read(_BLOCK_CHARACTERS):
                last_start = text.rfind("\n") + 1
                if _UNDECODABLE not in text:
                    text += reader.readline(MAX_LINE_BYTES + 1)
                _check_text(text, last_start, Row({}, file, number), options)
                # Files that were joined have a byte order mark in the middle too.
                yield TextBlock(number, text.removeprefix("\ufeff").replace("\n\ufeff", "\n"))
                number += text.count("\n")
        except UnicodeError:  # UTF-16 with no byte order mark
            raise not_in_encoding(Row({}, file, number), options) from None


def _check_text(text: str, last_line_start: int, first_line: Row, options: Options) -> None:
    def line_at(offset: int) -> Row:
        return first_line._replace(number=first_line.number + text.count("\n", 0, offset))

    if _UNDECODABLE in text:
        raise not_in_encoding(line_at(text.index(_UNDECODABLE)), options)
    if len(text) - last_line_start > MAX_LINE_BYTES:
        raise line_too_long(str(first_line.file), line_at(last_line_start).number)
    if "\0" in text:
        raise line_at(text.index("\0")).error(
            f"the line has a zero byte, which {options.encoding} text does not.",
            "Remove it, or give the file's encoding with --encoding, such as utf-16.",
        )
    if first_line.number == 1 and text.startswith("```"):
        raise first_line.error("the file starts with a Markdown code fence.", "Remove its ``` lines.")


def read_json_lines(path: str, options: Options) -> Iterator[Row]:
    file = display_name(path)
    return (parse_line(line.encode(), file, number) for number, line in read_lines(path, options) if line.strip())


def read_json(path: str, options: Options, shape: type[T], kind: str) -> T:
    """Read a whole JSON file, which may be one line of any length.

    Args:
        path: A file, plain or `.gz`, or "-" for standard input.
        options: Those that the reader was given, for their encoding.
        shape: The type that the JSON must have, as msgspec understands types.
        kind: What the file should be, for the message if it is not.

    Example:
        texts = read_json(path, options, list[str], "a list of sentences")
    """
    return read_whole(path, options, kind, "strict", lambda text: msgspec.json.decode(text, type=shape))


def read_whole(path: str, options: Options, kind: str, errors: str, parse: Callable[[str], T]) -> T:
    """`parse` on all of a file's text, with one clear error for whatever can go wrong."""
    file = display_name(path)
    with open_input(path) as stream:
        data = stream.read()
    if not data.strip():
        raise InputError(f"{file} is empty.")
    try:
        text = data.decode(options.encoding, errors).removeprefix("\ufeff")
        if "\0" in text[:4]:  # UTF-16 that was read as single bytes
            raise UnicodeError
        return parse(text)
    except LookupError:
        raise _unknown_encoding(options) from None
    except UnicodeError:
        raise not_in_encoding(Row({}, file, 1), options) from None
    except RecursionError:
        raise InputError(f"{file}: the JSON is nested too deeply.") from None
    except msgspec.ValidationError as error:
        complaint = str(error).replace("`", '"')
        raise InputError(
            f"{file}: not {kind}: {complaint}.\nIf another tool wrote it, name that with --from."
        ) from None
    except (msgspec.DecodeError, ValueError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise InputError(f"{file}: not valid JSON: {reason}. It begins {text.strip()[:40]!r}.") from None


def in_audio_folder(name: str, options: Options) -> str | None:
    return str(options.audio_folder.absolute() / name) if options.audio_folder else None


def record(row: Row, **fields: object) -> Row:
    """A row from the same file and line, with those of `fields` that are not None."""
    return Row({name: value for name, value in fields.items() if value is not None}, row.file, row.number)
