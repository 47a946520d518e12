"""Clock times."""

import re
from typing import NamedTuple

from arnlu.alignment.written.numbers import ZEROS, Tokens, is_digits, read_integer

_MORNING, _AFTERNOON = range(12), range(12, 24)
_PARTS_OF_DAY = {  # with the hours that each may mean
    ("am",): _MORNING,
    ("a", "m"): _MORNING,
    ("in", "the", "morning"): _MORNING,
    ("pm",): _AFTERNOON,
    ("p", "m"): _AFTERNOON,
    ("in", "the", "afternoon"): range(12, 19),
    ("in", "the", "evening"): range(16, 24),
    ("at", "night"): range(18, 24),
}
NAMED_HOURS = {"noon": 12, "midday": 12, "midnight": 0}
_FULL_HOURS = (("o", "clock"), ("oclock",), ("hundred",), ("hundred", "hours"))
_PARTS_OF_HOUR = {("half",): 30, ("quarter",): 15, ("a", "quarter"): 15}
_DIRECTIONS = {"past": 1, "after": 1, "to": -1, "before": -1, "till": -1}
_WRITTEN = re.compile(r"([0-9]{1,2})[:.]([0-9]{2})")
_RUN_TOGETHER = re.compile(r"([0-9]{1,2})([0-9]{2})")


class Time(NamedTuple):
    hour: int
    minute: int
    is_of_day: bool  # the hour counts from midnight; "half past seven" does not say whether it does

    def written(self, style: str) -> str:
        """The style is how five in the morning is written: "05:00", "5:00", "5 am", "5:00 A.M." and so on."""
        digits = style.rstrip(" .amAM")
        suffix = style.removeprefix(digits)
        hour = self.hour
        if suffix and self.is_of_day:
            suffix = suffix if hour < 12 else suffix.replace("a", "p").replace("A", "P")
            hour = (hour - 1) % 12 + 1
        else:
            suffix = ""
        if suffix and not self.minute and ":" not in digits:
            return f"{hour}{suffix}"
        is_padded = style.startswith("0") or (self.is_of_day and not suffix)
        return f"{hour:0{2 if is_padded else 1}}:{self.minute:02}{suffix}"


def read_time(tokens: Tokens) -> Time | None:
    ending = next((ending for ending in _PARTS_OF_DAY if tokens[-len(ending) :] == ending), ())
    tokens = tokens[: len(tokens) - len(ending)]
    if ending and len(tokens) == 1 and (digits := _RUN_TOGETHER.fullmatch(tokens[0])):
        tokens = (f"{digits[1]}:{digits[2]}",)

    offset = 0
    direction = next((index for index, token in enumerate(tokens) if token in _DIRECTIONS), None)
    if direction is not None:
        offset = _read_offset(tokens[:direction], _DIRECTIONS[tokens[direction]], tokens[direction + 1 :])
        tokens = tokens[direction + 1 :]
    time = _read_dial(tokens)
    if time is None or (direction is not None and (time.minute or not offset)):
        return None
    if ending:
        hours = [hour for hour in _PARTS_OF_DAY[ending] if hour % 12 == time.hour % 12]
        contradicts = time.is_of_day and hours != [time.hour]
        if not hours or contradicts or (offset < 0 and time.hour == 12):  # "ten to twelve pm" may be either
            return None
        time = Time(hours[0], time.minute, True)
    if offset >= 0:
        return time._replace(minute=time.minute + offset)
    hour = (time.hour - 1) % 24 if time.is_of_day else time.hour - 1 or 12
    return time._replace(hour=hour, minute=60 + offset)


def _read_offset(tokens: Tokens, direction: int, hour: Tokens) -> int:
    """The minutes from the hour, or 0 if the words do not clearly give them."""
    if tokens in _PARTS_OF_HOUR:
        return 0 if direction < 0 and tokens == ("half",) else direction * _PARTS_OF_HOUR[tokens]
    names_minutes = tokens[-1:] in (("minute",), ("minutes",))
    minutes = read_integer(tokens[:-1] if names_minutes else tokens) or 0
    if direction < 0 and not names_minutes:  # "nine to five" and "ten to eleven" may be ranges
        is_just_after = 0 < (read_integer(hour) or 0) - minutes <= 2
        if minutes not in (5, 10, 20, 25) or is_just_after:
            return 0
    return direction * minutes if minutes < 60 else 0


def _read_dial(tokens: Tokens) -> Time | None:
    if tokens and tokens[-1] in NAMED_HOURS and tokens[:-1] in ((), ("twelve",), ("12",)):
        return Time(NAMED_HOURS[tokens[-1]], 0, True)
    ending = next((ending for ending in _FULL_HOURS if tokens[-len(ending) :] == ending), ())
    tokens = tokens[: len(tokens) - len(ending)]
    if len(tokens) == 1 and (written := _WRITTEN.fullmatch(tokens[0])):
        tokens = written.groups()
    # "Twenty one" is an hour, though it could be parted. So the longest hour is tried first.
    for split in range(min(len(tokens), 2), 0, -1):
        hour = _read_two_digits(tokens[:split], may_be_one=True)
        minute = _read_two_digits(tokens[split:]) if tokens[split:] else 0
        if hour is not None and minute is not None and hour < 24 and minute < 60 and not (ending and minute):
            return Time(hour, minute, not 1 <= hour <= 12)
    return None


def _read_two_digits(tokens: Tokens, *, may_be_one: bool = False) -> int | None:
    if len(tokens) == 2 and tokens[0] in (*ZEROS, "zero"):
        digit = 0 if tokens[1] in ZEROS else read_integer(tokens[1:])
        return digit if digit is not None and digit < 10 else None
    number = read_integer(tokens)
    if number is None:
        return None
    length = len(tokens[0]) if is_digits(tokens[0]) else len(str(number))
    return number if length == 2 or (may_be_one and length == 1) else None
