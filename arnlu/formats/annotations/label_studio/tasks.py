"""Label Studio's tasks, from each of its exports: JSON, the files of a target storage, JSON-MIN, CSV and TSV."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from arnlu.formats.annotations.answers import is_audio
from arnlu.formats.annotations.entries import json_entries, suffix_of, table_entries
from arnlu.formats.base import Options
from arnlu.formats.cells import Headers
from arnlu.formats.signatures import refuse_zip, wrong_kind
from arnlu.records import Label, Record, Row

KIND = "a Label Studio export"

_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_HEADERS = Headers(_BOOKKEEPING, {"annotation_id", "annotator"}, "annotation_id", "Export the project as JSON.")
_CLASS_NAMES = "intent", "label", "choice", "choices", "class", "category", "topic", "sentiment", "taxonomy"
_TRANSCRIPT_NAMES = "transcription", "transcript"
_KINDS = "labels", "paragraphlabels", "hypertextlabels", "choices", "taxonomy"


class Value(msgspec.Struct, gc=False):
    start: int | float | str | None = None
    end: int | float | str | None = None
    start_offset: int = msgspec.field(default=0, name="startOffset")
    end_offset: int = msgspec.field(default=0, name="endOffset")
    text: str | list[str] | None = None
    labels: list[Label] | None = None
    paragraphlabels: list[Label] | None = None
    choices: list[Label | list[str]] | None = None  # a nested choice is its path
    taxonomy: list[list[str]] | None = None

    def classes(self) -> list[Label]:
        return ["/".join(path) if isinstance(path, list) else path for path in self.choices or self.taxonomy or ()]


class Result(msgspec.Struct, gc=False):
    type: str = ""
    id: Label | None = None  # shared by the results of one region
    from_name: str = ""
    to_name: str = ""
    value: Value = msgspec.field(default_factory=Value)

    def quoted_words(self) -> str | None:
        """A span of text is saved with its words, and one of audio is not."""
        return self.value.text if isinstance(self.value.text, str) and self.value.start is not None else None


class Annotation(msgspec.Struct, gc=False):
    result: list[Result] | None = None
    was_cancelled: bool | None = None
    skipped: bool | None = None  # its name before version 1
    ground_truth: bool | None = None
    last_action: str | None = None
    updated_at: str | float | None = None


class Task(msgspec.Struct, gc=False):
    data: Record
    id: Label | None = None
    annotations: list[Annotation] | None = None
    completions: list[Annotation] | None = None  # their name before version 1
    predictions: list[Annotation | int] | None = None  # some exports have only their ids


def read_tasks(path: str, options: Options) -> Iterator[tuple[Row, Task]]:
    refuse_zip(path, KIND)
    is_table = suffix_of(path) in (".csv", ".tsv")
    for entry in table_entries(path, options, _HEADERS) if is_table else json_entries(path, options, KIND):
        fields = entry.fields
        if is_table:
            fields = _nested({name: _parsed(cell) for name, cell in fields.items()}, None, entry, options)
        elif "result" in fields and isinstance(fields.get("task"), dict):  # a target storage has a file an annotation
            fields = fields["task"] | {"annotations": [fields]}
        elif not isinstance(fields.get("data"), dict):
            if "_input_hash" in fields or "annotations" in fields or not _is_flat(fields):
                raise wrong_kind(entry.place(), KIND, 'it has no "data" and no "annotation_id"', fields)
            fields = _nested(fields, _names_after_id(fields), entry, options)
        yield entry, (entry if fields is entry.fields else entry._replace(fields=fields)).parse(Task)


def _is_flat(fields: Mapping[str, Any]) -> bool:
    """The oldest JSON-MIN has no annotator, and a task that nobody answered has nothing but its data and id."""
    label = fields.get("label")
    is_doccanos = "Comments" in fields or (isinstance(label, list) and any(isinstance(one, list) for one in label))
    return "annotation_id" in fields or ("id" in fields and not is_doccanos)


def _parsed(cell: str) -> Any:
    """A table has regions and several choices as JSON."""
    if cell.startswith(('[{"', '{"', '["')):
        try:
            return msgspec.json.decode(cell)
        except (msgspec.DecodeError, RecursionError):
            pass
    return cell


def _names_after_id(flat: Mapping[str, Any]) -> list[str] | None:
    """JSON-MIN has a task's data, then its id, then the answers, and then who gave them. None if it is not so."""
    names = list(flat)
    if "id" not in flat or "annotator" not in flat or names[0] == "id" or names == sorted(names):
        return None
    return names[names.index("id") + 1 : names.index("annotator")]


def _nested(flat: Mapping[str, Any], answer_names: list[str] | None, entry: Row, options: Options) -> Record:
    """A flat export's row as a task. It does not say which field is data and which an answer."""
    fields = {name: value for name, value in flat.items() if name not in _BOOKKEEPING}
    has_audio = any(map(is_audio, fields.values()))
    # The parts of a recording are in one list, and what was said of them in others, in the same order.
    region_count = max(map(_region_count, fields.values())) if has_audio else 0
    data: Record = {}
    results: list[Record] = []
    for name, value in fields.items():
        is_answer = name.lower() in _CLASS_NAMES if answer_names is None else name in answer_names
        values = _result_values(name, value, is_answer, has_audio, options)
        if not values:
            data[name] = value
        elif has_audio:
            _check_pairing(name, values, region_count, entry)
        for index, (kind, result_value) in enumerate(values):
            region = index if len(values) == region_count else None
            results.append({"type": kind, "from_name": name, "id": region, "value": result_value})
    is_answered = bool(results) or flat.get("annotation_id") not in (None, "")
    if is_answered and not results and len(data) > 1:
        options.report_choice(f"If one of {', '.join(data)} is the class, name it with --column intent=NAME.")
    annotation = {"result": results, "updated_at": flat.get("updated_at")}
    return {"id": flat.get("id"), "data": data, "annotations": [annotation] if is_answered else []}


def _region_count(value: Any) -> int:
    return (
        sum(isinstance(one, dict) and "start" in one and "labels" in one for one in value)
        if isinstance(value, list)
        else 0
    )


def _check_pairing(name: str, values: list[tuple[str, Record]], region_count: int, entry: Row) -> None:
    kind, value = values[0]
    is_of_whole = kind == "choices" and len(values) == 1
    if region_count and len(values) != region_count and "start" not in value and not is_of_whole:
        raise entry.error(
            f'the task has {region_count} regions and {len(values)} answers in "{name}", which cannot be paired.',
            "Export the project as JSON.",
        )


def _result_values(
    name: str, value: Any, is_answer: bool, has_audio: bool, options: Options
) -> list[tuple[str, Record]]:
    """The type and the value of each result that a field holds."""
    values = value if isinstance(value, list) else [value]
    if all(isinstance(one, dict) and not one.keys().isdisjoint(_KINDS) for one in values):
        return [(next(kind for kind in _KINDS if kind in one), one) for one in values]
    if has_audio and (name.lower() in _TRANSCRIPT_NAMES or (is_answer and name.lower() == "text")):
        return [("textarea", one if isinstance(one, dict) else {"text": [one]}) for one in values]
    is_class = name == options.columns.get("intent") or (is_answer and name != options.columns.get("text"))
    if is_class and all(isinstance(one, str) and one for one in values):
        return [("choices", {"choices": [one]}) for one in values]
    return []
