"""Varies a small set of typed examples in each epoch, in ways that speech does and their author did not.

From a few sentence frames, a finder learns the frames. After "Friday please, not Sunday" it takes the "no" of
"no, not Monday, Tuesday" for a day, and after "not Friday, make it Sunday" it finds no day without "make it".
From one account number, it learns those digits.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

import numpy as np

from arnlu.alignment.mentions import Span, written_words
from arnlu.records import Record, Row, replacing_asr, with_fields
from arnlu.simulation.vocabulary import looks_english

SMALL_SET_ROWS = 2000  # a larger set has variety of its own
_OPENED_SHARE = 0.3
_CLOSED_SHARE = 0.15
_REDRAWN_SHARE = 0.5
_SHORTENED_SHARE = 0.4
_REORDERED_SHARE = 0.3
_REWORDED_SHARE = 0.5
_MOST_DROPPED_WORDS = 3
_OPENERS = (
    *("no", "no no", "nope", "yes", "yeah", "okay", "oh", "um", "uh", "well", "so", "and", "right"),
    *("sorry", "wait", "actually", "hi", "hello", "hey", "please", "just", "maybe"),
)
_CLOSERS = "please", "thanks", "thank you", "then", "instead", "okay", "yeah", "I think", "if possible"
_CORRECTIONS = "no", "no wait", "no sorry", "sorry", "I mean", "actually", "or rather", "make that"
_CORRECTION = re.compile(r"(?<=[\w,] )(no,? )?(sorry|I meant?|or rather|no,? wait),? \Z", re.IGNORECASE)
_DIRECTION = re.compile(r"(?<= )(from|to|into|out of) (the |my |our |your )?\Z", re.IGNORECASE)
_NEGATION = re.compile(r"\b(no|not|never|without|except|instead)\b|n['’]t\b", re.IGNORECASE)
_DIGIT_STRING = re.compile(r"(?<![0-9])(?!(?:19|20)[0-9]{2}(?![0-9]))[0-9]{4,}(?<!00)(?![0-9])")  # not 1999 or 2500


def vary_small_set(rows: Sequence[Row], random: np.random.Generator) -> Sequence[Row]:
    """The rows, one for one. Some are reworded, lose a few words, gain one, or get other digits.

    Only rows with entities and no `asr` change. A word that the rows already have is not put first or last, since
    it may mean something there, as "no" does to an intent.
    """
    if len(rows) > SMALL_SET_ROWS:
        return rows
    typed = [index for index, row in enumerate(rows) if row.fields.get("entities") and row.fields.get("asr") is None]
    if not typed:
        return rows
    texts = [row.fields.get("text") or row.fields.get("asr") or "" for row in rows]
    is_english = looks_english(texts)
    openers, closers = _unsaid_phrases(texts) if is_english else ([], [])
    varied = list(rows)
    for index in typed:
        text, entities = texts[index], rows[index].fields["entities"]
        if random.random() < _REDRAWN_SHARE:
            text, entities = _with_other_digits(text, entities, random)
        if is_english and random.random() < _REORDERED_SHARE:
            text, entities = _reordered(text, entities)
        if is_english and random.random() < _REWORDED_SHARE:
            text, entities = _with_other_correction(text, entities, random)
        if is_english and random.random() < _SHORTENED_SHARE:
            text, entities = _shortened(text, entities, random)
        if openers and random.random() < _OPENED_SHARE:
            opener = f"{openers[random.integers(len(openers))]}, "
            text, entities = _replaced(text, entities, (0, 0), opener)
        if closers and random.random() < _CLOSED_SHARE:
            text += f" {closers[random.integers(len(closers))]}"
        changes = replacing_asr({"text": text, "entities": entities})
        varied[index] = rows[index]._replace(fields=with_fields(rows[index].fields, changes))
    return varied


def _unsaid_phrases(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    said = set(written_words(" ".join(texts)))
    openers = [phrase for phrase in _OPENERS if not said.issuperset(written_words(phrase))]
    closers = [phrase for phrase in _CLOSERS if not said.issuperset(written_words(phrase))]
    return openers, closers


def _shifted(entity: Record, offset: int) -> Record:
    return {**entity, "start": entity["start"] + offset, "end": entity["end"] + offset}


def _touching(entities: Sequence[Record], start: int, end: int) -> list[Record]:
    return [entity for entity in entities if entity["start"] < end and start < entity["end"]]


def _replaced(text: str, entities: Sequence[Record], span: Span, words: str) -> tuple[str, list[Record]]:
    """`span` is outside the entities."""
    start, end = span
    growth = len(words) - (end - start)
    moved = [_shifted(entity, growth) if entity["start"] >= end else entity for entity in entities]
    return text[:start] + words + text[end:], moved


def _reordered(text: str, entities: list[Record]) -> tuple[str, list[Record]]:
    """Turns "from Porto to Riga" into "to Riga from Porto", so that roles are not learnt from their order."""
    phrases = [
        (direction.start(), entity["end"])
        for entity in entities
        if entity.get("role") is not None and (direction := _DIRECTION.search(text, 0, entity["start"]))
    ]
    for (start, first_end), (second_start, end) in pairwise(sorted(phrases)):
        if text[first_end:second_start] == " " and len(inside := _touching(entities, start, end)) == 2:
            first, second = sorted(inside, key=itemgetter("start"))
            moved = [_shifted(first, end - first_end), _shifted(second, start - second_start)]
            reordered = f"{text[:start]}{text[second_start:end]} {text[start:first_end]}{text[end:]}"
            return reordered, [*moved, *(entity for entity in entities if entity not in inside)]
    return text, entities


def _with_other_correction(text: str, entities: list[Record], random: np.random.Generator) -> tuple[str, list[Record]]:
    """Turns "Monday, sorry, Friday" into "Monday, no, Friday", or the like."""
    for entity in entities:
        if (correction := _CORRECTION.search(text, 0, entity["start"])) and not _touching(entities, *correction.span()):
            return _replaced(text, entities, correction.span(), f"{_CORRECTIONS[random.integers(len(_CORRECTIONS))]} ")
    return text, entities


def _shortened(text: str, entities: list[Record], random: np.random.Generator) -> tuple[str, list[Record]]:
    """Without a few words that stand together, outside the entities. Negations stay, and so does a row with roles."""
    if any(entity.get("role") is not None for entity in entities):
        return text, entities
    words = [match.span() for match in re.finditer(r"\S+\s*", text)]
    runs = [
        (start, end)
        for index, (start, _) in enumerate(words)
        for _, end in words[index : index + _MOST_DROPPED_WORDS]
        if not _NEGATION.search(text, start, end) and not _touching(entities, start, end)
    ]
    if not runs:
        return text, entities
    return _replaced(text, entities, runs[random.integers(len(runs))], "")


def _with_other_digits(text: str, entities: Sequence[Record], random: np.random.Generator) -> tuple[str, list[Record]]:
    """Each string of digits in an entity keeps its length, so no offset moves."""

    def redrawn(match: re.Match[str]) -> str:
        if not any(entity["start"] <= match.start() and match.end() <= entity["end"] for entity in entities):
            return match[0]
        return "".join(map(str, random.integers(10, size=len(match[0]))))

    new = _DIGIT_STRING.sub(redrawn, text)
    result = []
    for entity in entities:
        span = slice(entity["start"], entity["end"])
        result.append(entity if new[span] == text[span] else with_fields(entity, {"text": None, "value": None}))
    return new, result
