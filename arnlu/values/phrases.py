"""What an application's users say: n-grams of their phrases, in which each label's values are one class."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from arnlu.alignment.mentions import Mention, labels_of
from arnlu.errors import SettingsError
from arnlu.languages.codes import language_code
from arnlu.records import Row
from arnlu.records.dialogues import state_of
from arnlu.records.scope import is_out_of_scope
from arnlu.simulation.vocabulary import likeliest_language
from arnlu.values._native import words_in
from arnlu.values.ngrams import learn_ngrams

_MOST_CHARACTERS = 2_000_000  # more would cost time and space, and hardly sharpen the model


class Utterance(NamedTuple):
    text: str
    mentions: Sequence[Mention]
    group: Hashable


class Phrases(msgspec.Struct, frozen=True):
    """The n-grams are lines of text, as `learn_ngrams` writes them."""

    ngrams: str = ""  # in which "<0>" stands for a value of the first label
    values: dict[str, str] = {}  # by label, the n-grams of its values
    language: str | None = None
    sharpness: float = 0.0
    """How much likelier a held-out word is here than in the language at large, in nats."""


def learn_phrases(utterances: Sequence[Utterance], min_groups: int, language: str | None) -> Phrases:
    """Nothing is kept that fewer than `min_groups` groups share. With no `language`, it is told from the words."""
    size = sum(len(utterance.text) for utterance in utterances)
    utterances = utterances[:: size // _MOST_CHARACTERS + 1]
    labels = sorted({mention.label for utterance in utterances for mention in utterance.mentions})
    token_of = {label: f"<{index}>" for index, label in enumerate(labels)}
    sentences: list[tuple[list[str], Hashable]] = []
    values: defaultdict[str, list[tuple[list[str], Hashable]]] = defaultdict(list)
    for utterance in utterances:
        tokens = []
        for label, words in _parts(utterance):
            if label is None:
                tokens += words
            elif words:
                tokens.append(token_of[label])
                values[label].append((words, utterance.group))
        if tokens:
            sentences.append((tokens, utterance.group))
    return Phrases(
        learn_ngrams(sentences, min_groups),
        {label: learn_ngrams(values[label], min_groups) for label in labels},
        _language(language, [utterance.text for utterance in utterances]),
    )


def _language(named: str | None, texts: Sequence[str]) -> str | None:
    with suppress(SettingsError):  # Whisper also takes names, such as "German"
        return language_code(named or "")
    return likeliest_language(texts) if texts else None


def _parts(utterance: Utterance) -> Iterator[tuple[str | None, list[str]]]:
    """The words of each outermost value with its label, and those between with None."""
    text, done = utterance.text, 0
    for start, end, label, *_ in sorted(utterance.mentions, key=lambda mention: (mention.start, -mention.end)):
        if start >= done and not _cuts_word(text, start) and not _cuts_word(text, end):
            yield None, words_in(text[done:start])
            yield label, words_in(text[start:end])
            done = end
    yield None, words_in(text[done:])


def _cuts_word(text: str, offset: int) -> bool:
    """As the end of "Oslo" does in "Oslo's"."""
    before, after = text[max(offset - 1, 0) : offset], text[offset : offset + 2]
    if not before.strip() or not after[:1].strip():
        return False
    return words_in(before) + words_in(after) != words_in(before + after)


def utterances_in(rows: Iterable[Row], parts: Sequence[str]) -> list[Utterance]:
    """What the rows say that is in scope. Their values are marked if `parts` has "entities" or "state"."""
    utterances = []
    for row in rows:
        if row.fields.get("text") is not None:  # a recogniser must not be taught its own mistakes
            row = row.reading("gold")
        elif row.fields.get("asr") is None:
            continue
        if is_out_of_scope(row):
            continue
        text = row.model_input()
        mentions: list[Mention] = []
        if "entities" in parts and any(row.fields.get(field) for field in ("entities", "asr_entities")):
            labels = labels_of(row)
            if marked := labels.gold or labels.asr:
                text, mentions = marked
        elif "state" in parts and row.fields.get("state"):
            mentions = _state_mentions(row, text)
        utterances.append(Utterance(text, mentions, (row.file, row.group())))
    return utterances


def _state_mentions(row: Row, text: str) -> list[Mention]:
    """The values of the turn's state that it says word for word."""
    lowered, mentions = text.lower(), []
    if len(lowered) != len(text):
        lowered = text
    for slot, value in state_of(row).items():
        if (start := lowered.find(value.lower())) >= 0:
            mentions.append(Mention(start, start + len(value), slot))
    return mentions
