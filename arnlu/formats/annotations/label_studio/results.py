"""The labels in the results of one annotation or prediction."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple

from arnlu.formats.annotations.answers import SEGMENTS, as_intent, in_order, located_entity
from arnlu.formats.annotations.label_studio.subject import Subject
from arnlu.formats.annotations.label_studio.tasks import Result, Value
from arnlu.formats.base import Options
from arnlu.formats.offsets import Offsets
from arnlu.records import Label, Record, Row


class ResultReader(NamedTuple):
    subject: Subject
    entry: Row
    options: Options

    def labels(self, results: Sequence[Result]) -> Record:
        """As an `Answer` has them."""
        region_ids = {result.id for result in results if result.value.start is not None} - {None}
        of_whole: list[Result] = []
        regions: dict[object, list[Result]] = defaultdict(list)
        for number, result in enumerate(results):
            if result.value.start is None and result.id not in region_ids:
                of_whole.append(result)
            else:
                regions[number if result.id is None else (result.id,)].append(result)
        labels = self._classes_and_words(of_whole)
        text, paragraphs, audio, _ = self.subject
        if paragraphs is not None:
            labels[SEGMENTS] = self._turns(paragraphs, list(chain(*regions.values())))
        elif text is not None and (not audio or not regions or any(result.quoted_words() for result in results)):
            entities = self._entities(text, list(chain(*regions.values())))
            if labels.get("text", text) == text:
                labels["entities"] = entities
            elif entities:
                self.options.notes["entities of a text that the annotator then typed anew, left out"] += len(entities)
        elif segments := list(filter(None, map(self._segment, regions.values()))):
            labels[SEGMENTS] = sorted(segments, key=lambda segment: segment["audio"]["start"])
        return labels

    def _leave_out(self, result: Result) -> None:
        self.options.notes[f'results of the type "{result.type}" that no field holds, left out'] += 1

    def _classes_and_words(self, results: Sequence[Result]) -> Record:
        """What the choices and the text areas say of a whole task, or of one region of a recording."""
        labels: Record = {}
        classes: dict[str, list[Label]] = {}
        for result in results:
            if chosen := result.value.classes():
                classes.setdefault(result.from_name, []).extend(chosen)
            elif result.type == "textarea" and self.subject.audio and "text" not in labels:
                lines = result.value.text or ()
                labels["text"] = lines if isinstance(lines, str) else " ".join(lines)
            else:
                self._leave_out(result)
        if classes:
            intent_name = self._intent_name(list(classes))
            if intent_name in classes:
                labels["intent"] = as_intent(classes.pop(intent_name), self.options)
            if classes:
                labels["choices"] = classes
        return labels

    def _intent_name(self, names: Sequence[str]) -> str:
        if "intent" in self.options.columns:
            return self.options.columns["intent"]
        likely = names if len(names) == 1 else [name for name in names if "intent" in name.lower()]
        if len(likely) != 1:
            raise self.entry.error(
                f"the task has several sets of choices: {', '.join(names)}.",
                "Name the one that is the intent, with --column intent=NAME.",
            )
        self.options.report_choice(f'Read the choices "{likely[0]}" as intent.')
        return likely[0]

    def _entities(self, text: str, results: Sequence[Result]) -> list[Record]:
        offsets = Offsets(text, utf16=False)
        entities = []
        for result in results:
            value = result.value
            names = value.labels or (value.classes() if result.type == "taxonomy" else ())
            if not (names and isinstance(value.start, int) and isinstance(value.end, int)):
                self._leave_out(result)
                continue
            for name in names:
                span = value.start, value.end, name
                entities.append(located_entity(self.entry, text, offsets, span, result.quoted_words(), self.options))
        return in_order(entities)

    def _turns(self, paragraphs: Sequence[Record], results: Sequence[Result]) -> list[Record]:
        """A row for each paragraph of a dialogue. A label that runs over several is in each."""
        turns = list(map(self._turn, paragraphs))
        for result in results:
            value = result.value
            if not value.paragraphlabels:
                self._leave_out(result)
                continue
            first, last = self._paragraph_range(value, len(turns))
            words = result.quoted_words() if first == last else None
            for index, name in product(range(first, last + 1), value.paragraphlabels):
                text = turns[index]["text"]
                start = value.start_offset if index == first else 0
                end = value.end_offset if index == last else len(text)
                if start != end:
                    offsets = Offsets(text, utf16=True)
                    entity = located_entity(self.entry, text, offsets, (start, end, name), words, self.options)
                    turns[index]["entities"] = in_order([*turns[index]["entities"], entity])
        return turns

    def _turn(self, paragraph: Record) -> Record:
        turn: Record = {"text": paragraph["text"], "entities": []}
        if "author" in paragraph:
            turn["speaker"] = paragraph["author"]
        if self.subject.audio and "start" in paragraph:
            times = {name: paragraph[name] for name in ("start", "end") if name in paragraph}
            turn["audio"] = {"path": self.subject.audio, **times}
        return turn

    def _paragraph_range(self, value: Value, count: int) -> tuple[int, int]:
        first, last = str(value.start), str(value.end)
        if not (first.isdecimal() and last.isdecimal() and int(first) <= int(last) < count):
            raise self.entry.error(f"a label is in the paragraphs {first} to {last}, and the task has {count}.")
        return int(first), int(last)

    def _segment(self, region: Sequence[Result]) -> Record | None:
        """A part of a recording, if it has a transcript or a class."""
        labels = self._classes_and_words([result for result in region if result.type != "labels"])
        start, end = next((one.value.start, one.value.end) for one in region if one.value.start is not None)
        if not (labels and isinstance(start, int | float) and isinstance(end, int | float)):
            self.options.notes["regions of audio with no transcript or class, left out"] += 1
            return None
        segment = {"audio": {"path": self.subject.audio, "start": round(start, 3), "end": round(end, 3)}, **labels}
        if names := [name for result in region for name in result.value.labels or ()]:
            segment["region"] = names[0]
        return segment
