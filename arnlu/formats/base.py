"""What a format is, and the text and JSON that its reader starts from."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import msgspec

from arnlu.errors import InputError, SettingsError
from arnlu.records import Row, parse_line
from arnlu.records.files import MAX_LINE_BYTES, display_name, line_too_long, open_input

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """Documented in docs/formats.md."""

    encoding: str = "utf-8"
    columns: Mapping[str, str] = field(default_factory=dict)  # a record's field, and the header of its column
    markup: bool = True
    quotes: bool = True
    tags: Literal["raw", "seven"] = "raw"
    audio_folder: Path | None = None
    notes: Counter[str] = field(default_factory=Counter)
    """Whatever a reader leaves out or changes, it counts here under a phrase, and the user is told."""


class Format(NamedTuple):
    read: Callable[[str, Options], Iterator[Row]]
    """One file's rows, each with the line that it came from. Audio paths are relative to the row's file."""
    patterns: tuple[str, ...] = ()
    """The names of its files, for when a folder is given."""
    is_hypotheses: Callable[[str, Options], bool] | None = None
    """Whether a file holds a recogniser's output for the rows of the others."""


def read_lines(path: str, options: Options) -> Iterator[tuple[int, str]]:
    """Numbered lines, with their ends. Those of Unix, Windows and old Macs all count."""
    name = display_name(path)
    with open_input(path) as stream:
        try:
            text = io.TextIOWrapper(stream, options.encoding)
        except LookupError:
            raise SettingsError(
                f'"{options.encoding}" is not an encoding.\nGive one such as utf-16 or cp1252.'
            ) from None
        remedy = "Give the file's encoding with --encoding, such as cp1252 or utf-16."
        for number in count(1):
            try:
                line = text.readline(MAX_LINE_BYTES + 1)
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):  # it was raised for a block that starts in this line
                    number += error.object[: error.start].count(b"\n")
                raise Row({}, name, number).error(f"the text is not {options.encoding}.", remedy) from None
            if not line:
                return
            if len(line) > MAX_LINE_BYTES:
                raise line_too_long(name, number)
            if "\0" in line:
                raise Row({}, name, number).error(
                    f"the line has a zero byte, so it is not {options.encoding} text.", remedy
                )
            yield number, line.removeprefix("\ufeff")  # files that were joined have one in the middle too


def read_json_lines(path: str, options: Options) -> Iterator[Row]:
    name = display_name(path)
    return (parse_line(line.encode(), name, number) for number, line in read_lines(path, options) if line.strip())


def read_json(path: str, options: Options, shape: type[T], kind: str) -> T:
    """A whole file, which may be one line of any length. `kind` names what it should be, for the message."""
    with open_input(path) as stream:
        data = stream.read()
    try:
        return msgspec.json.decode(data.decode(options.encoding).removeprefix("\ufeff"), type=shape)
    except (UnicodeError, LookupError):
        cause = f"the text is not {options.encoding}.\nGive the file's encoding with --encoding."
    except RecursionError:
        cause = "the JSON is nested too deeply."
    except msgspec.DecodeError as error:
        cause = f"not {kind}: {str(error).replace('`', chr(34))}.\nCheck --from."
    raise InputError(f"{display_name(path)}: {cause}")


def in_audio_folder(name: str, options: Options) -> str | None:
    return str(options.audio_folder.absolute() / name) if options.audio_folder else None


def record(row: Row, **fields: object) -> Row:
    """From the same place, with those of `fields` that are not None."""
    return Row({name: value for name, value in fields.items() if value is not None}, row.file, row.number)
