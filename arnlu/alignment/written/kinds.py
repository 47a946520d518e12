"""The kinds of value that have a written form, each with its reader and the styles that it is written in."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from arnlu.alignment.written.amounts import Money, amount_key, read_money, read_percentage
from arnlu.alignment.written.dates import Date, read_dates
from arnlu.alignment.written.numbers import (
    CARDINAL_OF,
    REPEATS,
    SCALES,
    SMALL_NUMBERS,
    Number,
    Tokens,
    ordinal_suffix,
    read_number,
    read_ordinal,
    tokens_of,
)
from arnlu.alignment.written.spelling import LETTER_OF, read_address, read_codes, read_digit_strings
from arnlu.alignment.written.times import NAMED_HOURS, Time, read_time

LONGEST_VALUE = 300  # characters

_VALUE_WORDS = {*SMALL_NUMBERS, *SCALES, *CARDINAL_OF, *REPEATS, *LETTER_OF, *NAMED_HOURS, "dollar", "dot", "oh", "@"}
_DIGIT_OR_LETTERS = re.compile(r"[0-9]|\b[A-Z]{2,3}\b|\b[A-Za-z]\W+[A-Za-z]\b|\.[a-z]{2}")


class Kind(NamedTuple):
    read: Callable[[str], Sequence[Any]]  # the values that a phrase may stand for
    write: Callable[[Any, str], str]
    key: Callable[[Any], str]  # equal for equal values
    styles: Sequence[str] = ("",)  # the first is the default


def _of_tokens(read: Callable[[Tokens], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [] if (value := read(tokens_of(text))) is None else [value]


def _unchanged(value: str, style: str) -> str:
    return value


_NUMBER_STYLES = ("plain", "grouped", "scaled")
_TIME_STYLES = (
    "05:00",
    "5:00",
    *(
        f"{digits}{space}{suffix}"
        for digits in ("5", "5:00", "05:00")
        for space in (" ", "")
        for suffix in ("am", "AM", "a.m.", "A.M.")
    ),
)
_DATE_STYLES = (
    "{name} {day}, {year}",
    "{name} {day} {year}",
    "{name} {day}{th}, {year}",
    "{name} {day}{th} {year}",
    "{day} {name} {year}",
    "{day}{th} {name} {year}",
    "{day}{th} of {name} {year}",
    "{year}-{month:02}-{day:02}",
    "{year}/{month:02}/{day:02}",
    *(
        f"{{{first}{padding}}}{mark}{{{second}{padding}}}{mark}{{year}}"
        for first, second in (("month", "day"), ("day", "month"))
        for mark in "/-."
        for padding in (":02", "")
    ),
)

# A phrase that is of several kinds is most likely of the first.
KINDS = {
    "email": Kind(lambda text: [address] if (address := read_address(text)) else [], _unchanged, str),
    "money": Kind(_of_tokens(read_money), Money.written, Money.key, (*_NUMBER_STYLES, "plain cents", "grouped cents")),
    "percentage": Kind(
        _of_tokens(read_percentage), lambda number, style: f"{number.written(style)}%", amount_key, ("plain",)
    ),
    "date": Kind(read_dates, Date.written, repr, _DATE_STYLES),
    "number": Kind(_of_tokens(read_number), Number.written, Number.key, _NUMBER_STYLES),
    "ordinal": Kind(_of_tokens(read_ordinal), lambda number, _: f"{number}{ordinal_suffix(number)}", str),
    "time": Kind(_of_tokens(read_time), Time.written, lambda time: f"{time.hour % 12}:{time.minute}", _TIME_STYLES),
    "digits": Kind(read_digit_strings, _unchanged, str),
    "code": Kind(
        read_codes,
        lambda code, style: code.lower() if style == "lower" else code,
        lambda code: code.replace("-", ""),
        ("upper", "lower"),
    ),
}


def is_plain(text: str) -> bool:
    """A quick test for words in lower case that can be said and written in only one way."""
    words = text.split(" ")
    letters = "".join(words)
    return letters.isascii() and letters.isalpha() and letters.islower() and _VALUE_WORDS.isdisjoint(words)


@lru_cache(maxsize=1 << 14)
def readings(text: str) -> dict[str, Sequence[Any]]:
    """By kind, the values that the whole of a phrase may stand for. Most phrases have none."""
    if len(text) > LONGEST_VALUE or (_VALUE_WORDS.isdisjoint(tokens_of(text)) and not _DIGIT_OR_LETTERS.search(text)):
        return {}
    return {name: values for name, kind in KINDS.items() if (values := kind.read(text))}
