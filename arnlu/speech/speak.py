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
from arnlu.records import Record, Row, Source, line_with, read_rows, replacing_asr, with_fields
from arnlu.records.files import FilePath, is_stream, stem

DEFAULT_VOICE = "piper"
MAX_CHARACTERS = 20_000  # a row's audio is held in memory


class _Utterances(msgspec.Struct):
    text: str
    agent: str | None = None


def speak(
    rows: Source, folder: FilePath, *, tts: str | Sequence[str] = DEFAULT_VOICE, agent: bool = False
) -> list[Record]:
    """Copies of the rows, each with `audio`: the path of a FLAC file in which its `text` is spoken.

    A row whose `audio` is replaced loses its `asr`, and the fields made from that.

    Args:
        rows: The path of a JSON Lines file, or dictionaries.
        folder: Where the audio goes. A file that an earlier call made for the same voice and text is used again.
        tts: The voice, as `NAME[:SOURCE]`; or several, of which each group or dialogue gets one.
        agent: Speak `agent` too, as `agent_audio`.

    Example:
        spoken = arnlu.speak([{"text": "wake me at seven"}], "audio", tts="piper:en_US-john-medium")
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
    """`speak` from one file to another, returning the number of rows. `tts` and `agent` are as for `speak`.

    Args:
        source: A JSON Lines file.
        output: The file to write.
        folder: Where the audio goes. For out.jsonl, the default is out-audio.
        progress: Draw a progress bar on the terminal.

    Example:
        arnlu.speak_file("rows.jsonl", "spoken.jsonl")
    """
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
    source: Source, folder: Path, tts: str | Sequence[str], agent: bool, name_in_row: Callable[[Path], str]
) -> Iterator[tuple[Row, Record]]:
    voices = [tts] if isinstance(tts, str) else list(tts) or [DEFAULT_VOICE]
    for voice in voices:  # a wrong name is refused even if no row needs that voice
        registry.find("TTS backend", registry.split_spec(voice)[0])

    @cache
    def backend(voice: str) -> TtsBackend:
        loaded: TtsBackend = registry.build("TTS backend", *registry.split_spec(voice))
        return loaded

    def recording(row: Row, text: str, voice_index: int) -> str:
        if len(text) > MAX_CHARACTERS:
            cause = f"the text has {len(text):,} characters, and the limit for speaking is {MAX_CHARACTERS:,}."
            raise row.error(cause, "Split it into shorter rows.")
        voice = voices[voice_index % len(voices)]
        digest = hashlib.sha256(ascii((voice, text)).encode()).hexdigest()
        path = folder / digest[:2] / f"{digest[2:24]}.flac"  # a million files are too many for one folder
        if not path.exists():
            speaker = backend(voice)
            write_flac(path, speaker.speak(text) if text.strip() else np.zeros(0), speaker.sample_rate)
        return name_in_row(path)

    for row in read_rows(source):
        utterances = row.parse(_Utterances)
        row.transcripts()  # refuses text that is not valid Unicode
        voice_index = zlib.crc32(ascii(row.group()).encode())
        new = {"audio": recording(row, utterances.text, voice_index)}
        if agent and utterances.agent:
            new["agent_audio"] = recording(row, utterances.agent, voice_index + 1)
        # A transcript of the recording that is replaced is not one of the new recording.
        replaces_audio = row.fields.get("audio") not in (None, new["audio"])
        yield row, replacing_asr(new) if replaces_audio else new
