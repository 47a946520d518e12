"""Bytes in and out: plain files, `.gz` and pipes, read in blocks of whole lines and replaced atomically."""

import codecs
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO, cast

from arnlu import _core
from arnlu.errors import ArnluError, InputError, SettingsError
from arnlu.records.scratch import replacing

FilePath = str | os.PathLike[str]

MAX_LINE_BYTES = 64 << 20
BLOCK_BYTES = 256 << 10


class Block(NamedTuple):
    """Consecutive whole lines of one file."""

    first_line: int
    data: bytes

    def numbered_lines(self) -> Iterator[tuple[int, bytes]]:
        """The lines that are not blank."""
        return ((number, line) for number, line in enumerate(self.data.split(b"\n"), self.first_line) if line.strip())


class PackedFile(str):
    """The name of a file inside an archive. `open_input` reads it like any other, and nothing is unpacked to disk."""

    open: Callable[[], BinaryIO]


def display_name(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


@contextmanager
def _gzip_by_name(stream: BinaryIO, path: FilePath, mode: str) -> Iterator[BinaryIO]:
    if not os.fspath(path).lower().endswith(".gz"):
        yield stream
        return
    from isal import igzip, isal_zlib  # plain files start sooner without it

    try:
        # No name or time in the header, so that equal rows give equal files.
        with igzip.IGzipFile(filename="", mode=mode, fileobj=stream, mtime=0) as packed:
            yield cast(BinaryIO, packed)
    except (igzip.BadGzipFile, EOFError, isal_zlib.IsalError) as error:  # type: ignore[misc]
        if mode != "rb":
            raise
        raise InputError(f"{path}: not a complete gzip file ({error}).\nCopy it again, or correct its name.") from None


def _open_file(path: FilePath) -> BinaryIO:
    return path.open() if isinstance(path, PackedFile) else Path(path).open("rb")


@contextmanager
def open_input(path: FilePath) -> Iterator[BinaryIO]:
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else _open_file(path) as raw,
            _gzip_by_name(raw, path, "rb") as stream,
        ):
            yield stream
    except OSError as error:
        raise InputError(f"Cannot read {display_name(path)}: {error.strerror}.") from None


def line_too_long(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, line {number}: the row is over the limit of {MAX_LINE_BYTES >> 20} MiB.\n"
        "Write one record a line, and split very long recordings."
    )


def read_blocks(path: FilePath, size: int = BLOCK_BYTES) -> Iterator[Block]:
    line_number = 1
    with open_input(path) as stream:
        while data := stream.read(size):
            whole_lines = _core.count_line_feeds(data)
            last_start = data.rfind(b"\n") + 1
            data += stream.readline(MAX_LINE_BYTES + 1)
            if len(data) - last_start > MAX_LINE_BYTES:
                raise line_too_long(display_name(path), line_number + whole_lines)
            yield Block(line_number, data.removeprefix(codecs.BOM_UTF8) if line_number == 1 else data)
            line_number += whole_lines + 1


def stem(path: FilePath) -> str:
    """The file's name without its extension, or the two of a .gz file."""
    return Path(Path(path).name.removesuffix(".gz")).stem


def is_file(path: FilePath) -> bool:
    """Unlike `Path.is_file`, false for a name that is too long or may not be looked at."""
    return os.path.isfile(path)  # noqa: PTH113


def is_stream(path: FilePath) -> bool:
    """Standard output, a device or a named pipe: none can be renamed over, or have files beside it."""
    return path == "-" or (os.path.exists(path) and not is_file(path))  # noqa: PTH110


@contextmanager
def open_output(path: FilePath) -> Iterator[BinaryIO]:
    """A stream for `path`. If the block fails, a file that was there stays as it was."""
    try:
        if path == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        target = Path(path)
        with (
            nullcontext(target) if is_stream(target) else replacing(target) as destination,
            destination.open("wb") as raw,
            _gzip_by_name(raw, path, "wb") as stream,
        ):
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ArnluError(f"Cannot write {'standard output' if path == '-' else path}: {error.strerror}.") from None


def check_report_path(report: FilePath, inputs: Iterable[FilePath], outputs: Iterable[FilePath] = ()) -> None:
    """Refuse a report that would take the place of a file that the command reads or writes, under any name."""
    if os.path.realpath(report) == os.devnull:
        return
    identity = _identity(report, sys.stdout)
    for role, paths, pipe in (("input", inputs, sys.stdin), ("output", outputs, sys.stdout)):
        for path in paths:
            if _identity(path, pipe) == identity:
                raise SettingsError(
                    f"The report {report} would overwrite the {role} {path}.\n"
                    "Give --report a name of its own, such as report.html."
                )


def _identity(path: FilePath, pipe: TextIO) -> object:
    """Equal for two names of one file, even if it is yet to be written. "-" stands for `pipe`."""
    try:
        status = os.fstat(pipe.fileno()) if path == "-" else Path(path).stat()
    except (OSError, ValueError):
        return pipe if path == "-" else os.path.realpath(path)
    return status.st_dev, status.st_ino
