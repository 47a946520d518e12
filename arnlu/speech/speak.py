"""`arnlu.speak`: gives rows the `audio` of their `text`."""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from tqdm import tqdm

from arnlu import registry
from arnlu.audio.segments import relative_path, rows_output
from arnlu.audio.writing import write_flac
from arnlu.errors import SettingsError
from arnlu.protocols import TtsBackend
from arnlu.records import Record, Row, Source, line_with, read_rows, with_fields
from arnlu.records.files import FilePath, is_stream, stem

DEFAULT_VOICE = "piper"
MAX_CHARACTERS = 20_000  # a row's audio is held in memory


class _Said(msgspec.Struct):
    text: str
    agent: str | None = None


def speak(
    rows: Source, folder: FilePath, *, tts: str | Sequence[str] = DEFAULT_VOICE, agent: bool = False
) -> list[Record]:
    """Copies of the rows with `audio`: the path of a FLAC file in `folder`. With `agent`, `agent_audio` too.

    `tts` is `NAME[:SOURCE]`, or several, of which each group or dialogue gets one. A file that an earlier call made
    for the same voice and text is used again.
    """
    return [with_fields(row.fields, new) for row, new in _spoken(rows, Path(folder), tts, agent, str)]


def speak_file(
    source: FilePath,
    output: FilePath,
    *,
    folder: FilePath | None = None,
    tts: str | Sequence[str] = DEFAULT_VOICE,
    agent: bool = False,
    progress: bool = False,
) -> int:
    """`speak` from one file to another, returning the number of rows. For out.jsonl, `folder` defaults to out-audio."""
    if folder is None:
        if is_stream(output):
            raise SettingsError("The audio needs a folder.\nGive one with --audio-folder.")
        folder = Path(output).with_name(f"{stem(output)}-audio")
    count = 0
    with rows_output(source, output) as write:
        # Paths are written as from `source`, like the rows' own, and moved with those.
        spoken = _spoken(source, Path(folder), tts, agent, lambda path: relative_path(path, source))
        for row, new in tqdm(spoken, unit=" rows", leave=False, disable=None if progress else True):
            write(line_with(row.line, new))
            count += 1
    return count


def _spoken(
    source: Source, folder: Path, tts: str | Sequence[str], agent: bool, name: Callable[[Path], str]
) -> Iterator[tuple[Row, Record]]:
    voices = [tts] if isinstance(tts, str) else list(tts) or [DEFAULT_VOICE]
    classes = {voice: registry.find("TTS backend", registry.split_spec(voice)[0]) for voice in voices}

    @cache
    def backend(voice: str) -> TtsBackend:
        loaded: TtsBackend = classes[voice](registry.split_spec(voice)[1])
        return loaded

    def recording(row: Row, text: str, turn: int) -> str:
        if len(text) > MAX_CHARACTERS:
            cause = f"the text has {len(text):,} characters, and the limit for speaking is {MAX_CHARACTERS:,}."
            raise row.error(cause, "Split it into shorter rows.")
        voice = voices[turn % len(voices)]
        digest = hashlib.sha256(ascii((voice, text)).encode()).hexdigest()
        path = folder / digest[:2] / f"{digest[2:24]}.flac"  # a million files are too many for one folder
        if not path.exists():
            speaker = backend(voice)
            write_flac(path, speaker.speak(text) if text.strip() else np.zeros(0), speaker.sample_rate)
        return name(path)

    for row in read_rows(source):
        said = row.parse(_Said)
        row.transcripts()
        turn = zlib.crc32(ascii(row.group()).encode())
        new = {"audio": recording(row, said.text, turn)}
        if agent and said.agent:
            new["agent_audio"] = recording(row, said.agent, turn + 1)
        yield row, new
