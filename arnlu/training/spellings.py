"""Refuses labels that are spelt in two ways, which a model would learn as two classes."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec

from arnlu.records import Row
from arnlu.records.labels import label_key


def check_label_spellings(rows: Iterable[Row], parts: Collection[str]) -> None:
    """`parts` are those that the task predicts. Only the user knows which spelling their program expects back."""
    first_seen: dict[tuple[str, str], tuple[str, Row]] = {}
    for row in rows:
        for kind, label in _labels(row, parts):
            spelling, earlier = first_seen.setdefault((kind, label_key(label)), (label, row))
            if spelling != label:
                raise row.error(
                    f"the {kind} {_quoted(label)} is spelt {_quoted(spelling)} in {earlier.place()}.",
                    "Spell it one way in all training and dev rows, case and spaces included, "
                    "or give the two labels different names.",
                )


def _labels(row: Row, parts: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each with its kind: an intent and an entity label may share a name."""
    if "intent" in parts and isinstance(intent := row.fields.get("intent"), str):
        yield "intent", intent
    if "entities" in parts:
        for entity in row.fields.get("entities") or row.fields.get("asr_entities") or ():
            if isinstance(entity, Mapping) and isinstance(entity.get("label"), str):
                yield "entity label", entity["label"]
    if "state" in parts and isinstance(state := row.fields.get("state"), Mapping):
        yield from (("slot", str(slot)) for slot in state)


def _quoted(label: str) -> str:
    return msgspec.json.encode(label).decode()
