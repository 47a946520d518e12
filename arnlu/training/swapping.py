"""Swaps listed values into rows with entities, so that the finder learns where a value stands and not its name."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from arnlu.alignment.mentions import Labels, Marked, labels_of
from arnlu.records import Record, Row, replacing_asr, with_fields
from arnlu.tasks.postprocessing.resolving.phrases import overlapping_pairs, speech_key
from arnlu.values.edits import EditedText, Replacement
from arnlu.values.lists import Lists, forms_of

_MOST_SWAPPED = 0.5  # of a label's mentions in an epoch, if the rows have none of its list


class _Pool(NamedTuple):
    forms: list[str]
    share: float


class EntitySwapper:
    """It draws only what no row says. The rows show where their own values belong: "album" goes with some intents."""

    def __init__(self, rows: Sequence[Row], lists: Lists) -> None:
        self._labels = [labels_of(row) for row in rows]
        said: defaultdict[str, set[str]] = defaultdict(set)
        for marked in map(_said, self._labels):
            for mention in marked.mentions:
                said[mention.label].add(marked.text[mention.start : mention.end].casefold())
        self._pools = {}
        for label, seen in said.items():  # a list with no label does not say where its entries belong
            forms = [form for entry in lists.get(label, ()) for form in forms_of(entry) if form.strip()]
            if unseen := [form for form in forms if form.casefold() not in seen]:
                self._pools[label] = _Pool(unseen, _MOST_SWAPPED * len(unseen) / (len(unseen) + len(seen)))

    def __call__(self, rows: Sequence[Row], random: np.random.Generator) -> Sequence[Row]:
        """`rows` are those that it was made with."""
        if not self._pools:
            return rows
        return [self._swapped(row, labels, random) for row, labels in zip(rows, self._labels, strict=True)]

    def _swapped(self, row: Row, labels: Labels, random: np.random.Generator) -> Row:
        said = _said(labels)
        heard = labels.asr if labels.gold else None
        transferred = {mention.source: mention for mention in heard.mentions} if heard else {}
        nested = {index for pair in overlapping_pairs(said.mentions) for index in pair}
        in_said, in_heard = [], []
        for index, mention in enumerate(said.mentions):
            pool = self._pools.get(mention.label)
            if pool is None or index in nested or random.random() >= pool.share:
                continue
            form = pool.forms[random.integers(len(pool.forms))]
            if heard:
                # A real mishearing is worth more than a new name, and would still point at the old one.
                there, words = transferred.get(index), said.text[mention.start : mention.end]
                if there is None or speech_key(heard.text[there.start : there.end]) != speech_key(words):
                    continue
                in_heard.append(Replacement(there.start, there.end, _styled(form, heard.text), 1))
            in_said.append(Replacement(mention.start, mention.end, _styled(form, said.text), 1))
        if not in_said:
            return row
        edited = EditedText(said.text, sorted(in_said))
        text_field, entities_field = ("text", "entities") if labels.gold else ("asr", "asr_entities")
        changes: Record = {"asr": EditedText(heard.text, sorted(in_heard)).new} if heard else {}
        changes |= {text_field: edited.new, entities_field: _carried(row.fields[entities_field], edited)}
        return row._replace(fields=with_fields(row.fields, replacing_asr(changes)))


def _said(labels: Labels) -> Marked:
    marked = labels.gold or labels.asr
    assert marked is not None
    return marked


def _styled(form: str, text: str) -> str:
    """In a text that has no capitals, one would give the entity away."""
    return form.lower() if text.islower() else form


def _carried(entities: Sequence[Record], edited: EditedText) -> list[Record]:
    carried = []
    for entity in entities:
        start, end, is_edited = edited.carry(entity["start"], entity["end"])
        stale = {"text": None, "value": None} if is_edited else {}
        carried.append(with_fields(entity, {"start": start, "end": end, **stale}))
    return carried
