"""Gives every predicted entity its `value`, and writes a tracker's spoken values as its training labels do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from arnlu.alignment.mentions import labels_of
from arnlu.records import Record, Row
from arnlu.records.dialogues import CLOCK_TIME, DONT_CARE, state_of
from arnlu.tasks.postprocessing.step import ALTERNATIVES, Evidence, Step
from arnlu.tasks.predictor import FixedSettingError
from arnlu.values.written import Notation, learn_notation

_WRITTEN_SHARE = 0.9  # a state must match exactly, so a slot needs nearly all of its labels in digits


class _Saved(msgspec.Struct, omit_defaults=True):
    labels: dict[str, Notation] = {}
    slots: dict[str, Notation] = {}
    language: str = "en"


class WrittenForms(Step):
    """A model that was saved without this step has learnt no notation, so its values are the words as heard."""

    name = "written"
    parts = ("entities", "state")

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._saved = msgspec.convert(saved or {}, _Saved)
        self._entity_value = lru_cache(maxsize=1 << 14)(self._write_entity)

    def fit(self, evidence: Evidence) -> None:
        rows, predicts = [*evidence.train_rows, *evidence.dev_rows], evidence.predictor.predicts
        labels = _counted(_entity_values(rows) if "entities" in predicts else ())
        slots = _counted(_slot_values(rows) if "state" in predicts else ())
        written_slots = {slot: values for slot, values in slots.items() if _is_in_digits(values)}
        language = evidence.settings.get("language") or "en"
        self._saved = _Saved(_notations(labels, language), _notations(written_slots, language), language)
        self._entity_value.cache_clear()

    def state(self) -> Record:
        saved: Record = msgspec.to_builtins(self._saved)
        return saved

    def kept_text(self) -> list[str]:
        if not any(notation.layouts for notation in (*self._saved.labels.values(), *self._saved.slots.values())):
            return []
        return ["`postprocessing.json` has the layouts of codes, such as `AA-9999`, without their letters and digits."]

    def adjust(self, key: str, value: Any) -> None:
        raise FixedSettingError(key, [])

    def notice(self, key: str, value: Any) -> None:
        if key == "language":
            self._saved.language = value
            self._entity_value.cache_clear()

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        return list(map(self._with_values, predictions))

    def _with_values(self, prediction: Record) -> Record:
        if entities := prediction.get("entities"):
            valued = [entity | {"value": self._entity_value(entity["label"], entity["text"])} for entity in entities]
            prediction = prediction | {"entities": valued}
        if alternatives := prediction.get(ALTERNATIVES):
            prediction = prediction | {
                ALTERNATIVES: {arc: self._with_values(found) for arc, found in alternatives.items()}
            }
        if self._saved.slots and (state := prediction.get("state")):
            prediction = prediction | {"state": {slot: self._write_slot(slot, value) for slot, value in state.items()}}
        return prediction

    def _write_entity(self, label: str | int, heard: str) -> str:
        notation = self._saved.labels.get(str(label))
        return notation.write(heard, self._saved.language) if notation else heard

    def _write_slot(self, slot: str, value: str) -> str:
        """A tracker learns to copy times of either clock, so one that is written already is left alone."""
        notation = self._saved.slots.get(slot)
        return notation.write(value, self._saved.language) if notation and not CLOCK_TIME.fullmatch(value) else value


def _entity_values(rows: Iterable[Row]) -> Iterator[tuple[str, str]]:
    """Each label, with the entity's `value` if it has one, and otherwise its words."""
    for row in rows:
        is_gold = row.fields.get("text") is not None and row.fields.get("entities") is not None
        gold, asr = labels_of(row._replace(stream="gold") if is_gold else row)  # which spares aligning
        marked = gold or asr
        assert marked is not None
        for mention in marked.mentions:
            yield mention.label, mention.value or marked.text[mention.start : mention.end]


def _slot_values(rows: Iterable[Row]) -> Iterator[tuple[str, str]]:
    return ((slot, value) for row in rows for slot, value in state_of(row).items() if value != DONT_CARE)


def _counted(pairs: Iterable[tuple[str, str]]) -> dict[str, Counter[str]]:
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, value in pairs:
        values[label][value] += 1
    return values


def _is_in_digits(values: Counter[str]) -> bool:
    """An e-mail address counts too."""
    written = sum(count for value, count in values.items() if "@" in value or any(map(str.isdigit, value)))
    return written >= _WRITTEN_SHARE * values.total()


def _notations(values: dict[str, Counter[str]], language: str) -> dict[str, Notation]:
    notations = {label: learn_notation(counts, language) for label, counts in values.items()}
    return {label: notation for label, notation in notations.items() if notation.styles}
