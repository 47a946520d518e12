"""Entity scores: value F1, end-to-end F1 and label-F1 (SLUE), SLU-F1 (SLURP), and span F1 on transferred labels."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from arnlu.alignment.error_rates import character_errors_by_label
from arnlu.alignment.mentions import Marked, labels_of, marked_word_spans, written_words
from arnlu.alignment.pairs import Entity, check_offsets
from arnlu.alignment.value_matching import right_guesses
from arnlu.evaluation.metrics.bootstrap import ScoreName, Values, share
from arnlu.evaluation.metrics.confidence import Verdict, as_confidence
from arnlu.evaluation.metrics.nearest import match_distances
from arnlu.records import Label, Row
from arnlu.records.labels import LabelSpellings, as_text, label_key

_METRICS = ("value_f1", "end_to_end_f1", "unpunctuated_f1", "span_f1", "label_f1", "slu_f1")
_WORD = re.compile(r"(?<!\S)(?![<\[]|@@)\S+")
_CACHED_PHRASES = 1 << 12  # a phrase is met as said, as heard and as predicted, and often in later rows
_written_words = lru_cache(maxsize=_CACHED_PHRASES)(written_words)

Counts = defaultdict[Hashable, float]


class _Guess(msgspec.Struct):
    """A system that rewrites what it finds may give `text` alone."""

    label: Label
    start: int | None = None
    end: int | None = None
    text: str | None = None
    value: Any = None
    role: Label | None = None
    score: Any = None


class _Guesses(msgspec.Struct):
    entities: list[_Guess] | None = None


class _Predicted(msgspec.Struct):
    prediction: _Guesses


class Phrase(NamedTuple):
    label: str
    text: str
    span: tuple[int, int] | None  # without the punctuation and space at its edges
    value: str  # what it stands for; by default its text
    role: str | None = None

    def lowered(self) -> tuple[str, str]:
        """What an end-to-end match compares: SLUE and SLURP score words in lower case.

        A marker such as <UNK> is no word, and keeps its capitals so that they earn no credit as letters of one.
        """
        return self.label, _WORD.sub(lambda word: word[0].lower(), self.text)

    def words(self) -> tuple[str, tuple[str, ...]]:
        """The same without punctuation, which a recogniser only guesses. A mark that changes a value stays."""
        return self.label, _written_words(self.text) or (self.text,)

    def located(self) -> tuple[str, tuple[int, int] | None]:
        return self.label, self.span


class EntityScorer:
    headline = "value_f1"

    def __init__(self) -> None:
        self.spellings = LabelSpellings()

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> Counts:
        return self.judge(row, prediction)[0]

    def judge(self, row: Row, prediction: Mapping[str, Any] | None) -> tuple[Counts, list[Verdict]]:
        """The counts, and a verdict on each predicted entity that has a score."""
        labels = labels_of(row)
        said = labels.gold or labels.asr
        read = labels.asr or labels.gold  # by the model
        assert said is not None and read is not None
        gold = self._respelt(_phrases(said))
        given = row._replace(fields={**row.fields, "prediction": prediction or {}}).parse(_Predicted)
        entities = given.prediction.entities or []
        guesses = self._respelt(_guesses(row, entities, "asr" if labels.asr else "text", read.text))
        counts: Counts = defaultdict(float)
        if not (gold or guesses or read.mentions):
            return counts, []
        verdicts = [
            Verdict(as_confidence(entity.score), is_right)
            for entity, is_right in zip(entities, _match_values(counts, gold, guesses), strict=True)
            if entity.score is not None
        ]
        gold_lowered, guesses_lowered = list(map(Phrase.lowered, gold)), list(map(Phrase.lowered, guesses))
        _match(counts, "end_to_end_f1", gold_lowered, guesses_lowered)
        _match(counts, "unpunctuated_f1", map(Phrase.words, gold), map(Phrase.words, guesses))
        _match(counts, "label_f1", ((phrase.label,) for phrase in gold), ((guess.label,) for guess in guesses))
        if any(guess.span is None for guess in guesses):
            counts["no offsets", "", ""] = 1
        else:
            in_input = gold if read is said else self._respelt(_phrases(read))
            _match(counts, "span_f1", map(Phrase.located, in_input), map(Phrase.located, guesses))
        _match_nearest(counts, gold_lowered, guesses_lowered)
        for phrase in gold:
            counts["mentions", "", phrase.label] += 1
        if labels.gold and labels.asr and gold:
            for label, characters, errors in character_errors_by_label(row):
                counts["cer", "of", self.spellings[label]] += characters
                counts["cer", "hits", self.spellings[label]] += errors
        return counts, verdicts

    def scores(self, totals: Mapping[tuple[str, str, str], Values]) -> dict[ScoreName, Values]:
        labels = sorted({label for _, _, label in totals} - {""})

        def ratio(metric: str, among: Sequence[str]) -> Values:
            hits = sum(totals.get((metric, "hits", label), 0.0) for label in among)
            return share(hits, sum(totals.get((metric, "of", label), 0.0) for label in among))

        metrics = [name for name in _METRICS if name != "span_f1" or ("no offsets", "", "") not in totals]
        scores: dict[ScoreName, Values] = {name: ratio(name, labels) for name in metrics}
        if any(metric == "cer" for metric, _, _ in totals):
            metrics.append("cer")
        for label in labels:
            scores |= {(label, name): ratio(name, [label]) for name in metrics}
            scores[label, "mentions"] = totals.get(("mentions", "", label), np.zeros(1))
        return scores

    def _respelt(self, phrases: Iterable[Phrase]) -> list[Phrase]:
        return [Phrase(self.spellings[label], text, span, value, role) for label, text, span, value, role in phrases]


def _phrases(marked: Marked) -> list[Phrase]:
    return [
        _with_meaning(_phrase(marked.text, mention.start, mention.end, mention.label), mention.value, mention.role)
        for mention in marked.mentions
    ]


def _phrase(text: str, start: int, end: int, label: Label) -> Phrase:
    words = text[start:end]
    first, last = _trimmed(words)
    return Phrase(str(label), words, (start + first, start + last), words)


@lru_cache(maxsize=_CACHED_PHRASES)
def _trimmed(text: str) -> tuple[int, int]:
    """From its first word to its last."""
    words = marked_word_spans(text) or [(0, len(text))]
    return words[0][0], words[-1][1]


def _with_meaning(phrase: Phrase, value: str | None, role: str | None) -> Phrase:
    if value is None and role is None:
        return phrase
    return Phrase(phrase.label, phrase.text, phrase.span, value or phrase.text, role and label_key(role))


def _guesses(row: Row, entities: Iterable[_Guess], field: str, text: str) -> list[Phrase]:
    phrases = []
    for index, guess in enumerate(entities):
        if guess.start is not None and guess.end is not None:
            check_offsets(row, [Entity(guess.start, guess.end, guess.label)], field, text, "predicted entity", index)
            phrase = _phrase(text, guess.start, guess.end, guess.label)
            if guess.text and guess.text != phrase.text:
                phrase = phrase._replace(text=guess.text, value=guess.text)
        elif guess.text is not None or guess.value is not None:
            words = str(guess.value) if guess.text is None else guess.text
            phrase = Phrase(str(guess.label), words, None, words)
        else:
            raise row.error(f'predicted entity {index} has neither "start" and "end" nor "text" or "value".')
        phrases.append(_with_meaning(phrase, as_text(guess.value), as_text(guess.role)))
    return phrases


def _match(counts: Counts, metric: str, gold: Iterable[tuple[Any, ...]], guesses: Iterable[tuple[Any, ...]]) -> None:
    """F1 = 2 TP / (gold + predicted), over two multisets of keys that begin with their label."""
    unmatched: dict[tuple[Any, ...], int] = {}
    for key in gold:
        unmatched[key] = unmatched.get(key, 0) + 1
        counts[metric, "of", key[0]] += 1
    for key in guesses:
        counts[metric, "of", key[0]] += 1
        if unmatched.get(key):
            unmatched[key] -= 1
            counts[metric, "hits", key[0]] += 2


def _match_values(counts: Counts, gold: Sequence[Phrase], guesses: Sequence[Phrase]) -> list[bool]:
    """Returns whether each guess is right."""
    for phrase in (*gold, *guesses):
        counts["value_f1", "of", phrase.label] += 1
    are_right = right_guesses(gold, guesses)
    for guess in compress(guesses, are_right):
        counts["value_f1", "hits", guess.label] += 2
    return are_right


def _match_nearest(counts: Counts, gold: Iterable[tuple[str, str]], guesses: Iterable[tuple[str, str]]) -> None:
    """SLU-F1 = 2 TP / (2 TP + FP + FN), where a match at distance d adds 1 to TP, and d to both FP and FN.

    Phrases come as (label, text). They are matched twice, by words and by characters, and both passes count.
    """
    gold_texts, guessed_texts = _by_label(gold), _by_label(guesses)
    for label in gold_texts | guessed_texts:
        wanted, found = gold_texts.get(label, []), guessed_texts.get(label, [])
        for by_words in (True, False):
            distances = match_distances(wanted, found, by_words=by_words)
            counts["slu_f1", "of", label] += len(wanted) + len(found) + 2 * sum(distances)
            if distances:
                counts["slu_f1", "hits", label] += 2 * len(distances)


def _by_label(phrases: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {}
    for label, text in phrases:
        texts.setdefault(label, []).append(text)
    return texts
