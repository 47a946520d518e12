"""Prodigy's JSON Lines, as `db-out` writes them."""

from collections.abc import Iterator

import msgspec

from arnlu.formats.annotations.answers import (
    Answer,
    Item,
    as_intent,
    audio_path,
    in_order,
    located_entity,
    settled_rows,
)
from arnlu.formats.annotations.entries import json_entries
from arnlu.formats.base import Format, Options
from arnlu.formats.offsets import Offsets
from arnlu.formats.signatures import refuse_zip, wrong_kind
from arnlu.records import Label, Record, Row

_KIND = "a Prodigy export"
_SPAN_VIEWS = "ner_manual", "spans_manual"
_REFUSALS = {"reject": "rejected answers, left out", "ignore": "ignored answers, left out"}


class _Span(msgspec.Struct, gc=False):
    start: int
    end: int
    label: Label | None = None  # None if it was only highlighted, as a pattern's match is
    text: str | None = None
    answer: str | None = None


class _Task(msgspec.Struct, gc=False):
    answer: str | None = None
    text: str | None = None
    spans: list[_Span] | None = None
    label: Label | None = None
    accept: list[Label] | None = None
    audio: str | None = None
    path: str | None = None
    transcript: str | None = None
    audio_spans: list[object] | None = None
    relations: list[object] | None = None
    input_hash: int | None = msgspec.field(default=None, name="_input_hash")
    view: str | None = msgspec.field(default=None, name="_view_id")
    reviewed_view: str | None = msgspec.field(default=None, name="view_id")
    annotator: str | None = msgspec.field(default=None, name="_annotator_id")
    session: str | None = msgspec.field(default=None, name="_session_id")


_TOOL_FIELDS = frozenset(
    {*_Task.__struct_encode_fields__, "tokens", "options", "config", "versions", "sessions", "html"}
)


def read_prodigy(path: str, options: Options) -> Iterator[Row]:
    refuse_zip(path, _KIND)
    for entry in json_entries(path, options, _KIND):
        if entry.fields.keys().isdisjoint(("answer", "spans", "accept", "_input_hash")):
            raise wrong_kind(entry.place(), _KIND, 'it has no "answer"', entry.fields)
        task = entry.parse(_Task)
        if task.answer in _REFUSALS:
            options.notes[_REFUSALS[task.answer]] += 1
        elif task.answer in ("accept", None):
            if task.answer is None:
                options.notes['tasks with no "answer", read as accepted'] += 1
            yield _item(task, entry, options).on_its_way(entry)
        else:
            raise entry.error(f'the answer is "{task.answer[:40]}".', 'It must be "accept", "reject" or "ignore".')


def _item(task: _Task, entry: Row, options: Options) -> Item:
    fields = {name: value for name, value in entry.fields.items() if name not in _TOOL_FIELDS and name[:1] != "_"}
    labels: Record = {}
    view = task.reviewed_view or task.view
    # A recording may be saved whole, as a data URI, and its "text" is only its file's name.
    recording = task.path if task.audio and task.audio.startswith("data:") else task.audio
    if recording:
        fields["audio"] = audio_path(recording, options)
    if task.transcript is not None and task.audio:
        labels["text"] = task.transcript
    elif task.text is not None and (task.spans or not task.audio):
        fields = {"text": task.text} | fields
        if task.spans is not None or view in _SPAN_VIEWS:
            labels |= _entities(task, view, entry, options)
    elif not recording:
        raise entry.error('the task has no "text", and no path of a recording.')
    if classes := task.accept or ([task.label] if task.label is not None and view in (None, "classification") else []):
        labels["intent"] = as_intent(classes, options)
    if task.audio_spans or task.relations:
        options.notes["regions of audio and relations, left out"] += len(task.audio_spans or task.relations or ())
    key = None if task.input_hash is None else (task.input_hash, task.text, recording)
    return Item(key, fields, [Answer(labels, task.annotator or task.session or "", is_final=task.view == "review")])


def _entities(task: _Task, view: str | None, entry: Row, options: Options) -> Record:
    if view in ("classification", "choice"):  # its spans only show why the text was picked
        return {}
    if view == "ner":
        options.notes["answers to one suggested entity, whose texts may have others that are not marked"] += 1
    text = task.text or ""
    offsets = Offsets(text, utf16=False)
    entities = []
    for span in task.spans or ():
        if span.answer in _REFUSALS:
            options.notes["rejected or ignored spans, left out"] += 1
        elif span.label is not None:
            entities.append(
                located_entity(entry, text, offsets, (span.start, span.end, span.label), span.text, options)
            )
    return {"entities": in_order(entities)}


PRODIGY = Format(read_prodigy, ("*.jsonl",), combine=settled_rows)
