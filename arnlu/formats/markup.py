"""Entities written into the text, as in `wake me at [time : nine]`."""

import re
from collections.abc import Callable, Iterable, Sequence

from arnlu.records import Record

# A label starts with a letter or has a space after it, so "[00:15]" is none; nor is "[https://...]".
_BRACKETS = re.compile(r"\[( *[^\W\d][^\[\]:]*|[^\[\]:]+ ):(?!//)([^\[\]]+)\]")


def unmarked(
    marked: str, pattern: re.Pattern[str], read: Callable[[re.Match[str]], tuple[str, Iterable[Record]]]
) -> tuple[str, list[Record]]:
    """The text and its entities. `read` gives a match's words, and the fields of each entity on them."""
    parts, entities, length, done = [], [], 0, 0
    for found in pattern.finditer(marked):
        words, labels = read(found)
        start = length + found.start() - done
        length = start + len(words)
        parts += [marked[done : found.start()], words]
        entities += [{"start": start, "end": length, **own} for own in labels]
        done = found.end()
    return "".join(parts) + marked[done:], entities


def from_brackets(marked: str) -> tuple[str, list[Record]]:
    if "[" not in marked:
        return marked, []
    return unmarked(marked, _BRACKETS, lambda found: (found[2].strip(), [{"label": found[1].strip()}]))


def from_tokens(
    tokens: Sequence[str], spans: Iterable[tuple[int, int, str]], gaps: Sequence[str]
) -> tuple[str, list[Record]]:
    """`spans` holds first and last tokens, and `gaps` what comes before each token."""
    starts, length = [], 0
    for gap, token in zip(gaps, tokens, strict=True):
        starts.append(length + len(gap))
        length = starts[-1] + len(token)
    entities = [
        {"start": starts[first], "end": starts[last] + len(tokens[last]), "label": label}
        for first, last, label in spans
    ]
    return "".join(map(str.__add__, gaps, tokens)), entities


def spaces(count: int) -> list[str]:
    return [" " * (place > 0) for place in range(count)]
