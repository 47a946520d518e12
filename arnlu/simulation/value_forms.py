"""Rewrites the entities of training rows, so that a model meets each value both written and spoken."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np

from arnlu.alignment.mentions import Marked, labels_of
from arnlu.alignment.spoken import spoken_form
from arnlu.alignment.written import same_value
from arnlu.alignment.written.kinds import KINDS, LONGEST_VALUE, readings
from arnlu.alignment.written.numbers import CARDINAL_OF, SCALES, SMALL_NUMBERS
from arnlu.alignment.written.spelling import LETTER_NAMES
from arnlu.languages.respelling import changed, to_digits, to_words
from arnlu.records import Record, Row, replacing_asr, with_fields
from arnlu.simulation.vocabulary import likeliest_language

_SHARE = 0.5  # of the rows, in each epoch
_SHARE_OF_REAL_ASR = 0.5  # of those; the form that the recogniser writes is the one to know best
_SAMPLE_ROWS = 500  # that tell the language
_READINGS = 2  # of a numeral, in a language other than English
_HAN = "\u3400-\u9fff"  # which needs no spaces round a word
_IS_WRITTEN = re.compile(r"[0-9@]")
_NUMBER_WORDS = {*SMALL_NUMBERS, *SCALES, *CARDINAL_OF}
_MOST_COUNTED_DIGITS = 5  # a longer string of digits is dictated, not read as a number
_USUAL_STYLES = {  # as recognisers write them
    "time": ("5:00 a.m.", "5 AM", "5 am", "5:00am"),
    "date": ("{name} {day}, {year}", "{name} {day}{th}, {year}"),
    "number": ("plain", "scaled"),
    "money": ("plain", "scaled"),
}


def vary_value_forms(rows: Sequence[Row], random: np.random.Generator, language: str | None = None) -> Sequence[Row]:
    """The rows, one for one, with the values of some in another form: -18 as "minus eighteen", "twelve" as 12.

    The rows' entity labels must be valid. A row that is not chosen stays the same object, and so does the sequence if
    none is. With no `language`, the text tells it.
    """
    drawn: list[int] = np.flatnonzero(random.random(len(rows)) < _SHARE).tolist()
    sample = (row.fields.get("text") or row.fields.get("asr") or "" for row in rows[:: len(rows) // _SAMPLE_ROWS + 1])
    language = language or likeliest_language(list(sample))
    if not (chosen := [index for index in drawn if _has_other_forms(rows[index], language)]):
        return rows
    varied = list(rows)
    for index in chosen:
        varied[index] = _varied(rows[index], random, language)
    return varied


def _has_other_forms(row: Row, language: str) -> bool:
    return any(
        other_forms(text[entity["start"] : entity["end"]], language)
        for text_field, entity_field in (("text", "entities"), ("asr", "asr_entities"))
        if (text := row.fields.get(text_field))
        for entity in row.fields.get(entity_field) or ()
    )


def _varied(row: Row, random: np.random.Generator, language: str) -> Row:
    gold, asr = labels_of(row)
    changes: Record = {}
    if gold:
        changes["text"], changes["entities"] = _rewritten(gold, row.fields["entities"], random, language)
    if asr and (gold is None or random.random() < _SHARE_OF_REAL_ASR):
        stored = row.fields.get("asr_entities") or []
        # Labels that are missing or out of date are transferred when the row is read, whatever its forms.
        are_current = [(entity["start"], entity["end"]) for entity in stored] == [
            mention[:2] for mention in asr.mentions
        ]
        text, entities = _rewritten(asr, stored if are_current else [], random, language)
        if text != asr.text:
            labels = {"asr_entities": entities, "dropped": row.fields.get("dropped")} if are_current else {}
            changes |= replacing_asr({"asr": text, **labels})
    return row._replace(fields=with_fields(row.fields, changes))


def _rewritten(
    marked: Marked, entities: Sequence[Record], random: np.random.Generator, language: str
) -> tuple[str, list[Record]]:
    """The new text, and `entities` as they lie in it."""
    spans = sorted({mention[:2] for mention in marked.mentions})
    edges = sorted({0, *(edge for span in spans for edge in span)})
    following = dict(pairwise([*edges, len(marked.text)]))
    whole_spans = {span for span in spans if following[span[0]] == span[1]}  # no other entity starts or ends inside
    pieces = []
    moved = {}
    length = 0
    for start, end in following.items():
        moved[start] = length
        piece = marked.text[start:end]
        if (
            (start, end) in whole_spans
            and _stands_alone(marked.text, start, end)
            and (forms := other_forms(piece, language))
        ):
            piece = forms[random.integers(len(forms))]
        pieces.append(piece)
        length += len(piece)
    return "".join(pieces), [
        with_fields(entity, {"start": moved[entity["start"]], "end": moved[entity["end"]], "text": None})
        for entity in entities
    ]


def _stands_alone(text: str, start: int, end: int) -> bool:
    """The 40 of "$40", "40%" or "40kg" cannot become a word by itself."""
    opens = start == 0 or re.match(f'[ \t\n("“，{_HAN}]', text[start - 1]) is not None
    return opens and re.match(rf"""[.,;!?)"”，。]*([\s{_HAN}]|$)""", text[end : end + 4]) is not None


@lru_cache(maxsize=1 << 16)
def other_forms(phrase: str, language: str = "en") -> tuple[str, ...]:
    """Ways to say a written phrase, or to write a spoken one. Most phrases have none."""
    if language != "en":
        spoken = (to_words(phrase, language, reading) for reading in range(_READINGS))
        ways = (*spoken, to_digits(phrase, language))
        return tuple(dict.fromkeys(changed(phrase, changes) for changes in ways if changes))
    if len(phrase) > LONGEST_VALUE or not (phrase.isascii() or readings(phrase)):
        return ()
    forms = _spoken_forms(phrase) if _IS_WRITTEN.search(phrase) else _written_forms(phrase)
    return tuple(dict.fromkeys(form for form in forms if form != phrase and same_value(phrase, form)))


def _spoken_forms(phrase: str) -> list[str]:
    by_kind = readings(phrase)
    if "date" in by_kind:
        return [spoken_form(date.written("{name} {day}{th} {year}")) for date in by_kind["date"][:1]]
    usual = spoken_form(phrase)
    forms = [
        spoken_form(phrase, like=words).replace("oclock", "o'clock").replace("one dollars", "one dollar")
        for words in ("", f"{usual} and cents oclock", f"{usual} two thousand")
    ]
    if "time" in by_kind and ":" in phrase:
        hours = " ".join(spoken_form(str(hour)) for hour in range(1, 13))
        forms += [spoken_form(phrase, like=f"half past quarter to {hours}"), phrase.replace(":", ".")]
        twelve_hour = by_kind["time"][0]._replace(is_of_day=True).written("5 a.m.")
        forms += [twelve_hour, spoken_form(twelve_hour), spoken_form(twelve_hour.replace(".", ""))]
    is_digit_string = "digits" in by_kind and len(phrase) > 2 and (phrase.isdigit() or "number" not in by_kind)
    if is_digit_string or (list(by_kind) == ["code"] and " " not in phrase):
        is_long = sum(map(str.isdigit, phrase)) > _MOST_COUNTED_DIGITS
        forms = _dictated(phrase) if is_long else forms + _dictated(phrase)
    return forms + [re.sub(r"\bzero\b", "oh", form) for form in forms if " " in form]


def _dictated(phrase: str) -> list[str]:
    """A character at a time: with letters as they are, by their names, and explained; and with "double"."""
    characters = [character for character in phrase.lower() if character.isalnum() or character == "+"]
    words = [spoken_form(character) for character in characters]
    names = [LETTER_NAMES.get(word, word) for word in words]
    explained = [word if word == name else f"{word} as in {name}" for word, name in zip(words, names, strict=True)]
    plain = " ".join(words)
    doubled = re.sub(r"\b(\w+) \1\b", r"double \1", plain)
    return [plain, doubled, " ".join(names), " ".join(explained), " ".join(characters).upper()]


def _written_forms(phrase: str) -> list[str]:
    if phrase.lower() in ("one", "first", "second"):  # recognisers leave these as words
        return []
    by_kind = readings(phrase)
    if not by_kind:
        return _with_digits(phrase)
    name = next(iter(by_kind))
    kind = KINDS[name]
    return [kind.write(by_kind[name][0], style) for style in _USUAL_STYLES.get(name, kind.styles[:1])]


def _with_digits(phrase: str) -> list[str]:
    """The numbers in a longer phrase, as in "12 ounce" and "12-ounce"."""
    parts = []
    for is_number, run in groupby(phrase.split(" "), lambda word: word.lower() in _NUMBER_WORDS):
        words = " ".join(run)
        parts.append(next(iter(_written_forms(words)), words) if is_number and readings(words) else words)
    spaced = " ".join(parts)
    return [spaced, re.sub(r"^([0-9]+) (\w+)$", r"\1-\2", spaced)]
