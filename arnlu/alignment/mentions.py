"""A row's entity labels on each of its transcripts, transferred on the spot where the row has none that hold."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import msgspec

from arnlu import _core
from arnlu.alignment.pairs import Entity, check_offsets
from arnlu.alignment.transfer import align_row
from arnlu.records import Row
from arnlu.records.labels import as_text

Span = tuple[int, int]

# An entity often ends inside what the aligner takes for one word: Europe|'s, $|40, 서울|에서.
_ALONE = "$%€£¥₹가-힣"
_PART = re.compile(f"[{_ALONE}]|[^'’{_ALONE}]+")
_PLAIN_MINUS = str.maketrans("\u2212\u2013", "--")


class Mention(NamedTuple):
    start: int
    end: int
    label: str
    source: int | None = None  # the gold mention that this one was transferred from
    value: str | None = None  # what the label says that the words stand for; a number or a boolean as JSON spells it
    role: str | None = None


class Marked(NamedTuple):
    text: str
    mentions: list[Mention]


class Labels(NamedTuple):
    """At least one of the two is there."""

    gold: Marked | None
    asr: Marked | None


class _Transferred(Entity):
    source: int | None = None


class _Dropped(msgspec.Struct):
    source: int | None = None


class _Fields(msgspec.Struct):
    entities: list[Entity] | None = None
    asr_entities: list[_Transferred] | None = None
    dropped: list[_Dropped] | None = None


def word_spans(text: str) -> list[Span]:
    """The words at which an entity may start and end. Punctuation is in none of them.

    These are the words that a model reads, so a change here changes the answers of saved models.
    """
    spans = []
    for start, end in _core.word_spans(text, _core.BARE):
        word = text[start:end]
        if word.isascii() and word.isalnum():
            spans.append((start, end))
        else:
            spans += [part.span() for part in _PART.finditer(text, start, end)]
    return spans


def marked_word_spans(text: str) -> list[Span]:
    """`word_spans`, each with the marks that an entity must not lose if it starts or ends there: -18, .5, #7, C#."""
    return with_edge_marks(text, word_spans(text))


def with_edge_marks(text: str, words: list[Span]) -> list[Span]:
    """`marked_word_spans`, for words that have been found already."""
    return words if text.replace(" ", "").isalnum() else _core.add_edge_marks(text, words)


def written_words(text: str) -> tuple[str, ...]:
    """The words in lower case, with the marks of values and no other punctuation. Equal for "Oslo." and "oslo"."""
    words = (text[start:end] for start, end in _core.word_spans(text, _core.NORMALISED))
    return tuple(part.lower().translate(_PLAIN_MINUS) for word in words for part in _PART.findall(word))


def touching(words: Sequence[Span], start: int, end: int) -> Span:
    """The range of `words` that share a character with a span."""
    return bisect_right(words, start, key=itemgetter(1)), bisect_left(words, end, key=itemgetter(0))


def labels_of(row: Row) -> Labels:
    """The labels on `text` and on `asr`. A row that is read as the gold stream has only the first."""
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
    if gold is not None:
        asr = _marked(row, "asr", texts.asr, _current_asr_entities(row, gold, texts.asr, fields))
        return Labels(gold, Marked(asr.text, [_with_gold_meaning(mention, gold) for mention in asr.mentions]))
    if fields.asr_entities is None and fields.entities:
        raise row.error('"entities" point into "text", which the row lacks.', 'Labels on "asr" go in "asr_entities".')
    return Labels(None, _marked(row, "asr", texts.asr, fields.asr_entities or []))


def _marked(row: Row, field: str, text: str, entities: list[Entity] | list[_Transferred]) -> Marked:
    check_offsets(row, entities, field, text, "entity" if field == "text" else "ASR entity")
    mentions = list(map(_mention, entities))
    if any(not mention.label.strip() for mention in mentions):
        raise row.error('an entity\'s "label" is empty.', "Label the entity or leave it out.")
    return Marked(text, mentions)


def _mention(entity: Entity) -> Mention:
    source = entity.source if isinstance(entity, _Transferred) else None
    return Mention(entity.start, entity.end, str(entity.label), source, as_text(entity.value), as_text(entity.role))


def _with_gold_meaning(mention: Mention, gold: Marked) -> Mention:
    """The gold label's `value` and `role` hold, since they may have been added or changed after transfer."""
    if mention.source is None:
        return mention
    source = gold.mentions[mention.source]
    if source.value == mention.value and source.role == mention.role:
        return mention
    return mention._replace(value=source.value, role=source.role)


def _current_asr_entities(row: Row, gold: Marked, asr: str, fields: _Fields) -> list[_Transferred]:
    """The row's `asr_entities`; or new ones, if it has none or was edited after they were transferred."""
    stored = fields.asr_entities
    if stored and all(entity.source is None for entity in stored):
        return stored  # labelled by hand
    if stored is None or not _could_come_from(gold, asr, stored, fields.dropped or []):
        return _aligned_anew(row, gold)

    # The edges of an entity may have been moved. That shows where its words reappear, and the stored span is elsewhere.
    stored_words = {entity.source: asr[entity.start : entity.end].lower() for entity in stored}
    lowered = asr.lower()
    doubtful = {
        source: words
        for source, mention in enumerate(gold.mentions)
        if (words := gold.text[mention.start : mention.end].lower()) != stored_words.get(source) and words in lowered
    }
    if not doubtful:
        return stored
    fresh = _aligned_anew(row, gold)
    fresh_words = {entity.source: asr[entity.start : entity.end].lower() for entity in fresh}
    return fresh if any(fresh_words.get(source) == words for source, words in doubtful.items()) else stored


def _aligned_anew(row: Row, gold: Marked) -> list[_Transferred]:
    return msgspec.convert(align_row(row), list[_Transferred]) if gold.mentions else []


def _could_come_from(gold: Marked, asr: str, stored: Sequence[_Transferred], dropped: Sequence[_Dropped]) -> bool:
    """Whether each gold entity is in exactly one of the two lists, with its label, at a span that transfer can give."""
    sources = [entity.source for entity in stored if entity.source is not None]
    sources += [entry.source for entry in dropped if entry.source is not None]
    if sorted(sources) != list(range(len(gold.mentions))):
        return False
    for entity in stored:
        if entity.source is None:
            continue
        mention = gold.mentions[entity.source]
        if str(entity.label) != mention.label or entity.end > len(asr):
            return False
        if _is_ragged(asr, entity.start, entity.end) and not _is_ragged(gold.text, mention.start, mention.end):
            return False
    return True


def _is_ragged(text: str, start: int, end: int) -> bool:
    """Whether a span has a space at its edge or cuts a word, as spans do once the text has moved under them."""
    if text[start : start + 1].isspace() or text[end - 1 : end].isspace():
        return True
    letters_at_edges = text[max(start - 1, 0) : start + 1], text[end - 1 : end + 1]
    return any(len(pair) == 2 and pair.isascii() and pair.isalpha() for pair in letters_at_edges)
