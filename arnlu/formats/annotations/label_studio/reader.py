"""Label Studio's annotations of texts, dialogues and recordings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from arnlu.errors import InputError
from arnlu.formats.annotations.answers import Answer, Item, settled_rows
from arnlu.formats.annotations.label_studio.results import ResultReader
from arnlu.formats.annotations.label_studio.subject import subject_of
from arnlu.formats.annotations.label_studio.tasks import Annotation, Task, read_tasks
from arnlu.formats.base import Format, Options
from arnlu.records import Record, Row

_ACCEPTED = "accepted", "fixed_and_accepted"  # by a reviewer


def read_label_studio(path: str, options: Options) -> Iterator[Row]:
    for entry, task in read_tasks(path, options):
        annotations = _valid_annotations(task, options)
        if not annotations:
            if task.predictions:
                options.report_choice("A task that has only predictions counts as not labelled.")
            yield Item(None, {}).on_its_way(entry)
            continue
        subject = subject_of(task, [result for one in annotations for result in one.result or ()], entry, options)
        reader = ResultReader(subject, entry, options)
        answers = [
            Answer(reader.labels(one.result or ()), is_final=bool(one.ground_truth) or one.last_action in _ACCEPTED)
            for one in annotations
        ]
        key = None if task.id is None else (str(task.id), subject.text, subject.audio)
        fields = subject.fields | _predicted(task, reader) if task.predictions else subject.fields
        yield Item(key, fields, answers).on_its_way(entry)


def _valid_annotations(task: Task, options: Options) -> list[Annotation]:
    """The oldest first."""
    valid = []
    for annotation in task.annotations or task.completions or ():
        if annotation.was_cancelled or annotation.skipped or annotation.last_action == "rejected":
            options.notes["annotations that were skipped, cancelled or rejected, left out"] += 1
        else:
            valid.append(annotation)
    return sorted(valid, key=lambda annotation: str(annotation.updated_at or "")) if len(valid) > 1 else valid


def _predicted(task: Task, reader: ResultReader) -> Record:
    """The last prediction, for `score` to compare with the annotation. A recording's transcript is its `asr`."""
    predictions = [prediction for prediction in task.predictions or () if isinstance(prediction, Annotation)]
    if not predictions:
        return {}
    unreported = replace(reader.options, notes=Counter(), choices=[])
    try:
        labels = reader._replace(options=unreported).labels(predictions[-1].result or ())
    except InputError:
        reader.options.notes["predictions that do not fit their task, left out"] += 1
        return {}
    reader.options.report_choice('Predictions are not labels. Each task\'s last one is in "prediction", or in "asr".')
    if "text" in labels:
        return {"asr": labels["text"]}
    for entity in labels.get("entities", ()):
        entity["text"] = (reader.subject.text or "")[entity["start"] : entity["end"]]
    prediction = {name: labels[name] for name in ("intent", "entities") if name in labels}
    return {"prediction": prediction} if prediction else {}


LABEL_STUDIO = Format(read_label_studio, ("*.json", "*.jsonl", "*.csv", "*.tsv"), combine=settled_rows)
