"""Writes training turns in the other ways that users and recognisers write the same words.

A corpus is often tidied into one style. MultiWOZ's usual release has no "two", no "don't" and no "guesthouse", and a
tracker that has only seen that leaves a slot unset when it meets them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from random import Random

from arnlu.alignment.written.numbers import SMALL_NUMBERS
from arnlu.records import Row, with_fields
from arnlu.records.dialogues import state_of
from arnlu.simulation.vocabulary import looks_english

_SAMPLE_ROWS = 500  # that tell the language, and the usual values
_USUAL_SHARE = 0.02  # of the rows
_SHORTEST_RESPACED = 6  # letters; a shorter value, such as "inn", may be found across other words
_NEGATED = "do", "does", "did", "is", "are", "would", "should"
_SHORTENED = {"i am": "i'm", "i would": "i'd", "i will": "i'll", "we are": "we're", "we will": "we'll"}
_SHORTENED |= {"will not": "won't", "cannot": "can't"} | {f"{verb} not": f"{verb}n't" for verb in _NEGATED}
_SHORTENED |= {f"{word} is": f"{word}'s" for word in ("it", "that", "there", "what")}
_SPELLED = {str(number): word for word, number in SMALL_NUMBERS.items() if 0 < number <= 12}
_OTHER_FORM = _SHORTENED | _SPELLED
_OTHER_FORM |= {other: form for form, other in _OTHER_FORM.items()}
_FORMS = "|".join(_OTHER_FORM)
_SPLIT_POSSESSIVE = re.compile(r"(?<=[a-z]) s\b(?!['.])")  # "john s", as some corpora write "john's"


def reword(rows: Sequence[Row], share: float, random: Random) -> Sequence[Row]:
    """The rows, with about `share` of those that have only gold text reworded. Their states stay as they are.

    Small numbers change between digits and words, contractions are made or undone, and a value that was written with
    other spaces is written as its label is. Only English is changed.
    """
    sample = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    if not looks_english(row.fields.get("text") or "" for row in sample):
        return rows
    # These are respaced in every turn. Otherwise "guesthouse" would be written only where it is the label.
    counts = Counter(value for row in sample for value in state_of(row).values())
    usual = {value for value, count in counts.items() if count >= _USUAL_SHARE * len(sample) and value.isalpha()}
    return [_reworded(row, usual) if _has_only_text(row) and random.random() < share else row for row in rows]


def _has_only_text(row: Row) -> bool:
    return not row.listens and row.fields.get("asr") is None


def _reworded(row: Row, usual_values: set[str]) -> Row:
    values = sorted(usual_values.union(state_of(row).values()))
    texts = {name: _in_other_words(text, values) for name in ("agent", "text") if (text := row.fields.get(name))}
    return row._replace(fields=with_fields(row.fields, {**texts, "entities": None}))


def _in_other_words(text: str, values: Sequence[str]) -> str:
    unspaced = text.lower().replace(" ", "")
    for value in values:
        if len(value) >= _SHORTEST_RESPACED and value.isalpha() and value.lower() in unspaced:
            text = re.sub(rf"\b{' ?'.join(value)}(?=s?\b)", value, text, flags=re.IGNORECASE)
    text = _SPLIT_POSSESSIVE.sub("'s", text)
    lowered = text.lower()
    names = [found.span() for value in values if " " in value for found in _find_all(value.lower(), lowered)]

    def other_form(found: re.Match[str]) -> str:
        is_in_name = any(start < found.end() and found.start() < end for start, end in names)
        return found[0] if is_in_name else _OTHER_FORM.get(found[0].lower(), found[0])

    return re.sub(rf"(?<![^\s(])(?:{_FORMS})(?![\w'’]|[.,:/-]\d)", other_form, text, flags=re.IGNORECASE)


def _find_all(value: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(re.escape(value), text)) if value in text else []
