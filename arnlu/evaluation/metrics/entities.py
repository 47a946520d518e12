"""Entity scores: end-to-end F1 and label-F1 (SLUE), SLU-F1 (SLURP), and span F1 on transferred labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from arnlu.alignment.error_rates import character_errors_by_label, edit_counts
from arnlu.alignment.mentions import Marked, labels_of, word_spans
from arnlu.alignment.pairs import Entity, check_offsets
from arnlu.evaluation.metrics.bootstrap import ScoreName, Values, share
from arnlu.records import Label, Row

_METRICS = ("end_to_end_f1", "unpunctuated_f1", "span_f1", "label_f1", "slu_f1")
_WORD = re.compile(r"(?<!\S)(?![<\[]|@@)\S+")

Counts = defaultdict[Hashable, float]


class _Guess(msgspec.Struct):
    """A system that rewrites what it finds may give `text` alone."""

    label: Label
    start: int | None = None
    end: int | None = None
    text: str | None = None


class _Guesses(msgspec.Struct):
    entities: list[_Guess] | None = None


class _Predicted(msgspec.Struct):
    prediction: _Guesses


class Phrase(NamedTuple):
    label: str
    text: str
    span: tuple[int, int] | None  # without the punctuation and space at its edges

    def lowered(self) -> tuple[str, str]:
        """What an end-to-end match compares: SLUE and SLURP score words in lower case.

        A marker such as <UNK> is no word, and keeps its capitals so that they earn no credit as letters of one.
        """
        return self.label, _WORD.sub(lambda word: word[0].lower(), self.text)

    def words(self) -> tuple[str, tuple[str, ...]]:
        """The same without punctuation, which a recogniser only guesses."""
        words = tuple(self.text[start:end].lower() for start, end in word_spans(self.text))
        return self.label, words or (self.text,)

    def place(self) -> tuple[str, tuple[int, int] | None]:
        return self.label, self.span


class EntityScorer:
    headline = "end_to_end_f1"

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> Counts:
        labels = labels_of(row)
        said, read = labels.gold or labels.asr, labels.asr or labels.gold
        assert said is not None and read is not None
        gold, guesses = _phrases(said), _guesses(row, prediction, "asr" if labels.asr else "text", read.text)
        counts: Counts = defaultdict(float)
        _match(counts, "end_to_end_f1", map(Phrase.lowered, gold), map(Phrase.lowered, guesses))
        _match(counts, "unpunctuated_f1", map(Phrase.words, gold), map(Phrase.words, guesses))
        _match(counts, "label_f1", (each[:1] for each in gold), (each[:1] for each in guesses))
        if any(guess.span is None for guess in guesses):
            counts["no offsets", "", ""] = 1
        else:
            _match(counts, "span_f1", map(Phrase.place, _phrases(read)), map(Phrase.place, guesses))
        _match_nearest(counts, gold, guesses)
        for phrase in gold:
            counts["mentions", "", phrase.label] += 1
        if labels.gold and labels.asr and gold:
            for label, characters, errors in character_errors_by_label(row):
                counts["cer", "of", label] += characters
                counts["cer", "hits", label] += errors
        return counts

    def scores(self, totals: Mapping[tuple[str, str, str], Values]) -> dict[ScoreName, Values]:
        labels = sorted({label for _, _, label in totals} - {""})

        def ratio(metric: str, among: Sequence[str]) -> Values:
            return share(*(sum(totals.get((metric, part, label), 0.0) for label in among) for part in ("hits", "of")))

        metrics = [name for name in _METRICS if name != "span_f1" or ("no offsets", "", "") not in totals]
        scores: dict[ScoreName, Values] = {name: ratio(name, labels) for name in metrics}
        if any(metric == "cer" for metric, _, _ in totals):
            metrics.append("cer")
        for label in labels:
            scores |= {(label, name): ratio(name, [label]) for name in metrics}
            scores[label, "mentions"] = totals.get(("mentions", "", label), np.zeros(1))
        return scores


def _phrases(marked: Marked) -> list[Phrase]:
    return [_phrase(marked.text, *mention[:3]) for mention in marked.mentions]


def _phrase(text: str, start: int, end: int, label: Label) -> Phrase:
    words = word_spans(text[start:end]) or [(0, end - start)]
    return Phrase(str(label), text[start:end], (start + words[0][0], start + words[-1][1]))


def _guesses(row: Row, prediction: Mapping[str, Any] | None, field: str, text: str) -> list[Phrase]:
    predicted = row._replace(fields={**row.fields, "prediction": prediction or {}}).parse(_Predicted)
    phrases = []
    for index, guess in enumerate(predicted.prediction.entities or ()):
        if guess.start is not None and guess.end is not None:
            check_offsets(row, [Entity(guess.start, guess.end, guess.label)], field, text, "predicted entity", index)
            phrase = _phrase(text, guess.start, guess.end, guess.label)
            phrases.append(phrase._replace(text=guess.text or phrase.text))
        elif guess.text is not None:
            phrases.append(Phrase(str(guess.label), guess.text, None))
        else:
            raise row.error(f'predicted entity {index} has neither "start" and "end" nor "text".')
    return phrases


def _match(counts: Counts, metric: str, gold: Iterable[tuple[Any, ...]], guesses: Iterable[tuple[Any, ...]]) -> None:
    """F1 = 2 TP / (gold + predicted), over two multisets of keys that begin with their label."""
    wanted, found = Counter(gold), Counter(guesses)
    for key, count in (wanted + found).items():
        counts[metric, "of", key[0]] += count
        counts[metric, "hits", key[0]] += 2 * min(wanted[key], found[key])


def _match_nearest(counts: Counts, gold: Sequence[Phrase], guesses: Sequence[Phrase]) -> None:
    """SLU-F1 = 2 TP / (2 TP + FP + FN), where a match at distance d adds 1 to TP, and d to both FP and FN."""
    for by_characters in (False, True):
        unused = defaultdict(list)
        for label, text in map(Phrase.lowered, gold):
            unused[label].append(text)
        for label, text in map(Phrase.lowered, guesses):
            if not (fillers := unused[label]):
                counts["slu_f1", "of", label] += 1
                continue
            distance, nearest = _nearest(fillers, text, by_characters)
            del fillers[nearest]
            counts["slu_f1", "hits", label] += 2
            counts["slu_f1", "of", label] += 2 + 2 * distance
        for label, fillers in unused.items():
            counts["slu_f1", "of", label] += len(fillers)


def _nearest(fillers: list[str], guess: str, by_characters: bool) -> tuple[float, int]:
    if guess in fillers:
        return 0.0, fillers.index(guess)

    def distance(filler: str) -> float:
        word_edits, character_edits = edit_counts(filler, guess)
        if by_characters:
            return character_edits / max(len(filler), len(guess))
        return word_edits / max(len(filler.split()), 1)

    return min((distance(filler), index) for index, filler in enumerate(fillers))
