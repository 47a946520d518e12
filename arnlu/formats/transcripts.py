"""What speech tools write: NeMo manifests, Kaldi's `text`, CTM, and the JSON of Whisper and Amazon Transcribe."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from pathlib import Path

import msgspec

from arnlu.errors import InputError
from arnlu.formats.base import (
    Format,
    Options,
    not_in_encoding,
    read_json,
    read_json_lines,
    read_lines,
    read_loose_json,
    record,
)
from arnlu.formats.ids import with_distinct_ids
from arnlu.formats.markup import join_words
from arnlu.records import Label, Record, Row
from arnlu.records.files import display_name, stem

_NEMO_PLACEHOLDERS = {"text": ("-",), "label": ("infer", "-", "")}  # what its diarisation manifests must hold
_CTM_NON_WORDS = frozenset({"@", "<eps>", "<s>", "</s>", "<sil>", "!sil", "<b>", "<blank>"})
_WHISPER_CPP_MARKS = re.compile(r" ?\[(?:BLANK_AUDIO|_[A-Z]+_\w*)\]")


def read_records(path: str, options: Options) -> Iterator[Row]:
    """arnlu's own. This is the default format, so a file whose first line is no record may be of another."""
    rows = read_json_lines(path, options)
    try:
        first = next(rows, None)
    except InputError as error:
        if "JSON" not in str(error):
            raise
        raise InputError(f'{error}\nFor another format, give --from; "arnlu convert --help" lists them.') from None
    if first is not None:
        yield first
        yield from rows


class _ManifestEntry(msgspec.Struct):
    audio_filepath: str
    text: str | None = None
    pred_text: str | None = None
    label: Label | None = None
    offset: float | None = None
    duration: float | None = None


def read_nemo(path: str, options: Options) -> Iterator[Row]:
    rows = []
    for row in read_json_lines(path, options):
        entry = row.parse(_ManifestEntry)
        for name, placeholders in _NEMO_PLACEHOLDERS.items():
            if getattr(entry, name) in placeholders:
                options.notes[f'rows whose "{name}" is only a placeholder, read as having none'] += 1
                setattr(entry, name, None)
        if entry.label is not None:
            options.report_choice('Read "label" as intent.')
        row_id = stem(entry.audio_filepath)
        if entry.offset:
            row_id += f"-{entry.offset:.3f}"
        fields = {"id": row_id, "audio": _nemo_audio(entry), "text": entry.text, "asr": entry.pred_text}
        others = {
            name: value
            for name, value in row.fields.items()
            if name not in _ManifestEntry.__struct_fields__ and value is not None
        }
        rows.append(record(row, **(fields | {"intent": entry.label} | others)))
    if any(row.fields.get("text") for row in rows):
        return iter(rows)
    # A manifest that is only for transcribing has an empty text in every row.
    return (record(row, **{**row.fields, "text": None}) for row in rows)


def _nemo_audio(entry: _ManifestEntry) -> str | Record:
    if entry.offset is None:
        return entry.audio_filepath
    audio: Record = {"path": entry.audio_filepath, "start": entry.offset}
    if entry.duration:
        audio["end"] = round(entry.offset + entry.duration, 6)
    return audio


def _audio_path(row: Row) -> Path:
    audio = row.fields["audio"]
    return Path(row.file or "").parent / str(audio.get("path") if isinstance(audio, dict) else audio)


def read_kaldi(path: str, options: Options) -> Iterator[Row]:
    file = display_name(path)
    for number, line in read_lines(path, options):
        if words := line.split():
            yield Row({"id": words[0], "text": " ".join(words[1:])}, file, number)


@dataclass
class _CtmChannel:
    first_line: int
    words: list[tuple[float, str]] = field(default_factory=list)  # with their start times
    alternations: list[int] = field(default_factory=list)  # for each that is open, which alternative is being read


def read_ctm(path: str, options: Options) -> Iterator[Row]:
    """One row for each channel of each recording. Of SCTK's alternatives, the first is taken."""
    file = display_name(path)
    channels: dict[tuple[str, str], _CtmChannel] = {}
    for number, line in read_lines(path, options):
        columns = line.strip().split("\t") if line.count("\t") >= 4 else line.split()
        if not line.strip() or line.lstrip().startswith(";;"):
            continue
        try:
            recording, channel_name, start, duration, word = map(str.strip, columns[:5])
            if (recording, channel_name) not in channels:
                channels[recording, channel_name] = _CtmChannel(number)
            _add_ctm_word(channels[recording, channel_name], start, duration, word, options)
        except (ValueError, IndexError):
            cause = f"not a line of CTM: {line.strip()[:60]!r}."
            raise Row({}, file, number).error(cause, "It needs: recording channel start duration word.") from None
    channel_counts = Counter(recording for recording, _ in channels)
    for (recording, channel_name), channel in channels.items():
        row_id = f"{recording}-{channel_name}" if channel_counts[recording] > 1 else recording
        text = join_words([word for _, word in sorted(channel.words, key=itemgetter(0))])
        row = Row({"id": row_id, "asr": text}, file, channel.first_line)
        if channel.alternations:
            raise row.error("the recording has an <ALT_BEGIN> with no <ALT_END>.")
        yield row


def _add_ctm_word(channel: _CtmChannel, start: str, duration: str, word: str, options: Options) -> None:
    lowered = word.lower()
    if lowered == "<alt_begin>":
        channel.alternations.append(0)
        options.notes["sets of alternative words, read as their first"] += 1
    elif lowered == "<alt>":
        channel.alternations[-1] += 1
    elif lowered == "<alt_end>":
        channel.alternations.pop()
    elif word and lowered not in _CTM_NON_WORDS and not any(channel.alternations):
        if start == "*":  # no time is given, so it follows the word before
            channel.words.append((channel.words[-1][0] if channel.words else 0.0, word))
        elif math.isfinite(float(start) + float(duration)):
            channel.words.append((float(start), word))
        else:
            raise ValueError(start)


class _Segment(msgspec.Struct):
    text: str


class _TimedSegment(_Segment):
    """An item of a bare list, as faster-whisper's users save it. One with no time could be a whole recording."""

    start: object


class _WhisperResult(msgspec.Struct):
    text: str | None = None
    segments: list[_Segment] | None = None  # all that WhisperX writes
    chunks: list[_Segment] | None = None  # transformers'
    transcription: list[_Segment] | None = None  # whisper.cpp's


def read_whisper(path: str, options: Options) -> Iterator[Row]:
    where = Row({}, display_name(path), 1)
    result: _WhisperResult | list[_TimedSegment]
    result = read_loose_json(path, options, _WhisperResult | list[_TimedSegment], "Whisper's JSON")
    if isinstance(result, list):
        result = _WhisperResult(segments=list(result))
    if result == _WhisperResult():
        raise where.error(
            'not Whisper\'s JSON: it has no "text" or "segments".', "If another tool wrote it, name that with --from."
        )
    try:
        if result.text:
            text = _mended(result.text)
        elif result.transcription:
            text = _whisper_cpp_text([segment.text for segment in result.transcription])
        else:
            text = _joined_segments([segment.text for segment in result.segments or result.chunks or ()])
    except UnicodeError:
        raise not_in_encoding(where, options) from None
    yield record(where, id=stem(path), asr=text.strip())


def _mended(text: str) -> str:
    """With the bytes of a character that was split between two tokens put together again."""
    return text.encode(errors="surrogateescape").decode()


def _joined_segments(texts: Sequence[str]) -> str:
    return join_words([_mended(text).strip() for text in texts if text.strip()])


def _whisper_cpp_text(texts: Sequence[str]) -> str:
    """Its segments may end inside a word, and carry their own spaces, unless they were trimmed to whole words."""
    whole = _mended("".join(texts))
    were_trimmed = whole == "".join(texts) and not any(text.startswith(" ") for text in texts)
    return _WHISPER_CPP_MARKS.sub("", _joined_segments(texts) if were_trimmed else whole)


class _Transcript(msgspec.Struct):
    transcript: str


class _Results(msgspec.Struct):
    transcripts: list[_Transcript]


class _CallTurn(msgspec.Struct, rename="pascal"):
    content: str
    begin_offset_millis: float = 0


class _Job(msgspec.Struct):
    results: _Results | None = None
    turns: list[_CallTurn] | None = msgspec.field(default=None, name="Transcript")  # Call Analytics'


def read_amazon(path: str, options: Options) -> Iterator[Row]:
    where = Row({}, display_name(path), 1)
    job = read_json(path, options, _Job, "Amazon Transcribe's JSON")
    if job.results is not None:
        texts = [part.transcript for part in job.results.transcripts]
    elif job.turns is not None:
        options.report_choice("Read each call as one transcript, with both sides' turns in the order of their starts.")
        texts = [turn.content for turn in sorted(job.turns, key=lambda turn: turn.begin_offset_millis)]
    else:
        raise where.error(
            'not Amazon Transcribe\'s JSON: it has no "results" or "Transcript".',
            "Give the transcript that the job wrote. If another tool wrote the file, name that with --from.",
        )
    yield record(where, id=stem(path), asr=_joined_segments(texts))


_named_after_file = partial(with_distinct_ids, named_after=lambda row: Path(row.file or ""))

JSONL = Format(read_records, ("*.jsonl",))
NEMO = Format(read_nemo, ("*.json", "*.jsonl"), combine=partial(with_distinct_ids, named_after=_audio_path))
KALDI = Format(read_kaldi, ("text",))
CTM = Format(read_ctm, ("*.ctm",))
WHISPER = Format(read_whisper, ("*.json",), combine=_named_after_file)
AMAZON = Format(read_amazon, ("*.json",), combine=_named_after_file)
