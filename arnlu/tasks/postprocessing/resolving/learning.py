"""What the training rows teach about values. Nothing is kept that fewer than `MIN_GROUPS` groups of rows share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from arnlu.alignment.mentions import Labels, Span, labels_of
from arnlu.records import Row
from arnlu.tasks.postprocessing.resolving.phrases import (
    MAX_PHRASE_WORDS,
    Projection,
    openings,
    phrase_key,
    phrases_in,
    speech_key,
    words_outside,
)
from arnlu.values.catalogue import MAX_ENTRY_CHARACTERS
from arnlu.values.channel import Channel
from arnlu.values.lists import Lists, forms_of

MIN_GROUPS = 3
_COMPLETE_SHARE = 0.95
_MOST_CHANNEL_PAIRS = 30_000

WrittenForm = Callable[[str, str], str]
"""From a label and some words, to the value that the steps before the resolver give them."""


class LearntValue(msgspec.Struct, frozen=True, array_like=True):
    value: str
    wordings: list[str]  # how it is said, the commonest first
    is_labelled: bool  # whether `value` is one that the labels gave, and not a written form of the words
    count: int
    intents: dict[str, int]


class LearntLabel(msgspec.Struct, frozen=True):
    mentions: int = 0
    intents: dict[str, int] = {}  # the rows that have the label
    values: list[LearntValue] = []

    @property
    def unlisted_prob(self) -> float:
        """That a new mention is none of `values`. As in Good-Turing, each mention is judged without itself."""
        covered = sum(value.count for value in self.values if value.count > MIN_GROUPS)
        return (self.mentions - covered + 1) / (self.mentions + 2)


class Phrase(msgspec.Struct, frozen=True, array_like=True):
    """Words that have stood for a value, whether rightly heard or not."""

    occurrences: int  # anywhere in the transcripts
    meanings: list[tuple[str, str, int]]  # label, value and count


class Learnt(msgspec.Struct, frozen=True):
    labels: dict[str, LearntLabel] = {}
    phrases: dict[str, Phrase] = {}
    intents: dict[str, int] = {}
    channel: Channel = Channel()
    words: dict[str, int] = {}  # the groups in which each was said outside any entity


class Sighting(NamedTuple):
    """One labelled entity of a training row."""

    label: str
    said: str
    value: str | None  # the label's own
    heard: str | None  # where the row has ASR text too
    span: Span | None  # in the text that a model reads
    group: Hashable
    intent: str | None


def intent_in(row: Row) -> str | None:
    intent = row.fields.get("intent")
    return None if intent is None else str(intent)


def sightings_in(row: Row, labels: Labels) -> Iterator[Sighting]:
    said = labels.gold or labels.asr
    assert said is not None
    transferred = {mention.source: mention[:2] for mention in labels.asr.mentions} if labels.asr else {}
    for index, mention in enumerate(said.mentions):
        heard = None
        span: Span | None = mention.start, mention.end
        if labels.gold and labels.asr:
            span = transferred.get(index) or Projection(said.text, labels.asr.text)(mention.start, mention.end)
            heard = labels.asr.text[slice(*span)] if span else None
        words = said.text[mention.start : mention.end]
        yield Sighting(mention.label, words, mention.value, heard, span, (row.file, row.group()), intent_in(row))


def learn(rows: Sequence[Row], written_form: WrittenForm, language: str) -> Learnt:
    labelled = [labels_of(row) for row in rows]
    by_row = [list(sightings_in(row, labels)) for row, labels in zip(rows, labelled, strict=True)]
    sightings = [sighting for in_row in by_row for sighting in in_row]
    values: defaultdict[str, list[LearntValue]] = defaultdict(list)
    meanings: defaultdict[str, list[tuple[str, str, int]]] = defaultdict(list)
    for same_value in _by_value(sightings):
        if _is_shared(same_value) and (learnt := _learnt_value(same_value, written_form)):
            label = same_value[0].label
            values[label].append(learnt)
            for phrase, count in _shared_phrases(same_value):
                meanings[phrase].append((label, learnt.value, count))

    known_openings = openings(list(meanings))
    texts = (marked.text for labels in labelled for marked in labels if marked)
    occurrences = Counter(phrase for text in texts for _, _, phrase in phrases_in(text, known_openings))
    label_intents: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for in_row in by_row:
        for label, intent in dict.fromkeys((sighting.label, sighting.intent) for sighting in in_row):
            label_intents[label].update(filter(None, [intent]))
    mentions = Counter(sighting.label for sighting in sightings)
    pairs = [(sighting.said, sighting.heard) for sighting in sightings if sighting.heard]
    pairs = pairs[:: len(pairs) // _MOST_CHANNEL_PAIRS + 1]
    return Learnt(
        {label: LearntLabel(count, dict(label_intents[label]), values[label]) for label, count in mentions.items()},
        {phrase: Phrase(occurrences[phrase], meant) for phrase, meant in meanings.items()},
        dict(Counter(filter(None, map(intent_in, rows)))),
        Channel.learn(pairs, language=language) if pairs else Channel(),
        _shared_words(rows, labelled),
    )


def complete_labels(lists: Lists, rows: Sequence[Row]) -> list[str]:
    """The labels whose list has nearly all that the rows say, and of which they say enough to show that."""
    listed = {label: {form.casefold() for entry in lists[label] for form in forms_of(entry)} for label in lists}
    mentions: Counter[str] = Counter()
    covered: Counter[str] = Counter()
    for row in rows if lists else ():
        for seen in () if row.asr_failed else sightings_in(row, labels_of(row)):
            mentions[seen.label] += 1
            covered[seen.label] += (seen.value or seen.said).casefold() in listed.get(seen.label, ())
    return sorted(label for label, count in mentions.items() if covered[label] >= _COMPLETE_SHARE * (count + 1))


def _shared_words(rows: Sequence[Row], labelled: Sequence[Labels]) -> dict[str, int]:
    seen: dict[tuple[str, Hashable], None] = {}
    for row, labels in zip(rows, labelled, strict=True):
        if said := labels.gold or labels.asr:
            group = row.file, row.group()
            seen.update(((word, group), None) for word in words_outside(said.text, said.mentions))
    counts = Counter(word for word, _ in seen)
    return {word: counts[word] for word in sorted(counts) if counts[word] >= MIN_GROUPS}


def _is_shared(sightings: Sequence[Sighting]) -> bool:
    return len({sighting.group for sighting in sightings}) >= MIN_GROUPS


def _by_value(sightings: Sequence[Sighting]) -> list[list[Sighting]]:
    """Words stand for the `value` that most of their labels give, if there is one. "Tomorrow" has none."""
    by_wording: defaultdict[tuple[str, str], list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_wording[sighting.label, speech_key(sighting.said)].append(sighting)
    by_value: defaultdict[tuple[str, str], list[Sighting]] = defaultdict(list)
    for (label, key), same_wording in by_wording.items():
        given = Counter(sighting.value for sighting in same_wording if sighting.value)
        value = next((value for value, count in given.items() if 2 * count > given.total()), None)
        by_value[label, speech_key(value) if value else key] += (seen._replace(value=value) for seen in same_wording)
    return list(by_value.values())


def _learnt_value(sightings: Sequence[Sighting], written_form: WrittenForm) -> LearntValue | None:
    wordings: dict[str, str] = {}
    for said, _ in Counter(sighting.said for sighting in sightings).most_common():
        wordings.setdefault(said.casefold(), said)
    commonest = next(iter(wordings.values()))
    given = Counter(sighting.value for sighting in sightings if sighting.value)
    value = given.most_common(1)[0][0] if given else written_form(sightings[0].label, commonest)
    if max(map(len, (value, *wordings.values()))) > MAX_ENTRY_CHARACTERS:
        return None
    intents = Counter(sighting.intent for sighting in sightings if sighting.intent)
    return LearntValue(value, list(wordings.values()), bool(given), len(sightings), dict(intents))


def _shared_phrases(sightings: Sequence[Sighting]) -> Iterator[tuple[str, int]]:
    by_phrase: defaultdict[str, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        for words in filter(None, (sighting.said, sighting.heard)):
            by_phrase[phrase_key(words)].append(sighting)
    for phrase, seen in by_phrase.items():
        if phrase and phrase.count(" ") < MAX_PHRASE_WORDS and _is_shared(seen):
            yield phrase, len(seen)
