"""NeMo's manifests, with what its transcription script adds to them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from arnlu.formats.base import Format, Options, read_json_lines, record
from arnlu.formats.ids import with_distinct_ids
from arnlu.formats.recognisers.phrases import in_spoken_order
from arnlu.formats.recognisers.rows import asr_fields
from arnlu.formats.recognisers.segments import Segment, TimedWord, with_posteriors
from arnlu.records import Label, Record, Row
from arnlu.records.files import stem

_PLACEHOLDERS = {"text": ("-",), "label": ("infer", "-", "")}  # what its diarisation manifests must hold


class _Word(msgspec.Struct):
    word: str
    start: float | None = None  # from the start of the clip
    end: float | None = None

    def timed(self, offset: float) -> TimedWord:
        if self.start is None or self.end is None:
            return TimedWord(self.word)
        return TimedWord(self.word, round(offset + self.start, 6), round(offset + self.end, 6))


class _Details(msgspec.Struct):
    word: list[_Word] | str | None = None
    timestamps_word: list[_Word] | None = None  # its name in NeMo 1
    word_confidence: list[float] = []
    beams: list[tuple[str, float]] = []  # hypotheses, with their log scores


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
        for name, placeholders in _PLACEHOLDERS.items():
            if getattr(entry, name) in placeholders:
                options.notes[f'rows whose "{name}" is only a placeholder, read as having none'] += 1
                setattr(entry, name, None)
        if entry.label is not None:
            options.report_choice('Read "label" as intent.')
        row_id = stem(entry.audio_filepath)
        if entry.offset:
            row_id += f"-{entry.offset:.3f}"
        fields = {"id": row_id, "audio": _nemo_audio(entry), "text": entry.text} | _heard(row, entry)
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


def _heard(row: Row, entry: _ManifestEntry) -> Record:
    if entry.pred_text is None or row.fields.keys().isdisjoint(_Details.__struct_fields__):
        return {"asr": entry.pred_text}
    details = row.parse(_Details)
    listed = details.word if isinstance(details.word, list) else details.timestamps_word or []
    words = [word.timed(entry.offset or 0) for word in listed]
    if details.word_confidence:
        words = words or list(map(TimedWord, entry.pred_text.split()))
        for word, confidence in zip(words, details.word_confidence, strict=False):
            word.confidence = confidence
    segment = Segment(entry.pred_text, words)
    if details.beams:
        segment = with_posteriors(segment, details.beams)
    return asr_fields(in_spoken_order([segment]))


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


NEMO = Format(read_nemo, ("*.json", "*.jsonl"), combine=partial(with_distinct_ids, named_after=_audio_path))
