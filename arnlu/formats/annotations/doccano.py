"""doccano's exports: JSON Lines, JSON, CSV or fastText, alone or in the zip that has a file for each annotator."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from arnlu.formats.annotations.answers import (
    Answer,
    Item,
    as_intent,
    audio_path,
    in_order,
    is_audio,
    located_entity,
    settled_rows,
)
from arnlu.formats.annotations.entries import json_entries, suffix_of, table_entries
from arnlu.formats.archives import is_zip, open_zip
from arnlu.formats.base import Format, Options, read_lines
from arnlu.formats.cells import Headers
from arnlu.formats.offsets import Offsets
from arnlu.formats.signatures import wrong_kind
from arnlu.records import Label, Record, Row
from arnlu.records.files import display_name, open_input

_KIND = "a doccano export"
_SUFFIXES = ".jsonl", ".json", ".json1", ".csv", ".txt"
_LABEL_FIELDS = "label", "labels", "cats", "entities", "annotations"  # by the kind of project, and the version
_TOOL_FIELDS = frozenset({"id", "text", "data", "filename", "relations", "user", "annotation_approver", *_LABEL_FIELDS})
_EMPTY: tuple[object, ...] = [], {}, None
_HEADERS = Headers({"id", "text", "data", "label", "user", "comments"}, {"text", "data"}, "text", "Export it again.")
_FASTTEXT_LABEL = re.compile(r"__label__(\S+)\s*")


class _Annotation(msgspec.Struct, gc=False):
    label: Label | None = None
    start_offset: int | None = None
    end_offset: int | None = None
    user: int | str | None = None


_Mark = Label | tuple[int, int, Label] | _Annotation


class _Example(msgspec.Struct, gc=False):
    id: Label | None = None
    label: list[_Mark] | Label | None = None
    labels: list[_Mark] | None = None
    cats: list[_Mark] | None = None
    entities: list[_Mark] | None = None
    annotations: list[_Annotation] | None = None
    relations: list[object] | None = None

    def marks_by_user(self) -> list[list[_Mark]]:
        """Only the oldest exports have several people's in one example."""
        if self.annotations:
            by_user: dict[object, list[_Mark]] = {}
            for annotation in self.annotations:
                by_user.setdefault(annotation.user, []).append(annotation)
            return list(by_user.values())
        label = [self.label] if isinstance(self.label, (str, int)) else self.label
        marks = [*(label or ()), *(self.labels or ()), *(self.cats or ()), *(self.entities or ())]
        return [marks] if marks else []


def read_doccano(path: str, options: Options) -> Iterator[Row]:
    if not is_zip(path):
        yield from _rows(path, options)
        return
    with open_zip(path) as tree:
        files = [file for file in tree.values() if suffix_of(file) in _SUFFIXES]
        if not files or len({parts[:-1] for parts in tree}) > 1:
            raise wrong_kind(path, _KIND, "it is not a zip of annotators' files", (parts[-1] for parts in tree))
        for file in files:
            with open_input(file) as stream:
                is_empty = not stream.read(1024).strip()  # that of a member who has confirmed nothing
            if not is_empty:
                yield from _rows(file, options)


def _rows(path: str, options: Options) -> Iterator[Row]:
    read = {".csv": _table_entries, ".txt": _fasttext_entries}.get(suffix_of(path))
    for entry in read(path, options) if read else json_entries(path, options, _KIND):
        yield _item(entry, options).on_its_way(entry)


def _table_entries(path: str, options: Options) -> Iterator[Row]:
    """An example's classes are joined by "#". The oldest tables have a row for each class of each user instead."""
    entries: dict[object, Row] = {}
    for entry in table_entries(path, options, _HEADERS):
        cells = {name: cell for name, cell in entry.fields.items() if (name, cell) != ("comments", "[]")}
        text = cells.get("text") or cells.get("data", "")
        key = (cells["id"], cells["user"], text) if "id" in cells and "user" in cells else entry.number
        first = entries.setdefault(key, entry._replace(fields=cells | {"text": text, "label": []}))
        first.fields["label"].extend(filter(None, map(str.strip, cells.get("label", "").split("#"))))
    return iter(entries.values())


def _fasttext_entries(path: str, options: Options) -> Iterator[Row]:
    for number, line in read_lines(path, options):
        if text := _FASTTEXT_LABEL.sub("", line).partition("__comment__")[0].strip():
            yield Row({"text": text, "label": _FASTTEXT_LABEL.findall(line)}, display_name(path), number)


def _item(entry: Row, options: Options) -> Item:
    given = entry.fields
    content = given["text"] if "text" in given else given.get("data", given.get("filename"))
    if not isinstance(content, str) or given.keys().isdisjoint(_LABEL_FIELDS) or "_task_hash" in given:
        reason = 'it needs a "text" and its "label", "labels", "cats", "entities" or "annotations"'
        raise wrong_kind(entry.place(), _KIND, reason, entry.fields)
    example = entry.parse(_Example)
    is_recording = "text" not in given and is_audio(content)
    fields: Record = {} if example.id is None else {"id": example.id}
    if is_recording:
        fields["audio"] = audio_path(content, options)
    else:
        fields["text"], fields["entities"] = content, []
    for name, value in given.items():
        if name not in _TOOL_FIELDS and value not in _EMPTY:
            fields.setdefault(name, value)
    if example.relations:
        options.notes["relations between entities, left out"] += len(example.relations)

    answers = [Answer(_labels(marks, content, is_recording, entry, options)) for marks in example.marks_by_user()]
    # Each annotator's file has every example, so one with no labels is no vote against another's.
    return Item(None if example.id is None else (str(example.id), content), fields, answers)


def _labels(marks: Sequence[_Mark], text: str, is_recording: bool, entry: Row, options: Options) -> Record:
    if is_recording:
        return {"text": " ".join(map(str, marks))}
    classes: list[Label] = []
    spans: list[tuple[int, int, Label]] = []
    for mark in marks:
        if isinstance(mark, tuple):
            spans.append(mark)
        elif not isinstance(mark, _Annotation):
            classes.append(mark)
        elif mark.label is None or (mark.start_offset is None and "annotations" not in entry.fields):
            raise wrong_kind(entry.place(), _KIND, 'an annotation lacks its "label" or its "start_offset"')
        elif mark.start_offset is None or mark.end_offset is None:
            classes.append(mark.label)
        else:
            spans.append((mark.start_offset, mark.end_offset, mark.label))
    if "annotations" in entry.fields:
        options.report_choice("The labels are numbers, since this kind of export does not have their names.")
    labels: Record = {"intent": as_intent(classes, options)} if classes else {}
    if spans:
        offsets = Offsets(text, utf16=True)
        labels["entities"] = in_order([located_entity(entry, text, offsets, span, None, options) for span in spans])
    return labels


DOCCANO = Format(read_doccano, ("*.jsonl", "*.json", "*.json1", "*.csv", "*.zip"), combine=settled_rows)
