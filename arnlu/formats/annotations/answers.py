"""One row for each annotated item, however many people answered it and in however many files."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from arnlu.formats.base import Options
from arnlu.formats.gathering import without_cycle_collection
from arnlu.formats.offsets import Offsets
from arnlu.records import Label, Record, Row

SEGMENTS = "segments"
"""Among an answer's labels: the fields of several rows, such as the transcribed parts of one recording."""

_ITEM = "annotated_item"
_AUDIO_SUFFIXES = frozenset(
    {".wav", ".mp3", ".flac", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aiff", ".webm", ".mp4"}
)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # which Label Studio adds to a file's name


class Answer(msgspec.Struct, gc=False):
    labels: Record  # the fields that it gives a row: "intent", "entities", a recording's "text", or `SEGMENTS`
    annotator: Hashable = None  # if it is known, that person's answers to one item add up
    is_final: bool = False  # a reviewer's, or marked as the truth


class Item(msgspec.Struct, gc=False):
    key: Hashable  # equal for the entries of one item, or None if it has no others
    fields: Record  # what was shown to the annotators, and the user's own fields
    answers: list[Answer] = []

    def on_its_way(self, where: Row) -> Row:
        """A row for a reader to yield, which only `settled_rows` understands."""
        return type(where)({_ITEM: self}, where.file, where.number)


def as_intent(classes: Sequence[Label], options: Options) -> Label:
    if len(classes) == 1 or len(set(classes)) == 1:
        return classes[0]
    options.notes['answers with several classes, joined by "+" into one intent'] += 1
    return "+".join(sorted(set(map(str, classes))))


def located_entity(
    where: Row, text: str, offsets: Offsets, span: tuple[int, int, Label], words: str | None, options: Options
) -> Record:
    """The entity that a tool saved as `span`, and perhaps with its `words`."""
    start, end, label = span
    found = offsets.span(start, end, words)
    if found is None and words and text.count(words) == 1:
        options.notes["entities whose offsets missed their words, moved to them"] += 1
        found = text.index(words), text.index(words) + len(words)
    if found is None:
        cause = f"is {words[:80]!r}, but the text has {text[start:end][:80]!r}" if words else "does not fit the text"
        raise where.error(
            f'the entity "{label}" from {start} to {end} {cause}.',
            f"The text has {len(text)} characters. If it was changed after it was labelled, label it again.",
        )
    return {"start": found[0], "end": found[1], "label": label}


def in_order(entities: list[Record]) -> list[Record]:
    """With none twice, so that equal answers are equal lists."""
    if len(entities) < 2:
        return entities
    ordered = sorted(entities, key=lambda entity: (entity["start"], -entity["end"], str(entity["label"])))
    return [entity for index, entity in enumerate(ordered) if not index or entity != ordered[index - 1]]


def _file_name(reference: str) -> str:
    """Of a path, or of a URL such as Label Studio's `/data/local-files/?d=calls/1.wav`."""
    if "?" in reference or "://" in reference:
        url = urlsplit(reference)
        reference = parse_qs(url.query).get("d", [unquote(url.path)])[0]
    return PurePosixPath(reference.replace("\\", "/")).name


def is_audio(reference: object) -> bool:
    if not isinstance(reference, str) or "." not in reference or "\n" in reference:
        return False
    try:
        return PurePosixPath(_file_name(reference)).suffix.lower() in _AUDIO_SUFFIXES
    except ValueError:  # words, with something like a URL in them
        return False


def audio_path(reference: str, options: Options) -> str:
    """Where a tool's recording is. Nothing is ever fetched."""
    if options.audio_folder is None:
        options.report_choice("Kept the recordings' paths as the tool has them. If they differ, give --audio-folder.")
        return reference
    name = _file_name(reference)
    folder = options.audio_folder.absolute()
    paths = [folder / name, folder / _UPLOAD_PREFIX.sub("", unquote(name))]
    found = next((path for path in paths if path.is_file()), None)
    options.notes["recordings that are not in --audio-folder"] += found is None
    return str(found or paths[0])


def _items(rows: Iterable[Row]) -> list[Row]:
    """The first entry of each item, with the answers of all."""
    first_rows: dict[Hashable, Row] = {}
    for number, row in enumerate(rows):
        item: Item = row.fields[_ITEM]
        first = first_rows.setdefault(number if item.key is None else item.key, row)
        if first is not row:
            first.fields[_ITEM].answers += item.answers
    return list(first_rows.values())


def settled_rows(rows: Iterable[Row], options: Options) -> Iterator[Row]:
    with without_cycle_collection():
        item_rows = _items(rows)
        settled = [_settled_labels(row.fields[_ITEM].answers, options) for row in item_rows]
    parts = [part for labels in settled for part in labels.get(SEGMENTS, (labels,))]
    has_intents = any("intent" in labels for labels in parts)
    entity_lists = [labels["entities"] for labels in parts if "entities" in labels]
    has_entities = any(entity_lists) if has_intents else bool(entity_lists)
    for row, labels in zip(item_rows, settled, strict=True):
        shown: Record = row.fields[_ITEM].fields
        # An answer with no labels says that the text has no entities, unless it should have had a class too.
        gives_entities = has_entities and ("entities" in labels or ("entities" in shown and not has_intents))
        if not gives_entities and "intent" not in labels and all(value == [] for value in labels.values()):
            options.notes["items that nobody has labelled, left out"] += 1
            continue
        for fields in _segment_rows(shown, labels) if SEGMENTS in labels else (shown | labels,):
            if not has_entities:
                fields.pop("entities", None)
            if has_intents and "intent" not in fields:
                options.notes["rows that have no class, and so no intent"] += 1
            yield type(row)(fields, row.file, row.number)


def _segment_rows(shared: Record, labels: Record) -> Iterator[Record]:
    """What was said of the whole is not true of each part, so it goes under another name."""
    of_whole = {f"group_{name}": value for name, value in labels.items() if name != SEGMENTS and value != []}
    for number, segment in enumerate(labels[SEGMENTS], 1):
        names = {"id": f"{shared['id']}-{number}", "group": shared.get("group", shared["id"])} if "id" in shared else {}
        yield shared | names | of_whole | segment


def _settled_labels(answers: Sequence[Answer], options: Options) -> Record:
    if len(answers) > 1:
        answers = [answer for answer in answers if answer.labels]
    if len(answers) < 2:
        return answers[0].labels if answers else {}
    final = [answer for answer in answers if answer.is_final]
    # Each field is settled apart, since one person may have given the class and another the entities.
    votes = _votes(answers, options) | _votes(final, options)
    options.notes["items with several answers, each made into one row"] += 1
    options.notes["of those have answers that differ: the commonest was taken, and of equals the last"] += any(
        values.count(values[0]) < len(values) for values in votes.values()
    )
    return {name: max(reversed(values), key=values.count) for name, values in votes.items()}


def _votes(answers: Sequence[Answer], options: Options) -> dict[str, list[Any]]:
    """For each field, what each annotator gave."""
    by_annotator: dict[Hashable, Record] = {}
    for number, answer in enumerate(answers):
        annotator = number if answer.annotator is None else (answer.annotator,)
        earlier = by_annotator.pop(annotator, {})
        by_annotator[annotator] = earlier | answer.labels
        if "intent" in earlier and earlier["intent"] != by_annotator[annotator]["intent"]:
            options.notes["classes that the same annotator replaced later, left out"] += 1
        if "entities" in earlier and "entities" in answer.labels:
            by_annotator[annotator]["entities"] = _added(earlier["entities"], answer.labels["entities"])
    votes: dict[str, list[Any]] = {}
    for labels in by_annotator.values():
        for name, value in labels.items():
            votes.setdefault(name, []).append(value)
    return votes


def _added(earlier: Sequence[Record], later: Sequence[Record]) -> list[Record]:
    """A text is often labelled in passes, one for each label. Where two passes overlap, the later holds."""
    kept = [old for old in earlier if not any(old["start"] < new["end"] and new["start"] < old["end"] for new in later)]
    return in_order([*kept, *later])
