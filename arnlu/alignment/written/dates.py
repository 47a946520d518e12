"""Dates that name their day and month."""

import datetime
import re
from typing import NamedTuple

from arnlu.alignment.written.numbers import Tokens, ordinal_suffix, read_integer, read_ordinal, read_year, tokens_of

_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
MONTHS = {name[:length].lower(): month for month, name in enumerate(_NAMES, 1) for length in (3, None)} | {"sept": 9}
_YEAR_FIRST = re.compile(r"([0-9]{4})([-/])([0-9]{1,2})\2([0-9]{1,2})")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})")
_LEAP_YEAR = 2000


class Date(NamedTuple):
    year: int | None
    month: int
    day: int

    def written(self, style: str) -> str:
        """The style is a template such as "{name} {day}{th}, {year}". One without the month's name needs a year."""
        if self.year is None:
            style = style.removesuffix("{year}").rstrip(", ") if "{name}" in style else "{name} {day}"
        return style.format(**self._asdict(), name=_NAMES[self.month - 1], th=ordinal_suffix(self.day))

    def exists(self) -> bool:
        try:
            datetime.date(self.year or _LEAP_YEAR, self.month, self.day)
        except (ValueError, OverflowError):
            return False
        return True


def read_dates(text: str) -> list[Date]:
    """There are two for 3/5/2024."""
    if digits := _YEAR_FIRST.fullmatch(text.strip(" .")):
        dates = [Date(int(digits[1]), int(digits[3]), int(digits[4]))]
    elif digits := _YEAR_LAST.fullmatch(text.strip(" .")):
        first, second, year = int(digits[1]), int(digits[3]), int(digits[4])
        dates = [Date(year, first, second), Date(year, second, first)]
    else:
        dates = _with_named_month(tuple(token for token in tokens_of(text) if token not in ("the", "of")))
    return [date for date in dict.fromkeys(dates) if date.exists()]


def _with_named_month(tokens: Tokens) -> list[Date]:
    index = next((index for index, token in enumerate(tokens) if token in MONTHS), None)
    if index is None:
        return []
    before, after = tokens[:index], tokens[index + 1 :]
    splits = [(before, after)] if before else [(after[:end], after[end:]) for end in range(1, min(len(after), 2) + 1)]
    dates = []
    for day_tokens, year_tokens in splits:
        day, year = read_ordinal(day_tokens) or read_integer(day_tokens), read_year(year_tokens)
        if day and (year or not year_tokens):
            dates.append(Date(year, MONTHS[tokens[index]], day))
    return dates
