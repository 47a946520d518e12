"""What a task showed its annotators. An export lacks the labelling configuration, which would name those fields."""

from collections.abc import Sequence
from typing import NamedTuple

from arnlu.formats.annotations.answers import audio_path, is_audio
from arnlu.formats.annotations.label_studio.tasks import Result, Task
from arnlu.formats.base import Options
from arnlu.records import Record, Row

_TEXT_NAMES = "text", "utterance", "sentence", "transcript", "transcription", "dialogue", "$undefined$"


class Subject(NamedTuple):
    text: str | None
    paragraphs: list[Record] | None  # the turns of a dialogue, in place of a text
    audio: str | None
    fields: Record  # of its row: those above, the id, and the rest of the task's data


def subject_of(task: Task, results: Sequence[Result], entry: Row, options: Options) -> Subject:
    data = task.data
    audio_key = _chosen_key("audio", data, entry, options) or _audio_key(data)
    text_key = _chosen_key("text", data, entry, options) or _text_key(data, audio_key, results, entry)
    content = data[text_key] if text_key else None
    if text_key and not (isinstance(content, str) or _is_dialogue(content)):
        raise entry.error(f'"{text_key}" is not a text.', "Name the field that is, with --column text=KEY.")
    if text_key not in (None, "text"):
        options.report_choice(f'Read "{text_key}" as text.')
    text = content if isinstance(content, str) else None
    if text is not None and text.startswith(("/data/", "s3://", "gs://", "http")) and text.endswith(".txt"):
        raise entry.error(f"the task has only the address of its text, {text[:80]}.", "Put the text in its place.")
    audio = audio_path(str(data[audio_key]), options) if audio_key else None
    named = {"id": data.get("id", task.id), "text": text, "audio": audio}
    fields = {name: value for name, value in named.items() if value is not None}
    for name, value in data.items():
        if name not in (text_key, audio_key, "text", "audio", "entities"):
            fields.setdefault(name, value)
    return Subject(text, content if isinstance(content, list) else None, audio, fields)


def _chosen_key(field: str, data: Record, entry: Row, options: Options) -> str | None:
    key = options.columns.get(field)
    if key is None or key in data:
        return key
    if options.is_joining:
        return None
    raise entry.error(f'the task has no "{key}".', f"Its data has: {', '.join(data)}.")


def _audio_key(data: Record) -> str | None:
    if isinstance(data.get("audio"), str):
        return "audio"
    return next((key for key, value in data.items() if key != "text" and is_audio(value)), None)


def _text_key(data: Record, audio_key: str | None, results: Sequence[Result], entry: Row) -> str | None:
    """The words that were labelled show best which text it was, and then the name of the tag that showed it."""
    keys = [
        key for key in data if key not in ("id", audio_key) and (isinstance(data[key], str) or _is_dialogue(data[key]))
    ]
    if len(keys) == 1 and not audio_key:
        return keys[0]
    quoted = [words for result in results if (words := result.quoted_words())]
    keys = [key for key in keys if quoted and all(words in data[key] for words in quoted)] or keys
    for name in (*(result.to_name.removeprefix("$") for result in results), *_TEXT_NAMES):
        for key in keys:
            if key.lower() == name.lower():
                return key
    if audio_key and not quoted:
        return None
    if len(keys) == 1:
        return keys[0]
    raise entry.error(
        f"cannot tell which of the task's fields is its text: {', '.join(data) or 'it has none'}.",
        "Name it with --column text=KEY.",
    )


def _is_dialogue(value: object) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(turn, dict) and isinstance(turn.get("text"), str) for turn in value)
