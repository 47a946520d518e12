"""A row's entity labels on each of its transcripts, transferred on the spot where the row was never aligned."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import msgspec

from arnlu import _core
from arnlu.alignment.pairs import Entity, check_offsets
from arnlu.alignment.transfer import align_row
from arnlu.records import Row

Span = tuple[int, int]

# An entity often ends inside what the aligner takes for one word: Europe|'s, $|40, 서울|에서.
_ALONE = "$%€£¥₹가-힣"
_PART = re.compile(f"[{_ALONE}]|[^'’{_ALONE}]+")


class Mention(NamedTuple):
    start: int
    end: int
    label: str
    source: int | None = None  # the gold mention that this one was transferred from


class Marked(NamedTuple):
    text: str
    mentions: list[Mention]


class Labels(NamedTuple):
    """At least one of the two is there."""

    gold: Marked | None
    asr: Marked | None


class _Transferred(Entity):
    source: int | None = None


class _Fields(msgspec.Struct):
    entities: list[Entity] | None = None
    asr_entities: list[_Transferred] | None = None


def word_spans(text: str) -> list[Span]:
    """The words at which an entity may start and end. Punctuation is in none of them."""
    spans = []
    for start, end in _core.word_spans(text, True):
        word = text[start:end]
        if word.isascii() and word.isalnum():
            spans.append((start, end))
        else:
            spans += [part.span() for part in _PART.finditer(text, start, end)]
    return spans


def touching(words: Sequence[Span], start: int, end: int) -> Span:
    """The range of `words` that share a character with a span."""
    return bisect_right(words, start, key=itemgetter(1)), bisect_left(words, end, key=itemgetter(0))


def labels_of(row: Row) -> Labels:
    texts, fields = row.transcripts(), row.parse(_Fields)
    # `align` gives an unlabelled row empty `asr_entities`, which must not pass for "no entities here".
    labelled_on_asr = bool(fields.asr_entities) or (fields.asr_entities is not None and texts.text is None)
    if fields.entities is None and not (labelled_on_asr and texts.asr is not None):
        raise row.error('the row has no "entities" field.', 'A row with no entities needs "entities": [].')
    gold = None
    if texts.text is not None and fields.entities is not None:
        gold = _marked(row, "text", texts.text, fields.entities)
    if texts.asr is None:
        return Labels(gold, None)
    if fields.asr_entities is None:
        if gold is None and fields.entities:
            raise row.error(
                '"entities" point into "text", which the row lacks.', 'Labels on "asr" go in "asr_entities".'
            )
        fields.asr_entities = msgspec.convert(align_row(row) if fields.entities else [], list[_Transferred])
    asr = _marked(row, "asr", texts.asr, fields.asr_entities)
    if gold is not None:
        _check_sources(row, gold, asr)
    return Labels(gold, asr)


def _marked(row: Row, field: str, text: str, entities: list[Entity] | list[_Transferred]) -> Marked:
    check_offsets(row, entities, field, text, "entity" if field == "text" else "ASR entity")
    mentions = [Mention(each.start, each.end, str(each.label), getattr(each, "source", None)) for each in entities]
    if any(not mention.label.strip() for mention in mentions):
        raise row.error('an entity\'s "label" is empty.', "Label the entity or leave it out.")
    return Marked(text, mentions)


def _check_sources(row: Row, gold: Marked, asr: Marked) -> None:
    labels: Mapping[int, str] = {index: mention.label for index, mention in enumerate(gold.mentions)}
    for index, mention in enumerate(asr.mentions):
        if mention.source is not None and labels.get(mention.source) != mention.label:
            raise row.error(
                f'ASR entity {index} is a {mention.label} from entity {mention.source}, which "entities" lacks.',
                "The labels were changed after alignment. Run `arnlu align` again.",
            )
