"""The `audio` and `agent_audio` fields: a path relative to the rows' file, audio in memory, or a part of either."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from arnlu.errors import AudioError
from arnlu.records import Record, Row, line_with
from arnlu.records.files import FilePath, is_file, open_output

FIELDS = "audio", "agent_audio"
_DATASETS_KEYS = "bytes", "array", "sampling_rate"  # as in an audio column of `datasets`; read if there is no "path"

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Segment(NamedTuple):
    path: str
    start: float = 0.0  # seconds
    end: float | None = None
    channel: int | None = None  # None for a mix of all
    content: bytes | None = None  # the file itself, if it is in memory; `path` is then only what messages call it


class _Part(msgspec.Struct):
    path: str | None = None
    start: _Seconds | None = None
    end: _Seconds | None = None
    channel: Annotated[int, msgspec.Meta(ge=0)] | None = None


_SHAPES = {name: msgspec.defstruct("Recorded", [(name, str | _Part)]) for name in FIELDS}


def segment_of(row: Row, field: str = "audio") -> Segment:
    if isinstance(content := row.fields.get(field), bytes):
        return Segment(f'"{field}"', content=content)
    given = getattr(row.parse(_SHAPES[field]), field)
    part = _Part(given) if isinstance(given, str) else given
    if isinstance(given, _Part):
        _refuse_unknown_keys(row, field)
    start = part.start or 0.0
    if part.end is not None and part.end < start:
        raise row.error(f'"{field}" starts at {start} s and ends at {part.end} s.', '"end" is a time, not a duration.')
    if part.path is None:
        return Segment(f'"{field}"', start, part.end, part.channel, _content(row, field))
    return Segment(str(Path(row.file or "").parent / part.path), start, part.end, part.channel)


def _content(row: Row, field: str) -> bytes:
    """Audio that Python code has put in a row. A row of a file must name its recording."""
    given = row.fields[field]
    if isinstance(content := given.get("bytes"), bytes):
        return content
    if row.file or given.get("array") is None:
        raise row.error(f'"{field}" has no "path" field.')
    from arnlu.audio.writing import wav_bytes  # the text tools import this module, and start sooner without numpy

    try:
        return wav_bytes(given["array"], given.get("sampling_rate"))
    except AudioError as error:
        raise row.error(str(error)) from None


def _refuse_unknown_keys(row: Row, field: str) -> None:
    """With a misspelt "end" ignored, the rest of the recording would be heard too. A table fills gaps with null."""
    for key, value in row.fields[field].items():
        if value is not None and key not in _Part.__struct_fields__ and key not in _DATASETS_KEYS:
            raise row.error(
                f'"{field}" has the unknown key "{key}".',
                'It takes "path", "start" and "end" in seconds, and "channel".',
            )


def relative_path(recording: Path, rows: FilePath) -> str:
    """How the file `rows` names a recording. For a pipe, that is from the working directory."""
    return os.path.relpath(recording.parent.resolve() / recording.name, Path(rows).parent.resolve())


def moved_audio(fields: Mapping[str, Any], folder: Path, output: FilePath) -> Record:
    """The audio fields that a row of a file in `folder` must change, to name the same recordings from `output`."""
    changes = {}
    for name in FIELDS:
        given = fields.get(name)
        path = given.get("path") if isinstance(given, dict) else given
        if isinstance(path, str) and not Path(path).is_absolute() and is_file(folder / path):
            moved = relative_path(folder / path, output)
            changes[name] = given | {"path": moved} if isinstance(given, dict) else moved
    return changes


@contextmanager
def rows_output(source: FilePath, output: FilePath) -> Iterator[Callable[[bytes], object]]:
    """A writer of whole lines from `source`. If `output` is in another folder, their audio paths are kept true."""
    folder = Path(source).parent

    def move(line: bytes) -> bytes:
        if b'audio"' not in line:
            return line
        changes = moved_audio(msgspec.json.decode(line), folder, output)
        return line_with(line, changes) if changes else line

    with open_output(output) as stream:

        def write(lines: bytes) -> None:
            if b'audio"' in lines:
                lines = b"".join(move(line + b"\n") for line in lines.split(b"\n")[:-1])
            stream.write(lines)

        yield stream.write if folder.resolve() == Path(output).parent.resolve() else write
