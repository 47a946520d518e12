"""Regular expressions as entries of a list, for values such as account numbers that cannot be listed one by one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import msgspec

from arnlu.errors import InputError

MAX_PATTERN_CHARACTERS = 10_000
_MOST_SECONDS = 1.0  # for one search; a sound pattern needs microseconds
_PROBES = tuple(f"{unit * 40}\0" for unit in ("a", "A", "1", " ", "a ", "1 ", "a1"))


class Pattern(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """It matches whole words, whatever their case."""

    pattern: str

    def check(self) -> None:
        """Refuse a pattern that is malformed, or that backtracks without end on a plain run of characters."""
        if len(self.pattern) > MAX_PATTERN_CHARACTERS:
            raise self._error(f"is over {MAX_PATTERN_CHARACTERS:,} characters long", "List the values instead.")
        for probe in _PROBES:
            self.matches(probe)

    def matches(self, text: str) -> bool:
        with self._explained():
            return _compiled(self.pattern).fullmatch(text, timeout=_MOST_SECONDS) is not None

    def find(self, text: str) -> list[tuple[int, int]]:
        with self._explained():
            found = _compiled(rf"(?<!\w)(?:{self.pattern})(?!\w)").finditer(text, timeout=_MOST_SECONDS)
            return [match.span() for match in found if match[0].strip()]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            remedy = "Rewrite it so that a text can match in only one way. (a|aa)+ is the usual mistake."
            raise self._error("takes too long to match", remedy) from None
        except ValueError as error:
            raise self._error(f"cannot be read: {error}", "Write it as for Python's re.") from None

    def _error(self, cause: str, remedy: str) -> InputError:
        return InputError(f'The pattern "{self.pattern[:60]}" {cause}.\n{remedy}')


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> Any:
    import regex  # type: ignore[import-untyped]  # unlike `re`, it can give up

    try:
        return regex.compile(pattern, regex.IGNORECASE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None
