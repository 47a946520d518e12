"""What speech tools write: NeMo manifests, Kaldi's `text`, CTM, and the JSON of Whisper and Amazon Transcribe."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter

import msgspec

from arnlu.formats.base import Format, Options, read_json, read_json_lines, read_lines, record
from arnlu.records import Label, Record, Row
from arnlu.records.files import display_name, stem


class _Manifest(msgspec.Struct):
    audio_filepath: str
    text: str | None = None
    pred_text: str | None = None
    label: Label | None = None
    offset: float | None = None
    duration: float | None = None


def read_nemo(path: str, options: Options) -> Iterator[Row]:
    for row in read_json_lines(path, options):
        entry = row.parse(_Manifest)
        name, audio = stem(entry.audio_filepath), Record(path=entry.audio_filepath)
        if entry.offset is not None:
            name += f"-{entry.offset:.3f}" * bool(entry.offset)
            audio |= {"start": entry.offset} | (
                {"end": round(entry.offset + entry.duration, 6)} if entry.duration else {}
            )
        fields = {"id": name, "audio": audio if len(audio) > 1 else audio["path"], "text": entry.text}
        others = {key: value for key, value in row.fields.items() if key not in _Manifest.__struct_fields__}
        yield record(row, **fields | {"asr": entry.pred_text, "intent": entry.label} | others)


def read_kaldi(path: str, options: Options) -> Iterator[Row]:
    for number, line in read_lines(path, options):
        if words := line.split():
            yield Row({"id": words[0], "text": " ".join(words[1:])}, display_name(path), number)


def read_ctm(path: str, options: Options) -> Iterator[Row]:
    """One row for each channel of each recording."""
    name = display_name(path)
    channels: defaultdict[tuple[str, str], list[tuple[float, str, int]]] = defaultdict(list)
    for number, line in read_lines(path, options):
        if (columns := line.split()) and not columns[0].startswith(";;"):
            try:
                recording, channel, start, _, word, *_ = columns
                channels[recording, channel].append((float(start), word, number))
            except ValueError:
                cause = f"not a line of CTM: {line.strip()[:60]!r}."
                raise Row({}, name, number).error(cause, "It needs: recording channel start duration word.") from None
    counts = Counter(recording for recording, _ in channels)
    for (recording, channel), words in channels.items():
        text = " ".join(word for _, word, _ in sorted(words, key=itemgetter(0)) if word != "<eps>")
        yield Row(
            {"id": f"{recording}-{channel}" if counts[recording] > 1 else recording, "asr": text}, name, words[0][2]
        )


class _Piece(msgspec.Struct):
    text: str


class _Whisper(msgspec.Struct):
    text: str | None = None
    segments: list[_Piece] | None = None  # all that WhisperX writes
    transcription: list[_Piece] | None = None  # whisper.cpp's


def read_whisper(path: str, options: Options) -> Iterator[Row]:
    result, where = read_json(path, options, _Whisper, "Whisper's JSON"), Row({}, display_name(path), 1)
    pieces = result.transcription if result.segments is None else result.segments
    if result.text is None and pieces is None:
        raise where.error('not Whisper\'s JSON: it has no "text" or "segments".', "Check --from.")
    text = " ".join(piece.text.strip() for piece in pieces or ()) if result.text is None else result.text
    yield record(where, id=stem(path), asr=text.strip())


class _Transcript(msgspec.Struct):
    transcript: str


class _Results(msgspec.Struct):
    transcripts: list[_Transcript]


class _Job(msgspec.Struct):
    results: _Results


def read_amazon(path: str, options: Options) -> Iterator[Row]:
    job = read_json(path, options, _Job, "Amazon Transcribe's JSON")
    yield Row(
        {"id": stem(path), "asr": " ".join(each.transcript for each in job.results.transcripts)}, display_name(path), 1
    )


JSONL = Format(read_json_lines, ("*.jsonl",))
NEMO = Format(read_nemo, ("*.json", "*.jsonl"))
KALDI = Format(read_kaldi, ("text",))
CTM = Format(read_ctm, ("*.ctm",))
WHISPER = Format(read_whisper, ("*.json",))
AMAZON = Format(read_amazon, ("*.json",))
